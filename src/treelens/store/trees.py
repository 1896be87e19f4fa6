"""trees.parquet: a row for each sentence and reading, where a reading is one channel decoded one way."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from treelens.core.readings import Reading
from treelens.core.system import Selection, SystemId
from treelens.store import parquet
from treelens.store.provenance import Recorder

_READING = {
    "layer": pa.int32(),
    "head": pa.int32(),
    "protocol": pa.string(),
    "decoder": pa.string(),
    "symmetrisation": pa.string(),
    "absolute": pa.bool_(),
    "headline": pa.bool_(),
    "direction": pa.string(),
    "root": pa.string(),
}
_SCHEMA = pa.schema({"position": pa.int32(), "sent_id": pa.string(), **_READING, "heads": pa.list_(pa.int16())})


@dataclass(frozen=True)
class SentenceTrees:
    """One sentence's (readings, words) heads: word ids, with 0 for the root and -1 for a word left out.

    A method that predicts `relations` gives one for each head, which is `_` in an undirected tree.
    """

    position: int
    sent_id: str
    heads: NDArray[np.int16]
    relations: NDArray[np.str_] | None = None


@dataclass(frozen=True)
class TreesHeader:
    system: SystemId
    selection: Selection
    readings: Sequence[Reading]
    labelled: bool = False


def write_trees(path: Path, sentences: Iterable[SentenceTrees], header: TreesHeader, recorder: Recorder) -> None:
    readings = [reading.columns() for reading in header.readings]
    described = pa.Table.from_pylist(readings, pa.schema(_READING))
    count = len(readings)
    schema = _SCHEMA.append(pa.field("relations", pa.list_(pa.string()))) if header.labelled else _SCHEMA

    def group(chunk: list[SentenceTrees]) -> pa.Table:
        sentence = np.repeat(np.arange(len(chunk)), count)
        offsets = np.concatenate([[0], np.cumsum(np.array([trees.heads.shape[1] for trees in chunk])[sentence])])
        heads = np.concatenate([trees.heads.ravel() for trees in chunk])
        columns = [
            pa.array([trees.position for trees in chunk], pa.int32()).take(sentence),
            pa.array([trees.sent_id for trees in chunk]).take(sentence),
            *described.take(np.tile(np.arange(count), len(chunk))).columns,
            pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), heads),
        ]
        if header.labelled:
            relations = np.concatenate([np.asarray(trees.relations).ravel() for trees in chunk])
            columns.append(pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), relations.tolist()))
        return pa.table(columns, schema=schema)

    groups = map(group, parquet.chunks(sentences, 250))
    footer = {"system": asdict(header.system), "selection": asdict(header.selection), "readings": readings}
    parquet.write(path, "trees", schema, groups, recorder, footer)


class TreesFile(parquet.Reader):
    def __init__(self, path: Path) -> None:
        super().__init__(path, "trees")
        self.readings = [Reading.from_columns(row) for row in self.footer["readings"]]
        self.header = TreesHeader(
            SystemId.from_columns(self.footer["system"]),
            Selection.from_stored(self.footer["selection"]),
            self.readings,
            labelled="relations" in self.file.schema_arrow.names,
        )

    def read(self, positions: Container[int] | None = None) -> Iterator[SentenceTrees]:
        count, labelled = len(self.readings), self.header.labelled
        for group in self.groups(["position", "sent_id", "heads", *(["relations"] if labelled else [])], positions):
            heads = group["heads"].combine_chunks()
            values, offsets = heads.values.to_numpy(), heads.offsets.to_numpy()
            position_of_row = group["position"].to_numpy()
            for start in range(0, len(group), count):
                position = int(position_of_row[start])
                if positions is None or position in positions:
                    stack = values[offsets[start] : offsets[start + count]].reshape(count, -1)
                    relations = np.array(group["relations"].slice(start, count).to_pylist()) if labelled else None
                    yield SentenceTrees(position, group["sent_id"][start].as_py(), stack, relations)
