"""What the `systems` and `sources` tables show beside an ensemble."""

import json
from collections.abc import Iterator
from typing import Any

import pandas as pd

from treelens.analysis.comparison import Comparison
from treelens.analysis.conditions import counterparts
from treelens.analysis.counts import SystemCounts
from treelens.core.system import SystemId
from treelens.methods.ensemble import BUNDLED, BUNDLED_PROBE
from treelens.store.files import remembered_sha256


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
    heads = comparison.count(attention, counts.subset).headlines
    return counterparts(counts.best, heads, "method", "training", "channels", "read_out")["uuas"]


def gold_trees(comparison: Comparison, counts: SystemCounts) -> int | None:
    return counts.system.gold_trees


def bundled_sources(system: SystemId) -> Iterator[dict[str, Any]]:
    if system.probe != BUNDLED_PROBE:
        return
    header = json.loads(BUNDLED.read_bytes())
    yield {"kind": "weights", "source": BUNDLED.name, "sha256": remembered_sha256(BUNDLED)}
    part = f"the first {header['selection_positions']:,} sentences"
    for name, release, licence in header["treebanks"]:
        yield {"kind": "treebank", "source": name, "version": release, "licence": licence, "learnt_from": part}
