"""Counts the words that directed trees attach to their gold heads."""

import numpy as np
from numpy.typing import NDArray

from treelens.corpus.sentence import Sentence, counted_relations
from treelens.evaluation.protocols import gold_heads
from treelens.evaluation.statistics import share


class AttachmentTally:
    """For several readings under one protocol. Every kept word counts, and a root is right if it is a gold root."""

    def __init__(self, readings: int) -> None:
        self.correct_by_sentence: list[NDArray[np.int16]] = []
        self.total_by_sentence: list[int] = []
        self._correct_roots = np.zeros(readings, np.int64)
        self._labelled_correct: NDArray[np.int64] | None = None
        self._roots = self._left_branching = self._right_branching = 0

    def add(
        self, sentence: Sentence, kept: NDArray[np.intp], heads: NDArray[np.int16], relations: NDArray[np.str_] | None
    ) -> None:
        """`heads` and any predicted `relations` are (readings, words). As in CoNLL 2018, subtypes do not count."""
        gold = gold_heads(sentence, kept)
        is_right = heads[:, kept] == gold
        self.correct_by_sentence.append(is_right.sum(1, dtype=np.int16))
        self.total_by_sentence.append(len(kept))
        self._correct_roots += is_right[:, gold == 0].sum(1)
        if relations is not None:
            # Treebanks outside UD have their own names for the root's relation.
            has_right_label = (relations[:, kept] == np.array(counted_relations(sentence))[kept]) | (gold == 0)
            so_far = 0 if self._labelled_correct is None else self._labelled_correct
            self._labelled_correct = so_far + (is_right & has_right_label).sum(1)
        self._roots += int((gold == 0).sum())
        between_roots = np.concatenate([[0], kept + 1, [0]])
        self._left_branching += int((gold == between_roots[2:]).sum())
        self._right_branching += int((gold == between_roots[:-2]).sum())

    def correct_grid(self) -> NDArray[np.int16]:
        """(sentences, readings)"""
        return np.array(self.correct_by_sentence, np.int16).reshape(-1, len(self._correct_roots))

    def columns(self) -> dict[str, NDArray[np.float64]]:
        """A value for each reading. In a left-branching tree each word's head is the next word."""
        correct = self.correct_grid().sum(0, dtype=float)
        total = np.full_like(correct, sum(self.total_by_sentence))
        return {
            "uas_correct": correct,
            "uas_total": total,
            "uas": share(correct, total),
            "uas_without_root": share(correct - self._correct_roots, total - self._roots),
            "las": share(np.nan if self._labelled_correct is None else self._labelled_correct, total),
            "left_branching": share(self._left_branching, total),
            "right_branching": share(self._right_branching, total),
        }
