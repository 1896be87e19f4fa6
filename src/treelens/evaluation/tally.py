"""Counts, for every reading at once, the gold edges that decoded trees contain."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treelens.core.channel import ONLY_CHANNEL
from treelens.core.decoding import Reading
from treelens.corpus.sentence import Sentence
from treelens.evaluation.protocols import Gold, gold_tree


def share(part: Any, whole: Any) -> Any:
    """`part / whole`, and NaN where there is nothing to count."""
    whole = np.asarray(whole, float)
    return np.asarray(part, float) / np.where(whole > 0, whole, np.nan)


@dataclass(frozen=True)
class SentenceCounts:
    """`correct` and `total` edges as (sentences, readings), for the sentences at `positions`, which ascend."""

    positions: NDArray[np.int64]
    correct: NDArray[np.int64]
    total: NDArray[np.int64]

    @classmethod
    def from_table(cls, counts: pd.DataFrame, readings: int) -> "SentenceCounts":
        """From the rows of a `counts` table, in any order."""
        order = np.lexsort((counts["reading"].to_numpy(np.int64), counts["position"].to_numpy(np.int64)))

        def grid(column: str) -> NDArray[np.int64]:
            values: NDArray[np.int64] = counts[column].to_numpy(np.int64)
            return values[order].reshape(-1, readings)

        return cls(grid("position")[:, 0].copy(), grid("correct"), grid("total"))


class _RelationTally:
    """One relation's gold arcs by their offset, and how many of them each reading found. A long arc skips a word."""

    def __init__(self, readings: int) -> None:
        self.offsets: Counter[int] = Counter()
        self.correct = np.zeros(readings, np.int64)
        self.long_correct = np.zeros(readings, np.int64)

    def add(self, offset: int, found: NDArray[np.bool_]) -> None:
        self.offsets[offset] += 1
        self.correct += found
        if abs(offset) > 1:
            self.long_correct += found

    @property
    def long_total(self) -> int:
        return self.offsets.total() - self.offsets[1] - self.offsets[-1]

    @property
    def usual_offset(self) -> int:
        """The most frequent. Of several, the shortest, and then the one to the left."""
        return max(self.offsets, key=lambda offset: (self.offsets[offset], -abs(offset), -offset))


class _ProtocolTally:
    """The counts of the readings that share one protocol, and so one gold tree. Readings are given by their index."""

    def __init__(self, readings: list[int], with_arc_lengths: list[int]) -> None:
        self.readings = readings
        self.correct_by_sentence: list[NDArray[np.int16]] = []
        self.total_by_sentence: list[int] = []
        self.by_relation: dict[str, _RelationTally] = defaultdict(lambda: _RelationTally(len(readings)))
        self.decoded_lengths: dict[int, Counter[int]] = {reading: Counter() for reading in with_arc_lengths}

    def add(self, gold: Gold, heads: NDArray[np.int16]) -> None:
        found = gold.found(heads[self.readings])
        self.correct_by_sentence.append(found.sum(1, dtype=np.int16))
        self.total_by_sentence.append(gold.total)
        for relation, offset, found_by_reading in zip(gold.relations, gold.offsets.tolist(), found.T, strict=True):
            self.by_relation[relation].add(offset, found_by_reading)
        for reading, lengths in self.decoded_lengths.items():
            kept_heads = heads[reading, gold.kept]
            spans = np.abs(np.searchsorted(gold.kept, kept_heads - 1) - np.arange(len(kept_heads)))
            lengths.update(spans[kept_heads > 0].tolist())

    def correct_grid(self) -> NDArray[np.int16]:
        """(sentences, readings)"""
        return np.array(self.correct_by_sentence, np.int16).reshape(-1, len(self.readings))

    def uuas(self) -> pd.DataFrame:
        grid, totals = self.correct_grid(), np.array(self.total_by_sentence)
        correct, total = grid.sum(0, dtype=np.int64), sum(self.total_by_sentence)
        has_edges = totals > 0
        sentence_scores = grid[has_edges] / totals[has_edges, None]
        long_correct = sum((relation.long_correct for relation in self.by_relation.values()), np.zeros_like(correct))
        long_total = sum(relation.long_total for relation in self.by_relation.values())
        return pd.DataFrame(
            {
                "reading": self.readings,
                "sentences": len(totals),
                "correct": correct,
                "total": total,
                "uuas": share(correct, total),
                "sentence_mean": share(sentence_scores.sum(0), has_edges.sum()),
                "long_correct": long_correct,
                "long_total": long_total,
                "long_uuas": share(long_correct, long_total),
            }
        )

    def relations(self) -> Iterator[pd.DataFrame]:
        for name, relation in sorted(self.by_relation.items()):
            total, at_usual_offset = relation.offsets.total(), relation.offsets[relation.usual_offset]
            yield pd.DataFrame(
                {
                    "reading": self.readings,
                    "relation": name,
                    "correct": relation.correct,
                    "total": total,
                    "recall": relation.correct / total,
                    "long_correct": relation.long_correct,
                    "long_total": relation.long_total,
                    "long_recall": share(relation.long_correct, relation.long_total),
                    "offset": relation.usual_offset,
                    "positional_correct": at_usual_offset,
                    "positional": at_usual_offset / total,
                }
            )

    def arc_lengths(self) -> pd.DataFrame:
        gold = Counter(abs(offset) for relation in self.by_relation.values() for offset in relation.offsets.elements())
        return pd.DataFrame(
            {"reading": reading, "length": length, "predicted": decoded[length], "gold": gold[length]}
            for reading, decoded in self.decoded_lengths.items()
            for length in sorted(decoded | gold)
        )

    def counts(self, positions: Sequence[int]) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "position": np.repeat(np.array(positions, np.int32), len(self.readings)),
                "reading": np.tile(np.array(self.readings, np.int32), len(positions)),
                "correct": self.correct_grid().ravel(),
                "total": np.repeat(np.array(self.total_by_sentence, np.int16), len(self.readings)),
            }
        )


class Tally:
    """Add sentences to it, then ask for its tables, whose rows have their reading's columns and their counts."""

    def __init__(self, readings: Sequence[Reading]) -> None:
        self.readings = list(readings)
        self.positions: list[int] = []
        self._by_protocol: dict[str, _ProtocolTally] = {}
        for protocol in dict.fromkeys(reading.decoding.protocol for reading in readings):
            indices = [index for index, reading in enumerate(readings) if reading.decoding.protocol == protocol]
            single = [index for index in indices if readings[index].channel == ONLY_CHANNEL]
            self._by_protocol[protocol] = _ProtocolTally(indices, with_arc_lengths=single)

    def add(self, sentence: Sentence, heads: NDArray[np.int16]) -> None:
        """`heads` is (readings, words)."""
        self.positions.append(sentence.position)
        for protocol, tally in self._by_protocol.items():
            tally.add(gold_tree(sentence, protocol), heads)

    def uuas(self) -> pd.DataFrame:
        """A row for each reading, in their order."""
        rows = pd.concat(tally.uuas() for tally in self._by_protocol.values())
        return self._with_readings([rows.sort_values("reading")])

    def relations(self) -> pd.DataFrame:
        return self._with_readings(rows for tally in self._by_protocol.values() for rows in tally.relations())

    def arc_lengths(self) -> pd.DataFrame:
        """Only for a scorer with one channel."""
        return self._with_readings(tally.arc_lengths() for tally in self._by_protocol.values())

    def counts(self) -> pd.DataFrame:
        """Each sentence's `correct` and `total`, by the index of the reading."""
        return pd.concat([tally.counts(self.positions) for tally in self._by_protocol.values()], ignore_index=True)

    def _with_readings(self, frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
        """Join the frames, and replace each reading's index by its columns."""
        filled = [frame for frame in frames if len(frame)]
        if not filled:
            return pd.DataFrame()
        readings = pd.DataFrame([reading.columns() for reading in self.readings])
        return pd.concat(filled, ignore_index=True).join(readings, on="reading").drop(columns="reading")
