"""What is drawn, whatever the format."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Arc:
    """Its ends count words from 0. If it is `directed`, an arrow points to `dependent`."""

    dependent: int
    head: int
    verdict: Literal["right", "wrong", "unjudged"] = "unjudged"
    label: str = ""
    directed: bool = False

    @property
    def span(self) -> tuple[int, int]:
        return min(self.dependent, self.head), max(self.dependent, self.head)

    @property
    def length(self) -> int:
        return abs(self.head - self.dependent)


@dataclass(frozen=True)
class Diagram:
    """`gold` goes above the words, and `decoded` below. A `caption` goes under both."""

    words: Sequence[str]
    decoded: Sequence[Arc]
    gold: Sequence[Arc] = ()
    caption: str = ""

    @property
    def right_to_left(self) -> bool:
        return is_right_to_left(self.words)


def is_right_to_left(words: Sequence[str]) -> bool:
    """Whether most of their letters are."""
    directions = [unicodedata.bidirectional(character) for word in words for character in word]
    return directions.count("R") + directions.count("AL") > directions.count("L")


def arcs_of(heads: Sequence[int], directed: bool = False) -> list[Arc]:
    return [Arc(word, head - 1, directed=directed) for word, head in enumerate(heads) if head > 0]


def levels(arcs: Sequence[Arc]) -> list[int]:
    """Each arc's height, from 1: above every shorter arc that it overlaps."""
    heights = [0] * len(arcs)
    highest_over_gap = [0] * max((arc.span[1] for arc in arcs), default=0)
    for index in sorted(range(len(arcs)), key=lambda index: arcs[index].length):
        left, right = arcs[index].span
        heights[index] = 1 + max(highest_over_gap[left:right])
        highest_over_gap[left:right] = [heights[index]] * (right - left)
    return heights


def printable(text: str) -> str:
    """With a stand-in for each character that would steer a terminal or break XML."""
    steering = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069\ufffe\uffff"
    return "".join("\ufffd" if unicodedata.category(c) in ("Cc", "Cs") or c in steering else c for c in text)
