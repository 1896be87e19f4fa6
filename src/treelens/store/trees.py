"""trees.parquet: a row for each sentence and reading, where a reading is one channel decoded one way."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from treelens.store import parquet
from treelens.store.provenance import Recorder

READING = {
    "layer": pa.int32(),
    "head": pa.int32(),
    "protocol": pa.string(),
    "decoder": pa.string(),
    "symmetrisation": pa.string(),
    "absolute": pa.bool_(),
    "headline": pa.bool_(),
}
_SCHEMA = pa.schema({"position": pa.int32(), "sent_id": pa.string(), **READING, "heads": pa.list_(pa.int16())})


@dataclass(frozen=True)
class Trees:
    """One sentence's (readings, words) heads: word ids, with 0 for the root and -1 for a word left out."""

    position: int
    sent_id: str
    heads: NDArray[np.int16]


def write_trees(
    path: Path,
    sentences: Iterable[Trees],
    readings: Sequence[Mapping[str, Any]],
    header: Mapping[str, Any],
    recorder: Recorder,
) -> None:
    described = pa.Table.from_pylist(readings, pa.schema(READING))
    count = len(readings)

    def group(chunk: list[Trees]) -> pa.Table:
        sentence = np.repeat(np.arange(len(chunk)), count)
        offsets = np.concatenate([[0], np.cumsum(np.array([trees.heads.shape[1] for trees in chunk])[sentence])])
        heads = np.concatenate([trees.heads.ravel() for trees in chunk])
        columns = [
            pa.array([trees.position for trees in chunk], pa.int32()).take(sentence),
            pa.array([trees.sent_id for trees in chunk]).take(sentence),
            *described.take(np.tile(np.arange(count), len(chunk))).columns,
            pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), heads),
        ]
        return pa.table(columns, schema=_SCHEMA)

    groups = map(group, parquet.chunks(sentences, 250))
    parquet.write(path, "trees", _SCHEMA, groups, recorder, {**header, "readings": list(readings)})


class TreesFile(parquet.Reader):
    """Its header has `system`, `selection` and `readings`."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "trees")
        self.readings: list[dict[str, Any]] = self.header["readings"]

    def read(self, positions: Container[int] | None = None) -> Iterator[Trees]:
        count = len(self.readings)
        for group in self.groups(["position", "sent_id", "heads"], positions):
            heads = group["heads"].combine_chunks()
            for start in range(0, len(group), count):
                position = group["position"][start].as_py()
                if positions is None or position in positions:
                    stack = heads.slice(start, count).flatten().to_numpy().reshape(count, -1)
                    yield Trees(position, group["sent_id"][start].as_py(), stack)
