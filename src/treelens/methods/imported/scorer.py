"""Checks someone else's matrices against the treebank's sentences."""

import unicodedata
from collections.abc import Container, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from treelens.core.channel import channels_of
from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError, log
from treelens.methods.imported.files import Entry, read_entries
from treelens.scoring.arrays import ArrayChecker
from treelens.scoring.scorer import Scorer, ScorerSetup, scored
from treelens.store.scores import Scored


class ImportedScorer(Scorer):
    def __init__(self, setup: ScorerSetup) -> None:
        super().__init__(setup)
        self._path = setup.model_file
        entries = read_entries(self._path)
        self._key = "sent_id" if entries[0].position is None else "position"
        self._entries: dict[str | int, Entry] = {}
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

    def _checked(self, entry: Entry, sentence: Sentence) -> NDArray[np.float32]:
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
