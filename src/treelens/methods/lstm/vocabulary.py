"""The word list of a word-level model."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Self

from treelens.errors import TreelensError

UNKNOWN, MASK, BOUNDARY = range(3)
"""Ids that no word has, so a word spelled like one of these symbols is plain text."""
_SYMBOLS = 3


class Vocabulary:
    """Its length counts the symbols as well as the `words`."""

    def __init__(self, words: Sequence[str], lowercase: bool) -> None:
        self.words = list(words)
        self.lowercase = lowercase
        self._ids = {word: index for index, word in enumerate(words, _SYMBOLS)}

    @classmethod
    def most_frequent(cls, sentences: Iterable[Sequence[str]], min_count: int, limit: int, lowercase: bool) -> Self:
        """At most `limit` words, of those seen `min_count` times."""
        counts = Counter(word.lower() if lowercase else word for words in sentences for word in words)
        kept = [word for word, count in counts.most_common(limit) if count >= min_count]
        if not kept:
            raise TreelensError(f"no word occurs {min_count} times in the training data; lower `min_count`")
        return cls(kept, lowercase)

    def __len__(self) -> int:
        return len(self.words) + _SYMBOLS

    def encode(self, words: Iterable[str]) -> list[int]:
        return [self._ids.get(word.lower() if self.lowercase else word, UNKNOWN) for word in words]
