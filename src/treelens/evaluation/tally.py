"""Counts, for every reading at once, the gold edges that decoded trees contain."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treelens.corpus.sentence import Sentence
from treelens.evaluation.protocols import Gold, gold_tree


def share(part: Any, whole: Any) -> Any:
    """`part / whole`, and NaN where there is nothing to count."""
    whole = np.asarray(whole, float)
    return np.asarray(part, float) / np.where(whole > 0, whole, np.nan)


class _ProtocolTally:
    """The counts of the readings that share one protocol, and so one gold tree."""

    def __init__(self, readings: list[int], lengths_of: list[int]) -> None:
        self.readings = readings
        self.correct: list[NDArray[np.int16]] = []
        self.totals: list[int] = []
        # By relation: [all arcs, those longer than one] for each reading.
        self.found: dict[str, NDArray[np.int64]] = defaultdict(lambda: np.zeros((2, len(readings)), np.int64))
        self.offsets: dict[str, Counter[int]] = defaultdict(Counter)
        self.lengths: dict[int, Counter[int]] = {reading: Counter() for reading in lengths_of}

    def add(self, gold: Gold, heads: NDArray[np.int16]) -> None:
        found = gold.found(heads[self.readings])
        self.correct.append(found.sum(1, dtype=np.int16))
        self.totals.append(gold.total)
        for relation, offset, hits in zip(gold.relations, gold.offsets.tolist(), found.T, strict=True):
            self.found[relation][: 1 + (abs(offset) > 1)] += hits
            self.offsets[relation][offset] += 1
        for reading, lengths in self.lengths.items():
            own = heads[reading, gold.kept]
            spans = np.abs(np.searchsorted(gold.kept, own - 1) - np.arange(len(own)))
            lengths.update(spans[own > 0].tolist())

    def counts(self) -> NDArray[np.int16]:
        return np.array(self.correct, np.int16).reshape(-1, len(self.readings))

    def uuas(self) -> pd.DataFrame:
        counts, totals = self.counts(), np.array(self.totals)
        correct, has_edges = counts.sum(0, dtype=np.int64), totals > 0
        mean = share((counts[has_edges] / totals[has_edges, None]).sum(0), has_edges.sum())
        columns = {"sentences": len(totals), "correct": correct, "total": sum(self.totals), "sentence_mean": mean}
        long_correct = sum((found[1] for found in self.found.values()), np.zeros_like(correct))
        long_total = sum(n for offsets in self.offsets.values() for offset, n in offsets.items() if abs(offset) > 1)
        columns |= {
            "long_correct": long_correct,
            "long_total": long_total,
            "long_uuas": share(long_correct, long_total),
        }
        return pd.DataFrame({"reading": self.readings, **columns, "uuas": share(correct, sum(self.totals))})

    def relations(self) -> list[pd.DataFrame]:
        frames = []
        for relation, offsets in sorted(self.offsets.items()):
            (correct, long_correct), total = self.found[relation], offsets.total()
            long_total = total - offsets[1] - offsets[-1]
            usual = max(offsets, key=lambda offset: (offsets[offset], -abs(offset), -offset))
            columns = {
                **{"reading": self.readings, "relation": relation},
                **{"correct": correct, "total": total, "recall": correct / total},
                **{"long_correct": long_correct, "long_total": long_total},
                **{"long_recall": share(long_correct, long_total), "offset": usual},
                **{"positional_correct": offsets[usual], "positional": offsets[usual] / total},
            }
            frames.append(pd.DataFrame(columns))
        return frames

    def arc_lengths(self) -> list[dict[str, int]]:
        gold = Counter(abs(offset) for offsets in self.offsets.values() for offset in offsets.elements())
        return [
            {"reading": reading, "length": length, "predicted": predicted[length], "gold": gold[length]}
            for reading, predicted in self.lengths.items()
            for length in sorted(predicted | gold)
        ]


class Tally:
    """Feed it sentences, then ask for its tables. A reading needs only a `protocol`; its other keys become columns."""

    def __init__(self, readings: Sequence[Mapping[str, Any]]) -> None:
        self._readings = pd.DataFrame(readings)
        self._positions: list[int] = []
        self._protocols = {}
        for protocol in dict.fromkeys(reading["protocol"] for reading in readings):
            own = [index for index, reading in enumerate(readings) if reading["protocol"] == protocol]
            self._protocols[protocol] = _ProtocolTally(own, [i for i in own if readings[i].get("layer") is None])

    def add(self, sentence: Sentence, heads: NDArray[np.int16]) -> None:
        """`heads` is (readings, words)."""
        self._positions.append(sentence.position)
        for protocol, tally in self._protocols.items():
            tally.add(gold_tree(sentence, protocol), heads)

    def _described(self, frames: list[pd.DataFrame]) -> pd.DataFrame:
        frames = [frame for frame in frames if len(frame)]
        return pd.concat(frames, ignore_index=True).join(self._readings, on="reading") if frames else pd.DataFrame()

    def uuas(self) -> pd.DataFrame:
        return self._described([tally.uuas() for tally in self._protocols.values()])

    def relations(self) -> pd.DataFrame:
        return self._described([frame for tally in self._protocols.values() for frame in tally.relations()])

    def arc_lengths(self) -> pd.DataFrame:
        return self._described([pd.DataFrame(tally.arc_lengths()) for tally in self._protocols.values()])

    def counts(self) -> pd.DataFrame:
        """Each sentence's `correct` and `total`, by the index of the reading."""
        frames = [
            {
                "position": np.repeat(np.array(self._positions, np.int32), len(tally.readings)),
                "reading": np.tile(np.array(tally.readings, np.int32), len(self._positions)),
                "correct": tally.counts().ravel(),
                "total": np.repeat(np.array(tally.totals, np.int16), len(tally.readings)),
            }
            for tally in self._protocols.values()
        ]
        return pd.concat(map(pd.DataFrame, frames), ignore_index=True)
