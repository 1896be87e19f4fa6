"""What the `systems` table shows beside an ensemble."""

import pandas as pd

from treelens.analysis.comparison import Comparison
from treelens.analysis.counts import SystemCounts


def best_head(comparison: Comparison, counts: SystemCounts) -> pd.Series | None:
    """The UUAS of the best single head of an ensemble's model, on the ensemble's sentences."""
    ensemble = counts.system
    if ensemble.method != "ensemble":
        return None
    (attention,) = [
        system
        for system in comparison.systems_of("attention")
        if system.id.model == ensemble.model and system.id.variant == ensemble.variant
    ]
    heads = comparison.count(attention, counts.subset).uuas
    return counts.best["protocol"].map(heads[heads["headline"]].groupby("protocol")["uuas"].max())


def gold_trees(comparison: Comparison, counts: SystemCounts) -> int | None:
    return counts.system.gold_trees
