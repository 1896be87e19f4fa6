"""Makes a study's tables in two passes: language by language, and then across languages and from each other."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from treelens.analysis.comparison import Comparison
from treelens.core.registry import resolve
from treelens.core.table import Table
from treelens.errors import TreelensError, choose
from treelens.plan.settings import AggregateSettings
from treelens.store.tables import as_arrow, joined, read_as


def _batches(table: Table, result: Any) -> list[Any]:
    """What a `build` or `finish` gave. One that returns its rows, and yields nothing, gave one batch."""
    if result is None:
        raise TreelensError(f"the function that makes the table '{table.name}' must yield or return its rows")
    if isinstance(result, pd.DataFrame):
        return [result]
    return [[batch] if isinstance(batch, Mapping) else batch for batch in result]


def _built(table: Table, result: Any) -> list[Any]:
    if table.finish is None:
        return [as_arrow(table, rows) for rows in _batches(table, result)]
    return [result] if isinstance(result, pd.DataFrame) else list(result)


def build_language(tables: Iterable[Table], comparison: Comparison) -> dict[str, list[Any]]:
    """By table, what its `build` makes of one language."""
    built: dict[str, list[Any]] = defaultdict(list)
    for table in tables:
        if table.build is not None:
            for each in [comparison, *comparison.annotated] if table.by_annotation else [comparison]:
                built[table.name] += _built(table, resolve(table.build)(each))
    return built


class Aggregation:
    """What a table's `finish` is given, once every language has been added.

    Args:
        tables: All that the study writes.
        files: All that its jobs stored for the tables.
        settings: What the plan says of the study, such as its resolved config.
    """

    def __init__(self, tables: Iterable[Table], files: Iterable[Path], settings: AggregateSettings) -> None:
        self._tables = {table.name: table for table in tables}
        self._files = list(files)
        self.settings = settings
        self._built: dict[str, list[Any]] = {name: [] for name in self._tables}
        self._finished: dict[str, pd.DataFrame] = {}

    def add_language(self, built: Mapping[str, list[Any]]) -> None:
        """What `build_language` gave."""
        for name, batches in built.items():
            self._built[name] += batches

    def table(self, name: str) -> pd.DataFrame:
        """All the rows of any of the study's tables, which is finished now if it was not yet."""
        if name not in self._finished:
            self._finished[name] = self._finish(self._tables[choose("table", name, self._tables)])
        return self._finished[name].copy(deep=False)

    def files_of(self, table: Table) -> list[Path]:
        """The files of that table's name that jobs wrote."""
        return [path for path in self._files if path.name == f"{table.name}.parquet"]

    def written_by_jobs(self, table: Table) -> list[pd.DataFrame]:
        """The rows of each of those files."""
        return [read_as(path, table) for path in self.files_of(table)]

    def notes(self, table: Table) -> Mapping[str, str]:
        """By language, why that table has no figures for it."""
        return self.settings.notes.get(table.name, {})

    def _finish(self, table: Table) -> pd.DataFrame:
        if table.name not in self._built:
            raise TreelensError(f"the table '{table.name}' is made from itself, directly or through another table")
        built = self._built.pop(table.name)
        if table.finish is not None:
            return joined(table, _batches(table, resolve(table.finish)(built, self)))
        if table.build is not None:
            return joined(table, built)
        return joined(table, self.written_by_jobs(table))
