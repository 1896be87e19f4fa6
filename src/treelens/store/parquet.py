"""Parquet files that say in their footer what they are, in which format version, and where they came from."""

import json
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from treelens.errors import TreelensError, first_line
from treelens.store.files import check_version
from treelens.store.provenance import Recorder
from treelens.threads import map_ahead

FORMAT_VERSION = 1
T = TypeVar("T")


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def write(
    path: Path,
    kind: str,
    schema: pa.Schema,
    groups: Iterable[pa.Table],
    recorder: Recorder,
    footer: Mapping[str, Any] | None = None,
    backlog: int = 0,
    **options: Any,
) -> None:
    """Write `groups` as row groups. `footer` is read after the last of them, so it may hold their totals.

    Another thread writes, and `backlog` groups may wait for it while later ones are computed.
    """
    with (
        recorder.publish(path) as scratch,
        scratch.open("wb") as file,
        pq.ParquetWriter(file, schema, store_schema=False, **{"compression": "zstd", **options}) as writer,
    ):
        for _ in map_ahead(writer.write_table, groups, threads=1, ahead=backlog):
            pass
        about = {"kind": kind, "format_version": FORMAT_VERSION, **(footer or {})}
        writer.add_key_value_metadata(
            {"treelens": json.dumps(about), "treelens.provenance": json.dumps(recorder.record(path))}
        )


class Reader:
    """An open file of one kind, read a row group at a time so that memory does not follow its size.

    `footer` is what the file says of itself, which each kind's reader turns into a typed `header`.
    """

    def __init__(self, path: Path, kind: str | None = None) -> None:
        self.path = path
        if not path.is_file():
            raise TreelensError(f"{path}: no such file")
        try:
            self.file = pq.ParquetFile(path.open("rb"), pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise TreelensError(f"{path} is not a whole Parquet file ({first_line(error)})") from None
        metadata = self.file.metadata.metadata or {}
        self.footer: dict[str, Any] = json.loads(metadata.get(b"treelens", "{}"))
        if not self.footer or kind not in (None, self.footer["kind"]):
            raise TreelensError(f"{path} is not a treelens {kind or 'Parquet'} file")
        check_version(path, self.footer["format_version"], FORMAT_VERSION)
        self.provenance: dict[str, Any] = json.loads(metadata[b"treelens.provenance"])

    def _holds_any(self, group: int, positions: Container[int]) -> bool:
        held = self.file.read_row_group(group, ["position"], use_threads=False)["position"].unique()
        return any(position in positions for position in held.to_pylist())

    def groups(
        self, columns: Sequence[str] | None, positions: Container[int] | None = None, read_ahead: bool = False
    ) -> Iterator[pa.Table]:
        """The row groups; with `positions`, only the groups that hold one of those sentences.

        With `read_ahead`, another thread reads the next group while the caller works on this one.
        """
        groups = range(self.file.num_row_groups)
        wanted = [group for group in groups if positions is None or self._holds_any(group, positions)]
        read = partial(self.file.read_row_group, columns=columns, use_threads=False)
        return map_ahead(read, wanted, threads=1, ahead=1) if read_ahead else map(read, wanted)

    def rows(self, columns: Sequence[str] | None = None) -> Iterator[dict[str, Any]]:
        for group in self.groups(columns):
            yield from group.to_pylist()
