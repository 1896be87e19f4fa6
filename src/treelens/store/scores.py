"""scores.parquet: a row for each sentence and a column for each channel, so that one head reads without the rest."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from treelens.errors import TreelensError
from treelens.store import parquet
from treelens.store.provenance import Recorder

_GROUP_CELLS = 1 << 23
_ABOUT_SENTENCE = {
    "position": pa.int32(),
    "sent_id": pa.string(),
    "words": pa.int32(),
    "pieces": pa.int32(),
    "unknown_words": pa.int32(),
    "pseudo_log_likelihood": pa.float64(),
    "skipped": pa.string(),
}

Channel = tuple[int | None, int | None]
"""(layer, attention head), counted from 1, or (None, None) for a scorer's only channel."""


@dataclass
class Scored:
    """One sentence's (channels, words, words) matrices, or in `skipped` the reason why it has none."""

    position: int
    sent_id: str
    words: int
    matrices: NDArray[np.float32] | None = None
    pieces: int | None = None
    unknown_words: int | None = None
    pseudo_log_likelihood: float | None = None
    skipped: str | None = None


def column_name(channel: Channel) -> str:
    return "scores" if channel[0] is None else f"L{channel[0]}-H{channel[1]}"


def channel_index(channel: Channel, channels: Sequence[Channel]) -> int:
    if channel not in channels:
        span = f"its heads run from {column_name(channels[0])} to {column_name(channels[-1])}"
        raise TreelensError(
            f"the system has no head {column_name(channel)}: {span if channels[0][0] else 'it has none'}"
        )
    return channels.index(channel)


def _group(sentences: list[Scored], schema: pa.Schema) -> pa.Table:
    columns = [pa.array([getattr(s, name) for s in sentences], kind) for name, kind in _ABOUT_SENTENCE.items()]
    channels = len(schema) - len(columns)
    flat = [np.empty((channels, 0), "f") if s.matrices is None else s.matrices.reshape(channels, -1) for s in sentences]
    offsets = pa.array(np.cumsum([0] + [cells.shape[1] for cells in flat]), pa.int32())
    columns += [pa.ListArray.from_arrays(offsets, cells) for cells in np.concatenate(flat, axis=1)]
    return pa.table(columns, schema=schema)


def write_scores(
    path: Path, sentences: Iterable[Scored], channels: Sequence[Channel], header: Mapping[str, Any], recorder: Recorder
) -> None:
    """Store the matrices losslessly. They are left uncompressed: their low bits are noise."""
    matrix = pa.list_(pa.field("element", pa.float32(), nullable=False))
    schema = pa.schema([*_ABOUT_SENTENCE.items(), *((column_name(channel), matrix) for channel in channels)])

    def groups() -> Iterator[pa.Table]:
        pending: list[Scored] = []
        cells = 0
        for sentence in sentences:
            pending.append(sentence)
            cells += len(channels) * sentence.words**2
            if cells >= _GROUP_CELLS:
                yield _group(pending, schema)
                pending, cells = [], 0
        if pending:
            yield _group(pending, schema)

    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    parquet.write(path, "scores", schema, groups(), recorder, {**header, "channels": list(channels)}, **plain)


class ScoresFile(parquet.Reader):
    """Its header has `system` (the columns that name it in tables), `selection`, `causal` and `channels`."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "scores")
        self.channels: list[Channel] = [(layer, head) for layer, head in self.header["channels"]]

    def read(
        self, channels: Sequence[Channel] | None = None, positions: Container[int] | None = None
    ) -> Iterator[Scored]:
        """The sentences in file order, skipped ones included. By default, all of them with all their channels."""
        names = [column_name(channel) for channel in (self.channels if channels is None else channels)]
        for group in self.groups([*_ABOUT_SENTENCE, *names], positions):
            cells = np.array([group[name].chunk(0).flatten().to_numpy() for name in names])
            start = 0
            for row in group.select(list(_ABOUT_SENTENCE)).to_pylist():
                sentence = Scored(**row)
                if names and not sentence.skipped:
                    size = sentence.words
                    sentence.matrices = cells[:, start : start + size**2].reshape(-1, size, size).copy()
                    start += size**2
                if positions is None or sentence.position in positions:
                    yield sentence
