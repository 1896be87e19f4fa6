"""The config's `attention` section."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from treelens.config.fields import (
    CountOrAll,
    DecoderName,
    Languages,
    Models,
    ProtocolName,
    Section,
    Several,
    all_as_none,
)
from treelens.core.decoding import Decoding, every_decoding

Layers = Annotated[
    Annotated[Several[Annotated[int, Field(gt=0)]], AfterValidator(sorted)] | None, BeforeValidator(all_as_none)
]
"""Counted from 1. None stands for all of them."""


class AttentionKeys(Section):
    """The keys that reach the scorer, and so also the API and `--set`."""

    layers: Layers = None


class AttentionSection(AttentionKeys):
    models: Models
    languages: Languages = None
    sample: CountOrAll = None
    weights: Several[Literal["pretrained", "random"]] = ["pretrained"]
    prefix_alignment: bool = False
    protocols: Several[ProtocolName] = ["ravishankar2021"]
    decoders: Several[DecoderName] = ["mst"]

    def decodings(self) -> tuple[Decoding, ...]:
        return every_decoding(self.protocols, self.decoders)
