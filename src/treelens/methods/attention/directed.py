"""Directed accuracy (Clark et al. 2019): is the word that a word attends to most, or most from, its head?"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treelens.core.channel import Channel
from treelens.core.decoding import DIRECTIONS, Decoding, Reading
from treelens.corpus.sentence import Sentence, counted_relations
from treelens.evaluation.relations import BestCandidate, RelationTally
from treelens.evaluation.statistics import interval, intervals, share


def readings_of(channels: Sequence[Channel]) -> list[Reading]:
    """Each channel in each direction, in the order of `most_attended`. No tree is decoded, and every word counts."""
    decodings = [
        Decoding("most_attended", None, protocol="ravishankar2021", headline=False, direction=direction)
        for direction in DIRECTIONS
    ]
    return [Reading(channel, decoding) for decoding in decodings for channel in channels]


def most_attended(matrices: NDArray[np.float32], causal: bool) -> NDArray[np.int16]:
    """From (channels, n, n) to (2 * channels, n) word ids, with -1 for a word that has no candidate."""
    size = matrices.shape[1]
    is_candidate = np.tri(size, k=-1, dtype=bool) if causal else ~np.eye(size, dtype=bool)
    scores = np.where(is_candidate, matrices, -np.inf)
    in_its_row = np.where(is_candidate.any(1), scores.argmax(2) + 1, -1)
    in_its_column = np.where(is_candidate.any(0), scores.argmax(1) + 1, -1)
    return np.concatenate([in_its_row, in_its_column]).astype(np.int16)


class DirectedTally:
    """Add each sentence with its `most_attended` words, then ask for rows. Root words are not counted."""

    def __init__(self, readings: Sequence[Reading], keep_subtypes: bool = False) -> None:
        self._readings = [reading.channel._asdict() | {"direction": reading.decoding.direction} for reading in readings]
        self._keep_subtypes = keep_subtypes
        self._relations = RelationTally(len(readings))

    def add(self, sentence: Sentence, predicted: NDArray[np.int16]) -> None:
        heads = np.array(sentence.heads)
        dependents = np.flatnonzero(heads)
        relations = counted_relations(sentence, self._keep_subtypes)
        self._relations.add(
            [relations[word] for word in dependents],
            (dependents + 1 - heads[dependents]).tolist(),
            predicted[:, dependents] == heads[dependents],
        )

    def every_head(self) -> Iterator[pd.DataFrame]:
        readings = pd.DataFrame(self._readings)
        for relation, arcs in self._relations.by_relation.items():
            correct = arcs.found().sum(0, dtype=np.int64)
            yield readings.assign(relation=relation, correct=correct, total=arcs.total, accuracy=correct / arcs.total)

    def _bests(self) -> list[BestCandidate]:
        everyone, sentences = range(len(self._readings)), self._relations.sentences
        return [arcs.best_of(everyone, sentences) for arcs in self._relations.by_relation.values()]

    def _cross_validated(self, correct: NDArray[np.int64], total: NDArray[np.int64]) -> float:
        return float(share(correct.sum(), total.sum())) if self._relations.sentences > 1 else np.nan

    def best_heads(self) -> Iterator[dict[str, Any]]:
        """A row for each relation, beside its best fixed offset."""
        bests = self._bests()
        if not bests:
            return
        bounds = intervals(np.stack([best.correct for best in bests], 1), np.stack([best.total for best in bests], 1))
        for (relation, arcs), best, (low, high) in zip(self._relations.by_relation.items(), bests, bounds, strict=True):
            yield self._readings[best.index] | {
                "relation": relation,
                "correct": best.correct.sum(),
                "total": arcs.total,
                "accuracy": best.correct.sum() / arcs.total,
                "low": low,
                "high": high,
                "cross_validated": self._cross_validated(best.cross_validated, best.total),
                "offset": arcs.usual_offset,
                "positional": arcs.offsets[arcs.usual_offset] / arcs.total,
            }

    def pooled(self) -> Iterator[dict[str, Any]]:
        """The attention UAS (Chen et al. 2024): one row, in which each relation has its own best head and direction."""
        bests = self._bests()
        if not bests:
            return
        correct = np.sum([best.correct for best in bests], 0)
        total = np.sum([best.total for best in bests], 0)
        at_usual_offsets = sum(arcs.offsets[arcs.usual_offset] for arcs in self._relations.by_relation.values())
        low, high = interval(correct, total)
        yield {
            "sentences": self._relations.sentences,
            "correct": correct.sum(),
            "total": total.sum(),
            "uas": correct.sum() / total.sum(),
            "low": low,
            "high": high,
            "cross_validated": self._cross_validated(np.sum([best.cross_validated for best in bests], 0), total),
            "positional": at_usual_offsets / total.sum(),
        }
