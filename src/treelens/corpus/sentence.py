"""A sentence with its gold tree."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Sentence:
    """The words of one sentence: multiword-token ranges and empty nodes are only in `conllu`.

    `position` counts the treebank's sentences from 1, and is what identifies one: ids can repeat.
    `heads` holds word ids, which count from 1, with 0 for the root.
    """

    position: int
    sent_id: str
    words: Sequence[str]
    upos: Sequence[str]
    xpos: Sequence[str]
    heads: Sequence[int]
    relations: Sequence[str]
    conllu: str


def universal(relation: str) -> str:
    """Drop a relation's subtype: `nsubj:pass` is `nsubj`."""
    return relation.partition(":")[0]
