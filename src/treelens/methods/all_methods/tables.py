"""Each method's figures beside the others', and how many edges their trees share."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import lru_cache
from itertools import combinations
from typing import Any

import pandas as pd

from treelens.core.columns import REFERENCE_BASELINE, SCORER
from treelens.core.decoding import GOLD_ROOT
from treelens.core.table import names
from treelens.evaluation.statistics import share
from treelens.evaluation.system_counts import SystemCounts
from treelens.methods.all_methods.cost import cost_of
from treelens.methods.all_methods.lineup import Lineup, lineups
from treelens.methods.all_methods.outputs import ALL_METHODS
from treelens.results.comparison import Comparison
from treelens.results.count import count_trees
from treelens.results.selection import Subset
from treelens.results.system import StoredSystem
from treelens.store.tables import Rows
from treelens.store.trees import TreesFile

Edges = set[tuple[int, int, int]]
"""Each is (the sentence's position, the earlier word, the later word)."""


def _count(comparison: Comparison, lineup: Lineup, trees: TreesFile) -> SystemCounts:
    return count_trees(comparison.treebank, trees, Subset("shared", lineup.positions))


@lru_cache(maxsize=1)  # both tables need them, one language at a time
def _counted(comparison: Comparison) -> list[tuple[Lineup, dict[StoredSystem, SystemCounts]]]:
    return [
        (lineup, {system: _count(comparison, lineup, trees) for system, trees in lineup.trees.items()})
        for lineup in lineups(comparison)
    ]


def _headline(counts: SystemCounts, protocol: str) -> pd.Series:
    """The best channel's row, whose `name` is the index of its reading."""
    return counts.best[counts.best["headline"] & (counts.best["protocol"] == protocol)].iloc[0]


def _attachment(counts: SystemCounts, protocol: str) -> dict[str, Any]:
    """From the first directed decoding, and from the gold root only if there is no other."""
    rows = counts.best_directed[counts.best_directed["protocol"] == protocol]
    if rows.empty:
        return {"uas": None, "las": None, "uas_root": None}
    row = rows.sort_values("root", key=lambda roots: roots == GOLD_ROOT, kind="stable").iloc[0]
    return {"uas": row["uas"], "las": row["las"], "uas_root": row["root"]}


def _baseline_uuas(comparison: Comparison, lineup: Lineup) -> float | None:
    (baseline,) = comparison.systems_of(REFERENCE_BASELINE)
    rows = _count(comparison, lineup, baseline.trees()).uuas
    return next(iter(rows.loc[rows["protocol"] == lineup.protocol, "uuas"]), None)


def all_methods(comparison: Comparison) -> Iterator[Rows]:
    nulls = dict.fromkeys(ALL_METHODS.column_names)
    for lineup, counted in _counted(comparison):
        baseline = {REFERENCE_BASELINE: _baseline_uuas(comparison, lineup)}
        for system, counts in counted.items():
            figures = {name: value for name, value in _headline(counts, lineup.protocol).items() if name in nulls}
            cost = asdict(cost_of(system, comparison.treebank))
            yield [nulls | figures | baseline | _attachment(counts, lineup.protocol) | cost]
        for system, reason in lineup.left_out.items():
            yield [nulls | system.id.columns() | {"protocol": lineup.protocol, "note": reason}]


def _edges(trees: TreesFile, reading: int, positions: set[int]) -> Edges:
    return {
        (sentence.position, min(word, head), max(word, head))
        for sentence in trees.read(positions)
        for word, head in enumerate(sentence.heads[reading].tolist(), 1)
        if head > 0
    }


def method_agreement(comparison: Comparison) -> Iterator[Rows]:
    """Of each pair's headline trees, at their best channels. Every tree of a sentence has as many edges."""
    for lineup, counted in _counted(comparison):
        edges = {
            system: _edges(lineup.trees[system], _headline(counts, lineup.protocol).name, lineup.positions)
            for system, counts in counted.items()
        }
        for one, other in combinations(edges, 2):
            shared, total = len(edges[one] & edges[other]), len(edges[one])
            pair = one.id.columns() | {f"other_{name}": getattr(other.id, name) for name in names(SCORER)}
            figures = {"shared": shared, "edges": total, "agreement": float(share(shared, total))}
            yield [pair | {"protocol": lineup.protocol, "sentences": len(lineup.positions)} | figures]
