"""Counts gold arcs by their relation, and finds the channel that is best at each."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from treelens.evaluation.statistics import cross_validated


@dataclass(frozen=True)
class BestCandidate:
    """Of several ways to find a relation's arcs, the one that finds the most, and its counts in each sentence.

    `cross_validated` is each sentence's count under the candidate that is best on other sentences.
    """

    index: int
    correct: NDArray[np.int64]
    cross_validated: NDArray[np.int64]
    total: NDArray[np.int64]


class RelationArcs:
    """One relation's gold arcs, and for each of them which of the candidates found it."""

    def __init__(self, candidates: int) -> None:
        self._candidates = candidates
        self._sentences: list[int] = []
        self._offsets: list[int] = []
        self._found_as_bits = bytearray()

    def add(self, sentence: int, offset: int, found_as_bits: bytes) -> None:
        self._sentences.append(sentence)
        self._offsets.append(offset)
        self._found_as_bits += found_as_bits

    @property
    def total(self) -> int:
        return len(self._offsets)

    @property
    def offsets(self) -> Counter[int]:
        return Counter(self._offsets)

    @property
    def usual_offset(self) -> int:
        """The most frequent. Of several, the shortest, and then the one to the left."""
        offsets = self.offsets
        return max(offsets, key=lambda offset: (offsets[offset], -abs(offset), -offset))

    def found(self, only_long: bool = False) -> NDArray[np.uint8]:
        """Zeros and ones, of shape (arcs, candidates). A long arc skips a word."""
        bits = np.frombuffer(self._found_as_bits, np.uint8).reshape(self.total, -1)
        found = np.unpackbits(bits, axis=1, count=self._candidates)
        return found[np.abs(self._offsets) > 1] if only_long else found

    def best_of(self, candidates: Sequence[int], sentences: int) -> BestCandidate:
        """Among these candidates, the earliest of the best. `sentences` is how many have been counted in all."""
        with_arcs, first_arcs = np.unique(self._sentences, return_index=True)
        correct = np.zeros((sentences, len(candidates)), np.int64)
        correct[with_arcs] = np.add.reduceat(self.found()[:, candidates], first_arcs, dtype=np.int64)
        best = int(correct.sum(0).argmax())
        total = np.bincount(self._sentences, minlength=sentences)
        return BestCandidate(candidates[best], correct[:, best].copy(), cross_validated(correct), total)


class RelationTally:
    """Add each sentence's gold arcs, then read `by_relation`."""

    def __init__(self, candidates: int) -> None:
        self.sentences = 0
        self._arcs: dict[str, RelationArcs] = defaultdict(lambda: RelationArcs(candidates))

    def add(self, relations: Iterable[str], offsets: Iterable[int], found: NDArray[np.bool_]) -> None:
        """`found` is (candidates, arcs)."""
        for relation, offset, bits in zip(relations, offsets, np.packbits(found.T, axis=1), strict=True):
            self._arcs[relation].add(self.sentences, offset, bits.tobytes())
        self.sentences += 1

    @property
    def by_relation(self) -> dict[str, RelationArcs]:
        return dict(sorted(self._arcs.items()))
