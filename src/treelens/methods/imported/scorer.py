"""Matrices that were computed elsewhere, checked against the treebank's sentences."""

import unicodedata
from collections.abc import Container, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError, log
from treelens.scorers.base import BaseScorer, Options, blank
from treelens.store.outside import Entry, read_entries
from treelens.store.scores import Scored


class Scorer(BaseScorer):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._path = options.model_file
        entries = read_entries(self._path)
        self._key = "sent_id" if entries[0].position is None else "position"
        self._entries: dict[Any, Entry] = {}
        for entry in entries:
            if self._entries.setdefault(key := getattr(entry, self._key), entry) is not entry:
                raise TreelensError(f"{self._path} has two matrices for {self._key} {key}")
        self._stack = entries[0].load().shape[:-2]
        if len(self._stack) > 2 or 0 in self._stack:
            raise TreelensError(f"{self._path}: a matrix is (n, n), (channels, n, n) or (layers, heads, n, n)")
        if np.prod(self._stack) > 1:
            layers, heads = (1, *self._stack)[-2:]
            self.channels = [(layer + 1, head + 1) for layer, head in np.ndindex(layers, heads)]

    def _checked(self, entry: Entry, sentence: Sentence) -> NDArray[np.float32]:
        def fault(cause: str) -> TreelensError:
            return TreelensError(f"{self._path}: sentence {sentence.sent_id} (position {sentence.position}) {cause}")

        size, matrices = len(sentence.words), entry.load()
        if entry.sent_id not in (None, sentence.sent_id):
            raise fault(f"is called '{entry.sent_id}' there")
        given = entry.words if isinstance(entry.words, list) else sentence.words  # our own files give only a count
        if (words := [unicodedata.normalize("NFC", str(word)) for word in given]) != list(sentence.words):
            raise fault(f"has other words there: {' '.join(words)}")
        if matrices.dtype.kind not in "fiub":
            raise fault("has scores that are not real numbers")
        if matrices.shape not in ((*self._stack, size, size), (*self._stack, size * size)):
            raise fault(
                f"has {size} words, so its scores should have shape {(*self._stack, size, size)}, not "
                f"{matrices.shape}; give a row to each word, punctuation included, and none to a root or special token"
            )
        with np.errstate(over="ignore"):
            checked = matrices.astype(np.float32).reshape(-1, size, size)
        diagonal = np.einsum("cii->ci", checked)  # no decoder reads it, and many programs leave NaN there
        diagonal[~np.isfinite(diagonal)] = 0
        if not np.isfinite(checked).all():
            raise fault("has scores that are NaN, infinite or too large for float32")
        return checked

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
                yield blank(sentence, matrices=self._checked(self._entries[key], sentence))
        if strays := [key for key in self._entries if key not in met]:
            message = "warning: %s: %d matrices are for no valid sentence of the treebank, such as %s %s"
            log.warning(message, self._path, len(strays), self._key, strays[0])
