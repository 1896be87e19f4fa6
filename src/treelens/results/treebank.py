"""treebank.parquet: a checked, normalised treebank with a row for each sentence. Every later stage reads this."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Protocol, TypeVar

import pyarrow as pa

from treelens.corpus.marks import parallel_order
from treelens.corpus.reader import Invalid
from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError
from treelens.store import parquet

_STRINGS = pa.list_(pa.string())
SCHEMA = pa.schema(
    {
        "position": pa.int32(),
        "sent_id": pa.string(),
        "words": _STRINGS,
        "upos": _STRINGS,
        "xpos": _STRINGS,
        "heads": pa.list_(pa.int16()),
        "relations": _STRINGS,
        "conllu": pa.string(),
        "invalid": pa.string(),
    }
)


class _Positioned(Protocol):
    @property
    def position(self) -> int: ...


T = TypeVar("T", bound=_Positioned)


@dataclass(frozen=True)
class TreebankHeader:
    """`language` is its name in the study, and `name` the one that it has in Universal Dependencies, if any.

    A further `annotation` of a treebank is stored like one, with each sentence at the position of that with its words.
    """

    language: str
    name: str
    release: str | None = None
    licence: str | None = None
    note: str | None = None
    annotation: str | None = None


class TreebankFile(parquet.Reader):
    """`size` counts all sentences, those left out as invalid included."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "treebank")
        self.size: int = self.file.metadata.num_rows
        self.header = TreebankHeader(
            **{field.name: self.footer[field.name] for field in fields(TreebankHeader) if field.name in self.footer}
        )

    def sentences(self, positions: Container[int] | None = None) -> Iterator[Sentence]:
        for row in self.rows([field.name for field in fields(Sentence)]):
            if row["words"] and (positions is None or row["position"] in positions):
                yield Sentence(**row)

    def invalid(self) -> list[Invalid]:
        rows = self.rows(["position", "sent_id", "invalid"])
        return [Invalid(row["position"], row["sent_id"], row["invalid"]) for row in rows if row["invalid"]]

    @cached_property
    def longest(self) -> int:
        """The number of words in its longest sentence."""
        return max(len(row["heads"] or ()) for row in self.rows(["heads"]))

    @cached_property
    def parallel_order(self) -> list[int]:
        """Its positions, in the order in which their translations stand in other languages."""
        return parallel_order([row["conllu"] or "" for row in self.rows(["conllu"])])

    def pair(self, items: Iterable[T]) -> Iterator[tuple[Sentence, T]]:
        """Put each item, in order of position, beside its gold sentence."""
        sentences = self.sentences()
        for item in items:
            sentence = next((s for s in sentences if s.position >= item.position), None)
            if sentence is None or sentence.position != item.position:
                raise TreelensError(f"{self.path} has no sentence {item.position}: it is not the treebank scored")
            yield sentence, item
