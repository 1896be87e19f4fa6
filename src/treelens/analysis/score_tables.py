"""The tables of scores that every study has, with each system on its own sentences."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from treelens.analysis.aggregation import Aggregation
from treelens.analysis.comparison import Comparison
from treelens.analysis.conditions import comparable, counterparts
from treelens.analysis.counts import SystemCounts
from treelens.core.columns import REFERENCE_BASELINE, RESULT
from treelens.core.registry import resolve
from treelens.core.table import names
from treelens.evaluation.statistics import holm, paired_p
from treelens.plan.method import baseline_methods
from treelens.plan.tables import BREAKDOWNS, system_columns, systems_table
from treelens.store.tables import Rows, as_arrow, joined


def uuas(comparison: Comparison) -> Iterator[Rows]:
    for counts in comparison.count_all():
        yield counts.uuas


def relations(comparison: Comparison) -> Iterator[Rows]:
    """The rows of each relation's best channel."""
    for counts in comparison.count_all():
        yield counts.best_by_relation


def directed_trees(comparison: Comparison) -> Iterator[Rows]:
    """The row of each directed decoding's best channel by UAS."""
    for counts in comparison.count_all():
        if counts.uuas["direction"].notna().any():
            yield counts.best_directed


def arc_lengths(comparison: Comparison) -> Iterator[Rows]:
    for counts in comparison.count_all():
        yield counts.arc_lengths


def _broken_down(by: str, comparison: Comparison) -> Iterator[Rows]:
    """For the best channel under each headline decoding."""
    for system, counts in comparison.each_counted():
        for reading, row in counts.headlines.iterrows():
            grouped = comparison.found_edges(system, counts.subset, row["protocol"]).grouped(by, [reading])
            yield as_arrow(BREAKDOWNS[by], grouped.drop(columns="reading"), **row[names(RESULT)])


by_sentence_length = partial(_broken_down, "sentence_length")
by_arc_length = partial(_broken_down, "arc_length")
by_upos = partial(_broken_down, "upos")


def baseline_uuas(
    comparison: Comparison, method: str, counts: SystemCounts, by: Sequence[str] = ()
) -> pd.Series | None:
    """For each row of `counts.best`, that baseline's UUAS on the same sentences, and with the same columns `by`.

    It is None if the study lacks that baseline, or if `counts` are themselves a baseline's.
    """
    baselines = [comparison.count(system, counts.subset).uuas for system in comparison.systems_of(method)]
    if not baselines or counts.system.method in baseline_methods():
        return None
    return counterparts(counts.best, pd.concat(baselines), "system", by=by)["uuas"]


def _p_against_reference(comparison: Comparison, counts: SystemCounts) -> list[float] | None:
    """A best channel is tested as cross-validated, since choosing it on these sentences would bias the test."""
    if counts.system.method in baseline_methods() or not counts.subset.positions:
        return None
    return [
        paired_p(counts.cross_validated_correct(reading) - comparison.reference_correct(counts, reading))
        for reading in counts.best.index
    ]


def tested_rows(comparison: Comparison, counts: SystemCounts) -> pd.DataFrame:
    """`counts.best`, beside the reference baseline and tested against it. `p_adjusted` is yet to be filled."""
    rows = counts.best.assign(p=_p_against_reference(comparison, counts), p_adjusted=np.nan)
    rows[REFERENCE_BASELINE] = baseline_uuas(comparison, REFERENCE_BASELINE, counts)
    return rows


def systems(comparison: Comparison) -> Iterator[Rows]:
    for counts in comparison.count_all():
        rows = tested_rows(comparison, counts).assign(validated=counts.system.validated_layer is not None)
        for added in system_columns():
            rows[added.column.name] = resolve(added.fill)(comparison, counts)
        yield rows


def adjusted(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with `p_adjusted`, where one system's tests in all its languages are one family."""
    p_adjusted = rows["p"].copy()
    for family in comparable(rows, "language", "sentences"):
        p_adjusted[family.index] = holm(family["p"])
    return rows.assign(p_adjusted=p_adjusted)


def with_adjusted_p(built: list[Rows], aggregation: Aggregation) -> Iterator[Rows]:
    yield adjusted(joined(systems_table(), built))
