"""How a matrix becomes a tree."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from treelens.core.channel import Channel

SYMMETRISATIONS = ("product", "sum", "triu", "tril", "max")
DEPENDENT_TO_HEAD, HEAD_TO_DEPENDENT = DIRECTIONS = ("dependent_to_head", "head_to_dependent")
GOLD_ROOT, PREDICTED_ROOT = "gold", "predicted"
ROOTS = ("best", "first", GOLD_ROOT, PREDICTED_ROOT)
GOLD_ROOT_NOTE = "Decoded from the gold root, which is supervision."


@dataclass(frozen=True)
class Decoding:
    """Absolute values are taken first. Then the matrix is made symmetric, or read in one direction, and decoded.

    Attributes:
        symmetrisation: For an undirected decoder. None stands for the method's usual one, which depends on whether
            the model turns out to read left to right.
        headline: Marks the one decoding under each protocol that reports show.
        direction: For a directed decoder. Under `dependent_to_head`, the cell [i, j] scores j as the head of i.
        root: For a directed decoder: whichever gives the `best` tree, the `first` word, or the `gold` root. It is
            `predicted` by a method whose rows are probabilities of a word's head, with a root's on the diagonal, or
            by one that labels each word.
    """

    decoder: str = "mst"
    symmetrisation: str | None = "sum"
    absolute: bool = False
    protocol: str = "hoover2021"
    headline: bool = True
    direction: str | None = None
    root: str | None = None

    @property
    def directed(self) -> bool:
        return self.direction is not None

    def settled(self, usual_symmetrisation: str | None, causal: bool) -> Self:
        """With a symmetrisation. A left-to-right model's is the sum, since a product of triangles leaves nothing."""
        if self.directed:
            return self
        return replace(self, symmetrisation=self.symmetrisation or ("sum" if causal else usual_symmetrisation))


@dataclass(frozen=True)
class Reading:
    """One channel under one decoding: what gives each sentence one tree."""

    channel: Channel
    decoding: Decoding

    @classmethod
    def from_columns(cls, row: Mapping[str, Any]) -> Self:
        """The first release stored neither a direction nor a root."""
        decoding = Decoding(
            row["decoder"],
            row["symmetrisation"],
            row["absolute"],
            row["protocol"],
            row["headline"],
            row.get("direction"),
            row.get("root"),
        )
        return cls(Channel(row["layer"], row["head"]), decoding)

    def columns(self) -> dict[str, Any]:
        return self.channel._asdict() | asdict(self.decoding)
