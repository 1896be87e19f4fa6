"""Counts one system's stored trees against the gold ones."""

from collections.abc import Collection

import pandas as pd

from treelens.corpus.sampling import choose_positions, subset_name
from treelens.evaluation.tally import Tally
from treelens.stages.treebank_file import TreebankFile
from treelens.store.tables import read_table, write_table
from treelens.store.trees import TreesFile
from treelens.workflow.job import Task


def evaluate(
    treebank: TreebankFile, trees: TreesFile, positions: Collection[int], subset: str, chosen: int
) -> dict[str, pd.DataFrame]:
    """The tables for `positions`, which are what is left of `chosen` sentences."""
    tally = Tally(trees.readings)
    for sentence, decoded in treebank.pair(trees):
        if sentence.position in positions:
            tally.add(sentence, decoded.heads)
    named = {**trees.header["system"], "subset": subset}
    return {
        "uuas": tally.uuas().assign(**named, skipped=lambda table: chosen - table["sentences"]),
        "relations": tally.relations().assign(**named),
        "arc_lengths": tally.arc_lengths().assign(**named),
        "counts": tally.counts(),
    }


def run(task: Task) -> None:
    treebank, trees = TreebankFile(task.inputs["treebank"]), TreesFile(task.inputs["trees"])
    selection = trees.header["selection"]
    if "sent_ids" in selection:
        chosen, subset = set(read_table(task.inputs["sentences"])["position"]), "listed"
    else:
        chosen = choose_positions(treebank.size, **selection)
        subset = subset_name(treebank.size, len(chosen), selection.get("held_out", False))
    for name, table in evaluate(treebank, trees, chosen, subset, len(chosen)).items():
        write_table(task.outputs[name], name, table, task.recorder)
