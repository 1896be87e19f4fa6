"""Which protocols there are."""

from collections.abc import Callable
from dataclasses import dataclass

from treelens.core.registry import Registry


@dataclass(frozen=True)
class Protocol:
    """Which words are decoded and scored, and what the count of correct edges is divided by.

    Attributes:
        keeps: Whether a word with this UPOS tag takes part. The model sees every word regardless.
        divides_by_words: Divide by the words, the root included, and not by the gold edges.
        version: Raise it when it keeps other words or counts otherwise.
        description: What the report says of it, after its name.
    """

    name: str
    keeps: Callable[[str], bool]
    divides_by_words: bool = False
    version: int = 1
    description: str = ""


PROTOCOLS: Registry[Protocol] = Registry("protocol")
PROTOCOLS.add(
    Protocol(
        "ravishankar2021",
        keeps=lambda tag: True,
        divides_by_words=True,
        description="counts punctuation, and divides the correct edges by the number of words",
    )
)
PROTOCOLS.add(
    Protocol(
        "hoover2021",
        keeps=lambda tag: tag != "PUNCT",
        description="removes punctuation before decoding, and divides the correct edges by the number of gold edges",
    )
)
