"""What is drawn, whatever the format."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Arc:
    """Its ends count words from 0. Only a gold arc has a direction, from `head` to `dependent`."""

    dependent: int
    head: int
    verdict: Literal["right", "wrong", "unjudged"] = "unjudged"
    label: str = ""

    @property
    def span(self) -> tuple[int, int]:
        return min(self.dependent, self.head), max(self.dependent, self.head)


@dataclass(frozen=True)
class Diagram:
    """`gold` goes above the words, and `decoded` below."""

    words: Sequence[str]
    decoded: Sequence[Arc]
    gold: Sequence[Arc] = field(default=())

    @property
    def right_to_left(self) -> bool:
        kinds = [unicodedata.bidirectional(character) for word in self.words for character in word]
        return kinds.count("R") + kinds.count("AL") > kinds.count("L")


def arcs_of(heads: Sequence[int]) -> list[Arc]:
    return [Arc(word, head - 1) for word, head in enumerate(heads) if head > 0]


def levels(arcs: Sequence[Arc]) -> list[int]:
    """Each arc's height, from 1: above every shorter arc that it overlaps."""
    found, gaps = [0] * len(arcs), [0] * max((arc.span[1] for arc in arcs), default=0)
    for index in sorted(range(len(arcs)), key=lambda index: abs(arcs[index].head - arcs[index].dependent)):
        left, right = arcs[index].span
        found[index] = 1 + max(gaps[left:right])
        gaps[left:right] = [found[index]] * (right - left)
    return found


def printable(text: str) -> str:
    """With a stand-in for each character that would steer a terminal or break XML."""
    steering = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069\ufffe\uffff"
    return "".join("\ufffd" if unicodedata.category(c) in ("Cc", "Cs") or c in steering else c for c in text)
