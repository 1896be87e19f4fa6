"""treebank.parquet: a checked, normalised treebank with a row for each sentence. Every later stage reads this."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, TypeVar

import pyarrow as pa

from treelens.core.system import Selection
from treelens.corpus.marks import parallel_order
from treelens.corpus.reader import Invalid
from treelens.corpus.sampling import held_out_positions, sample_positions
from treelens.corpus.sentence import NoTree, Sentence
from treelens.errors import TreelensError, suggestion
from treelens.store import parquet
from treelens.store.files import digest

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


_TREE = ("heads", "relations")


def sentence_row(sentence: Sentence) -> dict[str, Any]:
    """A sentence without a gold tree has null for it."""
    names = [field.name for field in fields(Sentence) if sentence.has_tree or field.name not in _TREE]
    return {name: getattr(sentence, name) for name in names}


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


def _sentence_in(batch: pa.RecordBatch, index: int) -> Sentence | None:
    """None for one that was left out as invalid."""
    (row,) = batch.slice(index, 1).to_pylist()
    if row["heads"] is None:
        row |= dict.fromkeys(_TREE, NoTree(row["sent_id"]))
    return Sentence(**row) if row["words"] else None


class TreebankFile(parquet.Reader):
    """`size` counts all sentences, those left out as invalid included."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "treebank")
        self.size: int = self.file.metadata.num_rows
        self.header = TreebankHeader(
            **{field.name: self.footer[field.name] for field in fields(TreebankHeader) if field.name in self.footer}
        )

    def _places(self) -> Iterator[tuple[int, pa.RecordBatch, int]]:
        """Each row's position, and where it is. Making Python's objects is the cost of reading, so that can wait."""
        for group in self.groups([field.name for field in fields(Sentence)]):
            for batch in group.to_batches():
                for index, position in enumerate(batch["position"].to_pylist()):
                    yield position, batch, index

    def sentences(self, positions: Container[int] | None = None) -> Iterator[Sentence]:
        for position, batch, index in self._places():
            if (positions is None or position in positions) and (sentence := _sentence_in(batch, index)):
                yield sentence

    @cached_property
    def has_trees(self) -> bool:
        """Either all of its sentences have gold trees, or none has."""
        return any(row["heads"] for row in self.rows(["heads"]))

    def invalid(self) -> list[Invalid]:
        rows = self.rows(["position", "sent_id", "invalid"])
        return [Invalid(row["position"], row["sent_id"], row["invalid"]) for row in rows if row["invalid"]]

    @cached_property
    def lengths(self) -> list[int]:
        """Each sentence's number of words, which is 0 for an invalid one."""
        words = (group["words"].combine_chunks() for group in self.groups(["words"]))
        return [length or 0 for lists in words for length in lists.value_lengths().to_pylist()]

    @cached_property
    def parallel_order(self) -> list[int]:
        """Its positions, in the order in which their translations stand in other languages."""
        return parallel_order([row["conllu"] or "" for row in self.rows(["conllu"])])

    def pair(self, items: Iterable[T]) -> Iterator[tuple[Sentence, T]]:
        """Put each item, in order of position, beside its gold sentence."""
        places = self._places()
        for item in items:
            found = (_sentence_in(batch, index) for position, batch, index in places if position == item.position)
            if (sentence := next(found, None)) is None:
                raise TreelensError(f"{self.path} has no sentence {item.position}: it is not the treebank scored")
            yield sentence, item


def sentence_set(positions: Iterable[int]) -> str:
    """A name that two subsets of one treebank share only if they have the very same sentences."""
    return f"set-{digest(sorted(positions))[:10]}"


@dataclass(frozen=True)
class Subset:
    """Some of a treebank's sentences.

    Attributes:
        name: The tables' `subset`, which says what came of the `selection` in this treebank.
        selection: The name of the `Selection` that asked for them.
        skipped: How many more were asked for, and are left out.
    """

    name: str
    selection: str
    positions: frozenset[int]
    skipped: int = 0

    def within(self, positions: Iterable[int]) -> "Subset":
        """Only those at these positions. The others count as skipped."""
        kept = self.positions.intersection(positions)
        return replace(self, positions=kept, skipped=self.skipped + len(self.positions) - len(kept))


def _listed(treebank: TreebankFile, wanted: tuple[str, ...]) -> set[int]:
    ids = {row["position"]: row["sent_id"] for row in treebank.rows(["position", "sent_id"])}
    for sent_id in wanted:
        if sent_id not in ids.values():
            raise TreelensError(f"the treebank has no sentence with id '{sent_id}'{suggestion(sent_id, ids.values())}")
    return {position for position, sent_id in ids.items() if sent_id in wanted}


def _held_out_part(treebank: TreebankFile, name: str, sample: set[int], seed: int) -> tuple[str, set[int]]:
    held_out = held_out_positions(treebank.parallel_order, seed)
    if held_out <= sample:
        return "held_out", held_out
    if sample <= held_out:
        return name, sample
    return f"{name}-held_out", sample & held_out  # only in a treebank whose order is not that of its translations


def select(treebank: TreebankFile, selection: Selection) -> Subset:
    if selection.sent_ids is not None:
        return Subset(selection.name, selection.name, frozenset(_listed(treebank, selection.sent_ids)))
    positions = sample_positions(treebank.size, selection.seed, selection.sample)
    name = "all" if len(positions) == treebank.size else f"sample-{len(positions)}"
    if selection.held_out:
        name, positions = _held_out_part(treebank, name, positions, selection.seed)
    if selection.after:
        name = f"{name}-after-{selection.after}".removeprefix("all-")
        positions = {position for position in positions if position > selection.after}
        if not positions:
            raise TreelensError(f"{treebank.header.name} has no sentence to score after position {selection.after}")
    return Subset(name, selection.name, frozenset(positions))
