"""The tables of scores that every study has, on the sentences that all of a language's systems could decode."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from treelens.analysis.aggregation import Aggregation, joined
from treelens.analysis.comparison import Comparison
from treelens.analysis.counts import SystemCounts, best_rows
from treelens.core.columns import ANNOTATION, DECODING, REFERENCE_BASELINE, SCORER
from treelens.core.registry import resolve
from treelens.core.table import names
from treelens.evaluation.statistics import holm, paired_p
from treelens.plan.method import baseline_methods
from treelens.plan.tables import system_columns, systems_table
from treelens.store.tables import Rows


def uuas(comparison: Comparison) -> Iterator[Rows]:
    for counts in comparison.count_all():
        yield counts.uuas


def relations(comparison: Comparison) -> Iterator[Rows]:
    """The rows of each relation's best channel."""
    for counts in comparison.count_all():
        yield best_rows(counts.eligible(counts.relations), [*names(DECODING), "relation"])


def directed_trees(comparison: Comparison) -> Iterator[Rows]:
    """The row of each directed decoding's best channel by UAS."""
    for counts in comparison.count_all():
        if counts.uuas["direction"].notna().any():
            yield counts.best_directed


def arc_lengths(comparison: Comparison) -> Iterator[Rows]:
    for counts in comparison.count_all():
        yield counts.arc_lengths


def baseline_uuas(
    comparison: Comparison, method: str, counts: SystemCounts, matching: Sequence[str] = ("protocol",)
) -> pd.Series | None:
    """For each row of `counts.best`, that baseline's UUAS on the same sentences, with the same `matching` columns.

    It is None if the study lacks that baseline, or if `counts` are themselves a baseline's.
    """
    baselines = [comparison.count(system, counts.subset).uuas for system in comparison.systems_of(method)]
    if not baselines or counts.system.method in baseline_methods():
        return None
    scores = pd.concat(baselines).set_index(list(matching))["uuas"]
    return counts.best[list(matching)].join(scores, on=list(matching))["uuas"]


def _p_against_reference(comparison: Comparison, counts: SystemCounts) -> list[float] | None:
    """A best channel is tested as cross-validated, since choosing it on these sentences would bias the test."""
    if counts.system.method in baseline_methods():
        return None
    (system,) = comparison.systems_of(REFERENCE_BASELINE)
    reference = comparison.count(system, counts.subset)
    by_protocol = dict(zip(reference.uuas["protocol"], reference.by_sentence.correct.T, strict=True))
    return [
        paired_p(counts.cross_validated_correct(reading) - by_protocol[protocol])
        for reading, protocol in counts.best["protocol"].items()
    ]


def systems(comparison: Comparison) -> Iterator[Rows]:
    for counts in comparison.count_all():
        rows = counts.best.assign(p=_p_against_reference(comparison, counts), p_adjusted=np.nan)
        rows[REFERENCE_BASELINE] = baseline_uuas(comparison, REFERENCE_BASELINE, counts)
        for added in system_columns():
            rows[added.column.name] = resolve(added.fill)(comparison, counts)
        yield rows


def with_adjusted_p(built: list[Rows], aggregation: Aggregation) -> Iterator[Rows]:
    """One system's tests in all its languages are one family."""
    rows = joined(systems_table(), built)
    families = rows.groupby(names(SCORER, DECODING, ANNOTATION), dropna=False, sort=False)["p"]
    yield rows.assign(p_adjusted=families.transform(holm))
