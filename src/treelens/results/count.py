"""Counts stored trees against the gold ones."""

from collections.abc import Collection

import pandas as pd

from treelens.evaluation.tally import Tally
from treelens.results.treebank import TreebankFile
from treelens.store.trees import TreesFile


def count_trees(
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
