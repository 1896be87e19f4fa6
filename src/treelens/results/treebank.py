"""treebank.parquet: a checked, normalised treebank with a row for each sentence. Every later stage reads this."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import fields
from pathlib import Path
from typing import Protocol, TypeVar

import pyarrow as pa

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


class TreebankFile(parquet.Reader):
    """`size` counts all sentences, those left out as invalid included."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "treebank")
        self.size: int = self.file.metadata.num_rows

    def sentences(self, positions: Container[int] | None = None) -> Iterator[Sentence]:
        for row in self.rows([field.name for field in fields(Sentence)]):
            if row["words"] and (positions is None or row["position"] in positions):
                yield Sentence(**row)

    def invalid(self) -> list[dict[str, str | int]]:
        return [row for row in self.rows(["position", "sent_id", "invalid"]) if row["invalid"]]

    def pair(self, items: Iterable[T]) -> Iterator[tuple[Sentence, T]]:
        """Put each item, in order of position, beside its gold sentence."""
        sentences = self.sentences()
        for item in items:
            sentence = next((s for s in sentences if s.position >= item.position), None)
            if sentence is None or sentence.position != item.position:
                raise TreelensError(f"{self.path} has no sentence {item.position}: it is not the treebank scored")
            yield sentence, item
