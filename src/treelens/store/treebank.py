"""treebank.parquet: a checked, normalised treebank with a row for each sentence. Every later stage reads this."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

import pyarrow as pa

from treelens.core.system import Selection
from treelens.corpus.marks import parallel_order
from treelens.corpus.reader import Invalid
from treelens.corpus.sampling import held_out_positions, sample_positions
from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError, suggestion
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


class Subset(NamedTuple):
    """`name` is what the tables' `subset` column calls these positions."""

    name: str
    positions: set[int]


def _listed(treebank: TreebankFile, wanted: tuple[str, ...]) -> Subset:
    ids = {row["position"]: row["sent_id"] for row in treebank.rows(["position", "sent_id"])}
    for sent_id in wanted:
        if sent_id not in ids.values():
            raise TreelensError(f"the treebank has no sentence with id '{sent_id}'{suggestion(sent_id, ids.values())}")
    return Subset("listed", {position for position, sent_id in ids.items() if sent_id in wanted})


def _held_out_part(treebank: TreebankFile, sample: Subset, seed: int) -> Subset:
    held_out = held_out_positions(treebank.parallel_order, seed)
    if held_out <= sample.positions:
        return Subset("held_out", held_out)
    if sample.positions <= held_out:
        return sample
    # Only in a treebank whose order is not that of its translations.
    if not sample.positions & held_out:
        raise TreelensError(f"no sentence of the sample of {treebank.header.name} is held out; take a larger sample")
    return Subset(f"{sample.name}-held_out", sample.positions & held_out)


def select(treebank: TreebankFile, selection: Selection) -> Subset:
    if selection.sent_ids is not None:
        return _listed(treebank, selection.sent_ids)
    positions = sample_positions(treebank.size, selection.seed, selection.sample)
    subset = Subset("all" if len(positions) == treebank.size else f"sample-{len(positions)}", positions)
    if selection.held_out:
        subset = _held_out_part(treebank, subset, selection.seed)
    if not selection.after:
        return subset
    later = {position for position in subset.positions if position > selection.after}
    if not later:
        raise TreelensError(f"{treebank.header.name} has no sentence to score after position {selection.after}")
    return Subset(f"{subset.name}-after-{selection.after}".removeprefix("all-"), later)
