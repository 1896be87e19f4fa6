"""One system's counts on one set of sentences, and the best channel among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treelens.core.columns import DECODING
from treelens.core.decoding import Reading
from treelens.core.system import SystemId
from treelens.core.table import names
from treelens.evaluation.statistics import cross_validated, interval, share
from treelens.evaluation.tally import SentenceCounts


def best_rows(table: pd.DataFrame, by: Sequence[str], count: str = "correct") -> pd.DataFrame:
    """The row with the highest `count` in each group. The earliest layer and head win ties."""
    if table.empty:
        return table
    return table.loc[table.groupby(list(by), sort=False, dropna=False)[count].idxmax()]


@dataclass(frozen=True)
class SystemCounts:
    """The four tables that evaluation gives. A reading is known by its index, which is that of its row in `uuas`."""

    system: SystemId
    subset: str
    readings: Sequence[Reading]
    uuas: pd.DataFrame
    relations: pd.DataFrame
    arc_lengths: pd.DataFrame
    counts: pd.DataFrame

    @cached_property
    def by_sentence(self) -> SentenceCounts:
        return SentenceCounts.from_table(self.counts, len(self.uuas))

    def eligible(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows among which the best channel is sought: all, unless a layer was chosen on validation sentences."""
        layer = self.system.validated_layer
        return rows if layer is None else rows[rows["layer"] == layer]

    def cross_validated_correct(self, reading: int, counts: SentenceCounts | None = None) -> NDArray[np.int64]:
        """Each sentence's count under that reading's decoding, with a channel chosen on other sentences."""
        correct = (counts or self.by_sentence).correct
        if self.system.validated_layer is not None:
            return correct[:, reading]
        same_decoding = [other.decoding == self.readings[reading].decoding for other in self.readings]
        return cross_validated(correct[:, same_decoding])

    def _with_checks(self, rows: pd.DataFrame, counts: SentenceCounts) -> pd.DataFrame:
        bounds = [interval(counts.correct[:, reading], counts.total[:, reading]) for reading in rows.index]
        low, high = np.array(bounds).reshape(-1, 2).T
        unbiased = [self.cross_validated_correct(reading, counts).sum() for reading in rows.index]
        unbiased_share = share(unbiased, counts.total[:, rows.index].sum(0))
        has_choice = (rows["layer"].notna() & (rows["sentences"] > 1)).to_numpy(bool)
        has_choice = has_choice & (self.system.validated_layer is None)
        return rows.assign(low=low, high=high, cross_validated=np.where(has_choice, unbiased_share, np.nan))

    @cached_property
    def best(self) -> pd.DataFrame:
        """For each decoding, the best channel's row of `uuas`, with `low`, `high` and `cross_validated`."""
        return self._with_checks(best_rows(self.eligible(self.uuas), names(DECODING)), self.by_sentence)

    @cached_property
    def best_directed(self) -> pd.DataFrame:
        """The same for each directed decoding, where the choice and those three columns go by UAS."""
        rows = best_rows(self.eligible(self.uuas[self.uuas["direction"].notna()]), names(DECODING), "uas_correct")
        return self._with_checks(rows, SentenceCounts.from_table(self.counts, len(self.uuas), directed=True))
