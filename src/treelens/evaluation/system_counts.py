"""One system's counts on one set of sentences, and the best channel among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treelens.core.columns import DECODING
from treelens.core.system import SystemId
from treelens.core.table import names
from treelens.evaluation.statistics import cross_validated, interval
from treelens.evaluation.tally import SentenceCounts, share


def best_rows(table: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """The row with the most correct edges in each group. The earliest layer and head win ties."""
    if table.empty:
        return table
    return table.loc[table.groupby(list(by), sort=False, dropna=False)["correct"].idxmax()]


@dataclass(frozen=True)
class SystemCounts:
    """The four tables that evaluation gives. A reading is known by its index, which is that of its row in `uuas`."""

    system: SystemId
    subset: str
    uuas: pd.DataFrame
    relations: pd.DataFrame
    arc_lengths: pd.DataFrame
    counts: pd.DataFrame

    @cached_property
    def by_sentence(self) -> SentenceCounts:
        return SentenceCounts.from_table(self.counts, len(self.uuas))

    def cross_validated_correct(self, reading: int) -> NDArray[np.int64]:
        """Each sentence's correct edges under that reading's decoding, with a channel chosen on other sentences."""
        decodings = self.uuas[names(DECODING)]
        same_decoding = (decodings == decodings.loc[reading]).all(axis=1).to_numpy()
        return cross_validated(self.by_sentence.correct[:, same_decoding])

    @cached_property
    def best(self) -> pd.DataFrame:
        """For each decoding, the best channel's row of `uuas`, with `low`, `high` and `cross_validated`."""
        rows = best_rows(self.uuas, names(DECODING))
        correct, total = self.by_sentence.correct, self.by_sentence.total
        low, high = np.array([interval(correct[:, reading], total[:, reading]) for reading in rows.index]).T
        unbiased = share([self.cross_validated_correct(reading).sum() for reading in rows.index], rows["total"])
        has_choice = (rows["layer"].notna() & (rows["sentences"] > 1)).to_numpy(bool)
        return rows.assign(low=low, high=high, cross_validated=np.where(has_choice, unbiased, np.nan))
