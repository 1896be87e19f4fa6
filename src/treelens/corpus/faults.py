"""The faults that keep a sentence's words from forming trees."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from treelens.corpus.rows import Row

_NUMBER = re.compile(r"[0-9]{1,9}")


@dataclass(frozen=True)
class Fault:
    line_number: int
    cause: str


def _id_faults(words: Mapping[int, Row]) -> list[Fault]:
    for expected, (line_number, word) in enumerate(words.items(), 1):
        if int(word.id) != expected:
            hint = "; a blank line may be missing before it" if word.id == "1" else ""
            return [Fault(line_number, f"gap in the word ids: expected {expected}, found {word.id}{hint}")]
    return []


def _head_faults(words: Mapping[int, Row]) -> list[Fault]:
    unannotated = [line_number for line_number, word in words.items() if word.head == "_"]
    if unannotated:
        return [Fault(unannotated[0], f"the head is unannotated ('_') for {len(unannotated)} of {len(words)} words")]
    return [
        Fault(line_number, f"head '{word.head}' is out of range 0 to {len(words)}")
        for line_number, word in words.items()
        if not _NUMBER.fullmatch(word.head) or int(word.head) > len(words)
    ]


def _cycle_faults(words: Mapping[int, Row]) -> list[Fault]:
    line_numbers = list(words)
    head_of = {int(word.id): int(word.head) for word in words.values()}
    faults = []
    if 0 not in head_of.values():
        faults.append(Fault(line_numbers[0], "no root: no word has head 0"))
    # Climb from each word until a word that was seen before. If it was seen on this same climb, that is a cycle.
    climb_that_saw = {0: 0}
    for start in head_of:
        word = start
        while word not in climb_that_saw:
            climb_that_saw[word] = start
            word = head_of[word]
        if climb_that_saw[word] == start:
            faults.append(Fault(line_numbers[word - 1], f"cycle: word {word} is its own ancestor"))
    return faults


def tree_faults(words: Mapping[int, Row]) -> list[Fault]:
    """`words` maps line numbers to a sentence's words. Each check relies on those before it having passed."""
    return _id_faults(words) or _head_faults(words) or _cycle_faults(words)
