"""A table's declaration: its name, its typed columns and what builds it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from treelens.core.reference import Reference

ColumnType = Literal["text", "int", "int32", "float", "bool", "bytes", "list[text]", "list[int16]", "list[float]"]


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType


def columns(type: ColumnType, *names: str) -> tuple[Column, ...]:
    """Several columns of one type. Groups of columns are joined with `+`."""
    return tuple(Column(name, type) for name in names)


@dataclass(frozen=True)
class Table:
    """A kind of stored table. Rows with a column that is not in `schema`, or without one that is, are an error.

    `build` makes the rows of a table that spans a study. One that a single job writes for itself has none.
    """

    name: str
    schema: tuple[Column, ...]
    build: Reference[Callable[..., Any]] | None = None

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.schema]
