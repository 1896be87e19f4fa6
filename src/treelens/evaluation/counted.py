"""One system's counts on one set of sentences, and the best attention head among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treelens.evaluation.statistics import cross_validated, interval
from treelens.evaluation.tally import share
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

    @cached_property
    def grids(self) -> dict[str, NDArray[np.int64]]:
        """Each column of `counts` as (sentences, readings)."""
        columns = {name: self.counts[name].to_numpy(np.int64) for name in self.counts}
        order = np.lexsort((columns["reading"], columns["position"]))
        return {name: values[order].reshape(-1, len(self.uuas)) for name, values in columns.items()}

    def by_sentence(self, reading: int) -> pd.DataFrame:
        return pd.DataFrame({name: grid[:, reading] for name, grid in self.grids.items()})

    def fairly_chosen(self, reading: int) -> NDArray[np.int64]:
        """Each sentence's correct edges, decoded that reading's way, with a channel chosen on other sentences."""
        alike = (self.uuas[WAY] == self.uuas.loc[reading, WAY]).all(axis=1).to_numpy()
        return cross_validated(self.grids["correct"][:, alike])

    @cached_property
    def best(self) -> pd.DataFrame:
        """For each way of decoding, the best channel's row, with its interval and its cross-validated figure."""
        rows = best_rows(self.uuas, WAY)
        bounds = np.array([interval(own["correct"], own["total"]) for own in map(self.by_sentence, rows.index)])
        fair = share([self.fairly_chosen(reading).sum() for reading in rows.index], rows["total"])
        has_choice = (rows["layer"].notna() & (rows["sentences"] > 1)).to_numpy(bool)
        return rows.assign(low=bounds[:, 0], high=bounds[:, 1], cross_validated=np.where(has_choice, fair, np.nan))
