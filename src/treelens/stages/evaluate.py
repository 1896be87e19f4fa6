"""Counts one system's stored trees against the gold ones."""

from collections.abc import Collection

import pandas as pd

from treelens.evaluation.tally import Tally
from treelens.stages.selection import chosen
from treelens.stages.treebank_file import TreebankFile
from treelens.store.tables import write_table
from treelens.store.trees import TreesFile
from treelens.workflow.job import Task


def evaluate(
    treebank: TreebankFile, trees: TreesFile, positions: Collection[int], subset: str, given: int
) -> dict[str, pd.DataFrame]:
    """The tables for `positions`, which are what is left of `given` sentences."""
    tally = Tally(trees.readings)
    for sentence, decoded in treebank.pair(trees.read(positions)):
        tally.add(sentence, decoded.heads)
    named = {**trees.header["system"], "subset": subset}
    return {
        "uuas": tally.uuas().assign(**named, skipped=lambda table: given - table["sentences"]),
        "relations": tally.relations().assign(**named),
        "arc_lengths": tally.arc_lengths().assign(**named),
        "counts": tally.counts(),
    }


def run(task: Task) -> None:
    treebank, trees = TreebankFile(task.inputs["treebank"]), TreesFile(task.inputs["trees"])
    subset, positions = chosen(treebank, trees.header["selection"])
    for name, table in evaluate(treebank, trees, positions, subset, len(positions)).items():
        write_table(task.outputs[name], name, table, task.recorder)
