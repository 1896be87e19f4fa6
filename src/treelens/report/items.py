"""What a section of the report is made of."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from treelens.report import wording

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass
class Item:
    """`sources` are the stored tables behind it. `cautions` say how its setting differs from a published one."""

    name: str
    title: str
    note: str
    sources: Sequence[str]
    cautions: Sequence[str] = field(default=(), kw_only=True)


@dataclass
class Table(Item):
    """Its cells are text, and `bold` holds (row, column) places."""

    frame: pd.DataFrame
    bold: set[tuple[int, int]] = field(default_factory=set)

    def __post_init__(self) -> None:
        """A column with nothing to say goes."""
        kept = [at for at, name in enumerate(self.frame) if (self.frame[name] != "").any()]
        self.frame = self.frame.iloc[:, kept].reset_index(drop=True)
        self.bold = {(row, kept.index(column)) for row, column in self.bold if column in kept}


@dataclass
class Plot(Item):
    """It is drawn only when it is saved. A click inside one of its `panels` opens a head in the explorer."""

    draw: Callable[[], "Figure"]
    panels: Sequence[Mapping[str, Any]] = ()


Items = Iterator[Item]
Cell = str | Callable[[Any], str]


def slug(*parts: Any) -> str:
    """A file's name, from whatever names the item."""
    return ".".join(re.sub(r"[^a-z0-9]+", "-", str(part).lower()).strip("-")[:48] or "x" for part in parts if part)


def formatted(column: str, how: Callable[..., str], *more: Any) -> Cell:
    return lambda row: how(row[column], *more)


def _real(column: str, value: float) -> str:
    return wording.points(value) if column == "difference" else wording.percent(value)


def view(table: pd.DataFrame, columns: Mapping[str, Cell], mean: bool = False) -> pd.DataFrame:
    """A column's source is a function of the row, or the name of a column, which is shown in percent if it is real.

    `mean` adds a row with the means of those real columns, each over all the rows or not at all.
    """
    real = {source for source in columns.values() if isinstance(source, str) and table[source].dtype == float}

    def cell(row: Any, source: Cell) -> str:
        if callable(source):
            return source(row)
        return wording.text(row[source]) if source not in real else _real(source, row[source])

    rows = [[cell(row, source) for source in columns.values()] for row in table.to_dict("records")]
    if mean and len(table) > 1:
        means = [_real(str(s), table[s].mean(skipna=False)) if s in real else "" for s in columns.values()]
        rows.append(["Mean", *means[1:]])
    return pd.DataFrame(rows, columns=list(columns))


def groups(table: pd.DataFrame, by: Sequence[str]) -> Iterator[tuple[pd.Series, pd.DataFrame]]:
    """Each group's first row and all its rows, in order of appearance."""
    return ((rows.iloc[0], rows) for _, rows in table.groupby(list(by), sort=False, dropna=False))


def alike(table: pd.DataFrame, row: Any, by: Sequence[str]) -> pd.DataFrame:
    """The rows that agree with `row` in those columns, where null agrees with null."""
    for name in by:
        table = table[table[name].isna() if pd.isna(row[name]) else table[name].eq(row[name]).fillna(False)]
    return table
