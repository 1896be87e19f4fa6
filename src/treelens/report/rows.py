"""Picks rows out of a stored table."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from treelens.core.columns import SCORER
from treelens.core.table import names
from treelens.plan.method import baseline_methods

Row = Any
"""A dict, or a row of a DataFrame."""


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return list(table.to_dict("records"))


def groups(table: pd.DataFrame, by: Sequence[str]) -> Iterator[tuple[pd.Series, pd.DataFrame]]:
    """Each group's first row and all its rows, in order of appearance."""
    for _, rows in table.groupby(list(by), sort=False, dropna=False):
        yield rows.iloc[0], rows


def wide(table: pd.DataFrame, index: str, columns: str, values: str) -> pd.DataFrame:
    """A pivot that keeps the order of appearance."""
    return table.pivot(index=index, columns=columns, values=values).loc[table[index].unique(), table[columns].unique()]


def is_baseline(table: pd.DataFrame) -> pd.Series:
    return table["method"].isin(baseline_methods())


def first_protocol(table: pd.DataFrame) -> pd.DataFrame:
    """One row for each system and language: that of the first protocol under which it has a score."""
    return table.dropna(subset="uuas").drop_duplicates(["language", *names(SCORER)])
