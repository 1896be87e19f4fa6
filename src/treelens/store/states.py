"""states.arrow: words' hidden states in an Arrow IPC file, where any one sentence can be read without the others."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from treelens.core.system import SystemId
from treelens.errors import TreelensError, first_line
from treelens.store.files import check_version
from treelens.store.provenance import Recorder
from treelens.store.scores import ABOUT_SENTENCE, Scored

FORMAT_VERSION = 1
_SCHEMA = pa.schema({**ABOUT_SENTENCE, "states": pa.large_binary()})


@dataclass(frozen=True)
class SentenceStates:
    """`states` is (layers, words, width), unless `about` says why the sentence was skipped."""

    about: Scored
    states: Tensor | None


@dataclass(frozen=True)
class StatesHeader:
    """The states are held in the `system`'s precision."""

    system: SystemId
    layers: Sequence[int]
    width: int


def write_states(path: Path, sentences: Iterable[SentenceStates], header: StatesHeader, recorder: Recorder) -> None:
    """A record batch for each sentence."""
    about = {"kind": "states", "format_version": FORMAT_VERSION} | asdict(header)
    schema = _SCHEMA.with_metadata({"treelens": json.dumps(about)})
    with recorder.publish(path) as scratch, scratch.open("wb") as file, pa.ipc.new_file(file, schema) as writer:
        for sentence in sentences:
            states = sentence.states
            content = None if states is None else states.contiguous().view(torch.uint8).numpy().tobytes()
            writer.write_batch(pa.RecordBatch.from_pylist([sentence.about.columns() | {"states": content}], schema))


class StatesFile:
    """It is read and not mapped, so that memory does not follow its size. `sentences` are by position, ascending."""

    def __init__(self, path: Path) -> None:
        try:
            file = pa.OSFile(str(path))
            self._reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))
            about = json.loads(self._reader.schema.metadata[b"treelens"])
        except (pa.ArrowException, OSError, KeyError, TypeError) as error:
            raise TreelensError(f"{path} is not a whole file of hidden states ({first_line(error)})") from None
        check_version(path, about["format_version"], FORMAT_VERSION)
        self.header = StatesHeader(SystemId.from_columns(about["system"]), about["layers"], about["width"])
        before_states = list(range(self._reader.schema.get_field_index("states")))
        without_states = pa.ipc.IpcReadOptions(included_fields=before_states, use_threads=False)
        outline = pa.ipc.open_file(file, options=without_states).read_all().to_pylist()
        self.sentences = {row["position"]: Scored(**row) for row in outline}
        self._batch_of = {position: batch for batch, position in enumerate(self.sentences)}

    def states(self, position: int) -> Tensor:
        """The (layers, words, width) states of a sentence that was not skipped."""
        content = self._reader.get_batch(self._batch_of[position])["states"][0].as_buffer()
        values = torch.from_numpy(np.frombuffer(content, np.uint8).copy())
        precision = getattr(torch, str(self.header.system.precision))
        return values.view(precision).view(len(self.header.layers), -1, self.header.width)

    def read(self, position: int) -> SentenceStates:
        about = self.sentences[position]
        return SentenceStates(about, None if about.skipped else self.states(position))
