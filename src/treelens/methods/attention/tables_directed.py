"""Directed accuracy on the sentences that a language's systems share, and encoders beside left-to-right models."""

from collections.abc import Iterator
from typing import Any

from treelens.core.columns import REFERENCE_BASELINE
from treelens.core.system import PRETRAINED
from treelens.methods.attention.directed import DirectedTally
from treelens.methods.attention.outputs import LIKE_FOR_LIKE
from treelens.results.comparison import Comparison
from treelens.results.count import count_trees
from treelens.results.selection import Subset
from treelens.results.system import StoredSystem
from treelens.store.scores import ScoresFile
from treelens.store.tables import Rows
from treelens.store.trees import TreesFile


def _tallies(comparison: Comparison) -> Iterator[tuple[dict[str, Any], DirectedTally]]:
    """For each system that was analysed, its naming columns and its counts."""
    for system in comparison.systems:
        if path := comparison.file_of(system, "most_attended"):
            predictions = TreesFile(path)
            tally = DirectedTally(predictions.readings, comparison.keep_subtypes)
            for sentence, predicted in comparison.treebank.pair(predictions.read(comparison.positions(system.subset))):
                tally.add(sentence, predicted.heads)
            yield system.id.columns() | {"subset": system.subset, "annotation": comparison.annotation}, tally


def directed(comparison: Comparison) -> Iterator[Rows]:
    for naming, tally in _tallies(comparison):
        yield [naming | row for row in tally.best_heads()]


def attention_uas(comparison: Comparison) -> Iterator[Rows]:
    for naming, tally in _tallies(comparison):
        yield [naming | row for row in tally.pooled()]


def _is_causal(system: StoredSystem) -> bool:
    return ScoresFile(system.folder / "excerpt.parquet").header.causal


def like_for_like(comparison: Comparison) -> Iterator[Rows]:
    """Only for a language with both kinds of model, on the sentences that all its pretrained models were given."""
    lower_triangles = {
        system: TreesFile(path)
        for system in comparison.systems_of("attention")
        if system.id.variant == PRETRAINED and (path := comparison.file_of(system, "lower_triangle"))
    }
    if len(set(map(_is_causal, lower_triangles))) < 2:
        return
    smallest = min((system.subset for system in lower_triangles), key=lambda name: len(comparison.positions(name)))
    subset = Subset(smallest, comparison.positions(smallest))  # a smaller sample lies inside a larger one
    (baseline,) = comparison.systems_of(REFERENCE_BASELINE)
    baseline_uuas = comparison.count(baseline, smallest).uuas.set_index("protocol")["uuas"]
    for system, trees in lower_triangles.items():
        rows = count_trees(comparison.treebank, trees, subset).best
        usual = comparison.count(system, smallest).best.query("headline").set_index("protocol")
        rows = rows.assign(
            left_to_right=_is_causal(system),
            usual_uuas=rows["protocol"].map(usual["uuas"]),
            **{REFERENCE_BASELINE: rows["protocol"].map(baseline_uuas)},
        )
        yield rows[LIKE_FOR_LIKE.column_names]
