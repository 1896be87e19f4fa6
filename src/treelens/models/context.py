"""The neighbouring sentences that a model reads around the one that it scores. Imports no torch."""

from collections import deque
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import chain, islice, tee

from treelens.corpus.sentence import Sentence
from treelens.models.alignment import Aligned, Aligner

Words = Sequence[str]


def surroundings(size: int, before: Sequence[Words], after: Sequence[Words], target: int) -> tuple[Words, Words]:
    """(left, right) for a sentence of `size` words. `before` and `after` list its neighbours, nearest first."""
    left: list[str] = []
    right: list[str] = []
    for distance in range(max(len(before), len(after))):
        if size < target and distance < len(before):
            left[:0] = before[distance][:target]
            size += len(before[distance])
        if size < target and distance < len(after):
            right += after[distance][:target]
            size += len(after[distance])
    return left, right


def in_context(
    sentences: Iterable[Sentence], wanted: Container[int], aligner: Aligner, target: int
) -> Iterator[tuple[Sentence, Aligned]]:
    """The wanted sentences, each amid its true neighbours. Context gives way, farthest word first, to fit the model."""
    current, ahead = tee(sentences)
    before: deque[Words] = deque(maxlen=target)  # a sentence has at least one word, so this many are enough
    after = deque(sentence.words for sentence in islice(ahead, target))
    for sentence, coming in zip(current, chain(ahead, [None] * target), strict=False):
        after.extend([coming.words] if coming else [])
        after.popleft()
        if sentence.position in wanted:
            left, right = surroundings(len(sentence.words), before, after, target)
            while aligner.too_long(aligned := aligner.align(sentence.words, left, right)) and (left or right):
                left, right = (left[1:], right) if len(left) > len(right) else (left, right[:-1])
            yield sentence, aligned
        before.appendleft(sentence.words)
