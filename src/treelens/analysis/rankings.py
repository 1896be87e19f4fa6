"""A language's systems in order of merit, wherever they have the same sentences and the same protocol."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from treelens.analysis.aggregation import Aggregation
from treelens.analysis.comparison import Comparison
from treelens.analysis.conditions import comparable, first_seeds
from treelens.analysis.counts import SystemCounts, gains
from treelens.analysis.score_tables import adjusted, tested_rows
from treelens.analysis.system import StoredSystem, protocols_of
from treelens.core.readings import GOLD_ROOT
from treelens.core.system import HELD_OUT
from treelens.evaluation.statistics import FEWEST_TO_RANK, holm, paired_p
from treelens.plan.method import methods_with
from treelens.plan.tables import RANKINGS
from treelens.store.tables import Rows, joined


def _contends(system: StoredSystem) -> bool:
    """Supervised systems do. Controls, diagnostics, and those that saw these sentences' trees or roots do not."""
    is_control = system.id.has_random_weights or system.id.method in methods_with("diagnostic")
    has_gold_root = any(reading.decoding.headline and reading.decoding.root == GOLD_ROOT for reading in system.readings)
    return not (is_control or has_gold_root) and system.id.data_mode in (None, HELD_OUT)


def _ranked(rows: pd.DataFrame, counted: Sequence[SystemCounts]) -> pd.DataFrame:
    """`rows` are indexed by their system's place in `counted`, and by their reading."""
    # A best head's plain score is flattered by its choice, which would favour systems with many heads.
    merit = rows["cross_validated"].fillna(rows["uuas"]).sort_values(ascending=False, kind="stable")
    rows = rows.loc[merit.index].assign(p_adjusted=lambda ordered: holm(ordered["p"]))
    if rows["sentences"].iloc[0] < FEWEST_TO_RANK:
        return rows.assign(rank=None, p_against_best=np.nan)
    (best, best_reading), *others = rows.index
    behind = [paired_p(gains(counted[best], best_reading, counted[place], reading)) for place, reading in others]
    return rows.assign(rank=merit.rank(method="min", ascending=False), p_against_best=[np.nan, *holm(behind)])


def rankings(comparison: Comparison) -> Iterator[Rows]:
    by_protocol: dict[str, list[StoredSystem]] = {}
    contenders = list(filter(_contends, comparison.tested_systems()))
    for place in first_seeds(pd.DataFrame(comparison.count(system).conditions for system in contenders)).index:
        system = contenders[place]
        for protocol in protocols_of(system.readings):
            by_protocol.setdefault(protocol, []).append(system)
    for protocol, systems in by_protocol.items():
        for lineup in comparison.lineups(systems):
            counted = [comparison.count(system, lineup.subset) for system in lineup.systems]
            rows = pd.concat({place: tested_rows(comparison, counts) for place, counts in enumerate(counted)})
            headlines = rows[rows["headline"] & (rows["protocol"] == protocol)].dropna(subset="uuas")
            for alike in comparable(headlines, "system"):
                yield _ranked(alike, counted)


def corrected_over_languages(built: list[Rows], aggregation: Aggregation) -> Iterator[Rows]:
    """A test must stand both among a lineup's systems and among its system's languages."""
    rows = joined(RANKINGS, built)
    yield rows.assign(p_adjusted=np.maximum(rows["p_adjusted"], adjusted(rows)["p_adjusted"]))
