"""One system's counts on one set of sentences, and the best attention head among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from treelens.evaluation.statistics import interval
from treelens.store.tables import WAY


def best_rows(table: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """The row with the most correct edges in each group. The earliest layer and head win ties."""
    return table.loc[table.groupby(list(by), sort=False)["correct"].idxmax()] if len(table) else table


@dataclass(frozen=True)
class Counted:
    """Row i of `uuas` is reading i of `counts`."""

    named: dict[str, Any]
    subset: str
    uuas: pd.DataFrame
    relations: pd.DataFrame
    arc_lengths: pd.DataFrame
    counts: pd.DataFrame

    def by_sentence(self, reading: int) -> pd.DataFrame:
        return self.counts[self.counts["reading"] == reading]

    def best(self) -> pd.DataFrame:
        """For each way of decoding, the best channel's row with its interval."""
        rows = best_rows(self.uuas, WAY)
        bounds = [interval(own["correct"], own["total"]) for own in map(self.by_sentence, rows.index)]
        return rows.assign(low=[low for low, _ in bounds], high=[high for _, high in bounds])
