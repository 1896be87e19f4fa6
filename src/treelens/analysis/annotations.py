"""Which annotation scheme a system's trees are nearer to, given that adjacent words alone favour some schemes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treelens.analysis.comparison import Comparison
from treelens.analysis.conditions import check_comparable
from treelens.analysis.counts import SystemCounts
from treelens.core.columns import REFERENCE_BASELINE, RESULT
from treelens.core.readings import Decoding
from treelens.core.table import names
from treelens.evaluation.statistics import interval, paired_p
from treelens.store.tables import Rows


@dataclass(frozen=True)
class _Against:
    """One decoding against one annotation: its best channel's row, and edges by sentence, cross-validated."""

    row: dict[str, Any]
    correct: NDArray[np.int64]
    baseline_correct: NDArray[np.int64]
    total: NDArray[np.int64]

    @property
    def margins(self) -> NDArray[np.float64]:
        """Each sentence's part of the margin over the baseline."""
        margins: NDArray[np.float64] = (self.correct - self.baseline_correct) / self.total.sum()
        return margins

    def columns(self, prefix: str) -> dict[str, float]:
        return {
            f"{prefix}uuas": self.correct.sum() / self.total.sum(),
            f"{prefix}{REFERENCE_BASELINE}": self.baseline_correct.sum() / self.total.sum(),
            f"{prefix}margin": self.margins.sum(),
        }


def _against(comparison: Comparison, counts: SystemCounts, decoding: Decoding) -> _Against:
    rows = zip(counts.best.index, counts.best.to_dict("records"), strict=True)
    ((reading, row),) = [(reading, row) for reading, row in rows if counts.readings[reading].decoding == decoding]
    return _Against(
        row,
        counts.cross_validated_correct(reading),
        comparison.reference_correct(counts, reading),
        counts.by_sentence.total[:, reading],
    )


def _compared(own: _Against, other: _Against) -> dict[str, Any]:
    check_comparable(pd.DataFrame([own.row, other.row]), "annotation")
    in_edges = ((other.margins - own.margins) * own.total.sum()).round(9)
    low, high = interval(in_edges, own.total)
    return {
        **{name: other.row[name] for name in [*names(RESULT), "sentences"]},
        "own_layer": own.row["layer"],
        "own_head": own.row["head"],
        **other.columns(""),
        **own.columns("own_"),
        "difference": other.margins.sum() - own.margins.sum(),
        "low": low,
        "high": high,
        "p": paired_p(in_edges),
    }


def annotations(comparison: Comparison) -> Iterator[Rows]:
    """Both sides are counted on the sentences that the further annotation has."""
    for annotated in comparison.annotated:
        for system in annotated.tested_systems():
            other = annotated.count(system)
            own = comparison.count(system, other.subset)
            for reading in other.best.dropna(subset="uuas").index:
                decoding = other.readings[reading].decoding
                yield [_compared(_against(comparison, own, decoding), _against(annotated, other, decoding))]
