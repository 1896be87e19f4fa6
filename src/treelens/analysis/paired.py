"""Any two systems, stored or in memory, by their counts in each sentence: a paired test, and where they differ."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treelens.analysis.system import StoredSystem, headline_indices, protocols_of
from treelens.core.readings import GOLD_ROOT, Channel, Reading
from treelens.core.system import SystemId
from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError
from treelens.evaluation.gold import gold_tree
from treelens.evaluation.statistics import cross_validated, interval, paired_p
from treelens.evaluation.tally import SentenceCounts, Tally
from treelens.plan.tables import COUNTS


@dataclass(frozen=True)
class Side:
    """One of the two systems. `name` is what errors call it, and `sentences` are those with a tree, by position."""

    name: str
    sentences: Mapping[int, Sentence]
    readings: Sequence[Reading]
    counts: SentenceCounts
    system: SystemId

    def candidates(self, protocol: str, named: Channel | None) -> list[int]:
        """The headline readings of the named channel, or else of the validated layer, or else of every channel."""
        if named is None and self.system.validated_layer is not None:
            named = Channel(self.system.validated_layer)
        return headline_indices(self.readings, protocol, named)


def stored_side(where: Path) -> Side:
    """`where` is a system's folder, or any file in it."""
    system = StoredSystem.named_by_user(where)
    sentences = system.treebank().sentences(system.decoded_positions)
    counts = SentenceCounts.from_table(system.table(COUNTS), len(system.readings))
    by_position = {sentence.position: sentence for sentence in sentences}
    return Side(str(where), by_position, system.readings, counts, system.id)


def tallied_side(tally: Tally, sentences: Iterable[Sentence], name: str, system: SystemId) -> Side:
    """`sentences` include those that were added to the tally, in any order."""
    times_added = Counter(tally.positions)
    for position, times in times_added.items():
        if times > 1:
            raise TreelensError(f"{name}: {times} sentences have position {position}, so they cannot be paired")
    by_position = {sentence.position: sentence for sentence in sentences if sentence.position in times_added}
    counts = SentenceCounts.from_table(tally.counts(), len(tally.readings))
    return Side(name, by_position, tally.readings, counts, system)


def _gold(sentence: Sentence) -> tuple[list[str], list[int], list[str]]:
    return list(sentence.words), list(sentence.heads), list(sentence.upos)


def _shared_positions(one: Side, other: Side) -> list[int]:
    positions = sorted(one.sentences.keys() & other.sentences.keys())
    same = all(_gold(one.sentences[position]) == _gold(other.sentences[position]) for position in positions)
    if not positions or not same:
        raise TreelensError(
            f"{one.name} and {other.name} were not scored on the same sentences, so no paired test applies"
        )
    return positions


def _first_shared_protocol(one: Side, other: Side) -> str:
    for protocol in protocols_of(one.readings):
        if protocol in protocols_of(other.readings):
            return protocol
    raise TreelensError(
        f"{one.name} and {other.name} share no protocol, and figures under two protocols cannot be compared"
    )


def _correct_and_total(
    side: Side, positions: list[int], readings: list[int]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """By sentence. Of several readings, each sentence counts under the one that is best on other sentences."""
    rows = np.isin(side.counts.positions, positions)
    return cross_validated(side.counts.correct[rows][:, readings]), side.counts.total[rows, readings[0]]


def compare(
    one: Side, other: Side, head: Channel | None, other_head: Channel | None, protocol: str | None, seed: int
) -> dict[str, Any]:
    """Test the two on the sentences that both decoded. `head` and `other_head` may each be a head or a layer."""
    usual_protocol = _first_shared_protocol(one, other)
    protocol = protocol or usual_protocol
    positions = _shared_positions(one, other)
    readings = one.candidates(protocol, head)
    other_readings = other.candidates(protocol, other_head)
    correct, total = _correct_and_total(one, positions, readings)
    other_correct, _ = _correct_and_total(other, positions, other_readings)
    edges = int(total.sum())
    if not edges:
        raise TreelensError(f"the sentences that {one.name} and {other.name} share have no edges")
    difference = correct - other_correct
    low, high = interval(difference, total, seed)
    return {
        "protocol": protocol,
        "sentences": len(positions),
        "total": edges,
        "cross_validated": len(readings) > 1 or len(other_readings) > 1,
        "gold_root": GOLD_ROOT
        in (one.readings[readings[0]].decoding.root, other.readings[other_readings[0]].decoding.root),
        "unknown_share": max(side.system.unknown_share or 0 for side in (one, other)),
        "uuas": int(correct.sum()) / edges,
        "other_uuas": int(other_correct.sum()) / edges,
        "difference": int(difference.sum()) / edges,
        "low": low,
        "high": high,
        "p": paired_p(difference, seed),
    }


@dataclass(frozen=True)
class BySentence:
    """Each sentence's counts under one channel of each of one or two systems.

    Attributes:
        channels: For each system, the one that was named, or else its best on these sentences.
        correct: (sentences, systems).
    """

    protocol: str
    channels: list[Channel]
    sentences: list[Sentence]
    correct: NDArray[np.int64]
    edges: NDArray[np.int64]

    def worst(self, count: int) -> list[int]:
        """The places of the sentences with the most missed edges, or in which the two systems' counts differ most."""
        first, *other = self.correct.T
        size = np.abs(first - other[0]) if other else self.edges - first
        return [int(place) for place in np.argsort(-size, kind="stable")[:count] if size[place]]


def by_sentence(sides: Sequence[Side], heads: Sequence[Channel | None], protocol: str | None) -> BySentence:
    """On the sentences that they all decoded."""
    usual_protocol = _first_shared_protocol(sides[0], sides[-1])
    protocol, positions = protocol or usual_protocol, _shared_positions(sides[0], sides[-1])
    channels, correct = [], []
    for side, head in zip(sides, heads, strict=True):
        readings = side.candidates(protocol, head)
        counts = side.counts.correct[np.isin(side.counts.positions, positions)][:, readings]
        best = int(counts.sum(0).argmax())
        channels.append(side.readings[readings[best]].channel)
        correct.append(counts[:, best])
    sentences = [sides[0].sentences[position] for position in positions]
    edges = np.array([len(gold_tree(sentence, protocol).heads) for sentence in sentences])
    return BySentence(protocol, channels, sentences, np.stack(correct, 1), edges)
