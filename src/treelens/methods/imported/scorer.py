"""Reads someone else's matrices, and checks them against the treebank. docs/data.md has the two layouts."""

import unicodedata
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from treelens.core.readings import channels_of
from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError, first_line, log
from treelens.scoring.scorer import ArrayChecker, Scorer, ScorerSetup, scored
from treelens.store.arrays import Archive
from treelens.store.scores import Scored


@dataclass(frozen=True)
class ImportedMatrix:
    """One sentence's matrix, which `load` reads, and whatever the file says about which sentence that is."""

    load: Callable[[], NDArray[Any]]
    position: int | None = None
    sent_id: str | None = None
    words: list[str] | int | None = None


def _from_archive(path: Path) -> list[ImportedMatrix]:
    archive = Archive(path)
    # numpy.savez gives these names to arrays that it is handed in order.
    if set(archive.names) == {f"arr_{index}" for index in range(len(archive.names))}:
        return [ImportedMatrix(partial(archive.__getitem__, name), int(name[4:]) + 1) for name in archive.names]
    return [ImportedMatrix(partial(archive.__getitem__, name), sent_id=name) for name in archive.names]


def _from_parquet(path: Path) -> list[ImportedMatrix]:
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
            entries.append(ImportedMatrix(partial(load, group, row), said.get("position"), sent_id, said.get("words")))
    return entries


def read_entries(path: Path) -> list[ImportedMatrix]:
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


class ImportedScorer(Scorer):
    def __init__(self, setup: ScorerSetup) -> None:
        super().__init__(setup)
        self._path = setup.model_file
        entries = read_entries(self._path)
        self._key = "sent_id" if entries[0].position is None else "position"
        self._entries: dict[str | int, ImportedMatrix] = {}
        for entry in entries:
            key = getattr(entry, self._key)
            if self._entries.setdefault(key, entry) is not entry:
                raise TreelensError(f"{self._path} has two matrices for {self._key} {key}")
        self._stack = entries[0].load().shape[:-2]
        if len(self._stack) > 2 or 0 in self._stack:
            raise TreelensError(f"{self._path}: a matrix is (n, n), (channels, n, n) or (layers, heads, n, n)")
        self._checker = ArrayChecker(str(self._path), self._stack)
        if setup.parameters.axis == "layers":
            self.channels = channels_of(self._stack)
        elif np.prod(self._stack) > 1:
            self.channels = channels_of((1, *self._stack)[-2:])  # one axis alone counts the heads of one layer

    def _checked(self, entry: ImportedMatrix, sentence: Sentence) -> NDArray[np.float32]:
        if entry.sent_id not in (None, sentence.sent_id):
            raise self._checker.fault(sentence, f"is called '{entry.sent_id}' there")
        if isinstance(entry.words, list):  # our own files give only a count
            words = [unicodedata.normalize("NFC", str(word)) for word in entry.words]
            if words != list(sentence.words):
                raise self._checker.fault(sentence, f"has other words there: {' '.join(words)}")
        size = len(sentence.words)
        matrices = entry.load()
        if matrices.shape == (*self._stack, size * size):
            matrices = matrices.reshape(*self._stack, size, size)
        return self._checker.checked(matrices, sentence)

    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        met = set()
        for sentence in sentences:
            key = getattr(sentence, self._key)
            if key in met and key in self._entries:
                raise TreelensError(f"{self._path}: the treebank repeats the id '{key}'; give the matrices by position")
            met.add(key)
            if sentence.position in wanted:
                if key not in self._entries:
                    raise TreelensError(f"{self._path} has no matrix for the sentence with {self._key} {key}")
                yield scored(sentence, matrices=self._checked(self._entries[key], sentence))
        if strays := [key for key in self._entries if key not in met]:
            message = "warning: %s: %d matrices are for no valid sentence of the treebank, such as %s %s"
            log.warning(message, self._path, len(strays), self._key, strays[0])
