"""The treebanks, models and files behind each system and each trained model, as their records name them."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from treelens.core.columns import SYSTEM
from treelens.core.table import names
from treelens.registry.tables import SOURCES, study_tables
from treelens.results.comparison import Comparison
from treelens.store.files import digest
from treelens.store.provenance import read_record
from treelens.store.tables import Rows, read_as
from treelens.tables.aggregation import Aggregation


def _checksum(files: Mapping[str, str]) -> str:
    """A lone file's own, or else one of all the files' together."""
    checksums = sorted(files.values())
    return checksums[0] if len(checksums) == 1 else digest(checksums)


def _rows(about: Mapping[str, Any], *paths: Path) -> list[dict[str, Any]]:
    """A row for each source of those stored files."""
    rows = []
    for record in filter(None, map(read_record, paths)):
        for source in record.sources:
            described = {
                "kind": source["kind"],
                "source": source["name"],
                "version": source.get("release") or source.get("revision"),
                "licence": source.get("licence"),
                "sha256": _checksum(source["files"]),
            }
            row = dict.fromkeys(SOURCES.column_names) | dict(about) | described
            if row not in rows:
                rows.append(row)
    return rows


def of_systems(comparison: Comparison) -> Iterator[Rows]:
    for system in comparison.systems:
        about = system.id.columns() | {"table": "systems", "annotation": comparison.annotation}
        yield _rows(about, system.folder / "trees.parquet", comparison.treebank.path)


def with_those_of_jobs(built: list[Rows], aggregation: Aggregation) -> Iterator[Rows]:
    """The tables that jobs write themselves, such as `training`, have sources other than any system's."""
    yield from built
    for table in study_tables():
        if table.build is None and "model" in table.column_names:
            for path in aggregation.files_of(table):
                identity = read_as(path, table).filter(names(SYSTEM)).drop_duplicates()
                for about in identity.to_dict("records"):
                    yield _rows(about | {"table": table.name}, path)
