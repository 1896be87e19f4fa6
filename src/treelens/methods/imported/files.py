"""Someone else's matrices, in an .npz archive or a Parquet file. See docs/data.md for the two layouts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from treelens.errors import TreelensError, first_line
from treelens.store.arrays import Archive


@dataclass(frozen=True)
class Entry:
    """One sentence's matrix, which `load` reads, and whatever the file says about which sentence that is."""

    load: Callable[[], NDArray[Any]]
    position: int | None = None
    sent_id: str | None = None
    words: list[str] | int | None = None


def _from_archive(path: Path) -> list[Entry]:
    archive = Archive(path)
    # numpy.savez gives these names to arrays that it is handed in order.
    if set(archive.names) == {f"arr_{index}" for index in range(len(archive.names))}:
        return [Entry(partial(archive.__getitem__, name), int(name[4:]) + 1) for name in archive.names]
    return [Entry(partial(archive.__getitem__, name), sent_id=name) for name in archive.names]


def _from_parquet(path: Path) -> list[Entry]:
    file = pq.ParquetFile(path)
    names = file.schema_arrow.names
    if "scores" not in names or not {"position", "sent_id"} & set(names):
        raise TreelensError(f"{path} needs a column 'scores', and 'sent_id' or 'position'; it has {', '.join(names)}")

    @lru_cache(maxsize=1)
    def column(group: int) -> pa.ChunkedArray:
        return file.read_row_group(group, ["scores"])["scores"]

    def load(group: int, row: int) -> NDArray[Any]:
        try:
            return np.array(column(group)[row].as_py())
        except ValueError:
            raise TreelensError(f"{path}: the rows of a matrix differ in length") from None

    entries = []
    for group in range(file.num_row_groups):
        about = file.read_row_group(group, [name for name in ("position", "sent_id", "words") if name in names])
        for row, said in enumerate(about.to_pylist()):
            sent_id = None if said.get("sent_id") is None else str(said["sent_id"])
            entries.append(Entry(partial(load, group, row), said.get("position"), sent_id, said.get("words")))
    return entries


def read_entries(path: Path) -> list[Entry]:
    with path.open("rb") as file:
        start = file.read(4)
    if start != b"PAR1" and not start.startswith(b"PK"):
        raise TreelensError(f"{path} is neither an .npz archive nor a Parquet file; pickles are never read")
    try:
        entries = _from_parquet(path) if start == b"PAR1" else _from_archive(path)
    except pa.ArrowException as error:
        raise TreelensError(f"{path} is not a whole Parquet file ({first_line(error)})") from None
    if not entries:
        raise TreelensError(f"{path} holds no matrices")
    return entries
