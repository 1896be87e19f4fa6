"""The config's `attention` section."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from treelens.config.fields import (
    CountOrAll,
    Languages,
    Models,
    ProtocolName,
    Section,
    Several,
    Symmetrisation,
    all_as_none,
)
from treelens.config.sections import DecodingKeys, InputKeys
from treelens.core.decoding import Decoding

Layers = Annotated[
    Annotated[Several[Annotated[int, Field(gt=0)]], AfterValidator(sorted)] | None, BeforeValidator(all_as_none)
]
"""Counted from 1. None stands for all of them."""


class AttentionKeys(Section):
    """The keys that reach the scorer, and so also the API and `--set`."""

    layers: Layers = None


class AttentionDecodings(DecodingKeys):
    """How any kind of attention is decoded."""

    protocols: Several[ProtocolName] = ["ravishankar2021"]
    symmetrisations: Several[Symmetrisation] = ["product"]

    def decodings(self) -> tuple[Decoding, ...]:
        """The product is the usual symmetrisation, which for a left-to-right model becomes the sum."""
        return self.combined([None if name == "product" else name for name in self.symmetrisations])


class HeadsSection(AttentionDecodings, AttentionKeys, InputKeys):
    """What every method has that runs a model and keeps each of its heads."""

    models: Models
    languages: Languages = None
    sample: CountOrAll = None
    weights: Several[Literal["pretrained", "random"]] = ["pretrained"]


class AttentionSection(HeadsSection):
    prefix_alignment: bool = False
    published_fit: bool = False

    @model_validator(mode="after")
    def _fit_has_its_protocol(self) -> Self:
        if self.published_fit and "ravishankar2021" not in self.protocols:
            raise ValueError("`published_fit` needs ravishankar2021 among the `protocols`")
        return self
