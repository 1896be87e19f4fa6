"""How a matrix becomes a tree."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import Any, Self

from treelens.core.channel import Channel

SYMMETRISATIONS = ("product", "sum", "triu", "tril", "max")


@dataclass(frozen=True)
class Decoding:
    """Absolute values are taken first, then the matrix is made symmetric, then the decoder runs.

    A `symmetrisation` of None stands for the method's usual one, which depends on whether the model turns out to read
    left to right. `headline` marks the one decoding under each protocol that reports show.
    """

    decoder: str = "mst"
    symmetrisation: str | None = "sum"
    absolute: bool = False
    protocol: str = "hoover2021"
    headline: bool = True

    def settled(self, usual_symmetrisation: str | None, causal: bool) -> Self:
        """With a symmetrisation. A left-to-right model's is the sum, since a product of triangles leaves nothing."""
        return replace(self, symmetrisation=self.symmetrisation or ("sum" if causal else usual_symmetrisation))


@dataclass(frozen=True)
class Reading:
    """One channel under one decoding: what gives each sentence one tree."""

    channel: Channel
    decoding: Decoding

    @classmethod
    def from_columns(cls, row: Mapping[str, Any]) -> Self:
        decoding = Decoding(row["decoder"], row["symmetrisation"], row["absolute"], row["protocol"], row["headline"])
        return cls(Channel(row["layer"], row["head"]), decoding)

    def columns(self) -> dict[str, Any]:
        return self.channel._asdict() | asdict(self.decoding)


def every_decoding(
    protocols: Sequence[str],
    decoders: Sequence[str],
    symmetrisations: Sequence[str | None] = (None,),
    absolute: Sequence[bool] = (False,),
) -> tuple[Decoding, ...]:
    """Every combination. Under each protocol, the first of each list makes the headline."""
    combinations = list(product(decoders, symmetrisations, absolute))
    return tuple(
        Decoding(*combination, protocol=protocol, headline=combination == combinations[0])
        for protocol in protocols
        for combination in combinations
    )
