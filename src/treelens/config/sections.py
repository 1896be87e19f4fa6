"""Groups of keys that several methods' sections share."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import NonNegativeInt, PositiveInt, model_validator

from treelens.config.fields import (
    CountOrAll,
    DecoderName,
    Languages,
    Listed,
    ProtocolName,
    Root,
    Section,
    Several,
    Symmetrisation,
    Text,
    Values,
)
from treelens.core.decoding import Decoding
from treelens.decoding.combinations import every_decoding
from treelens.decoding.decoders import DECODERS


class DecodingKeys(Section):
    """How to decode a system. Every combination is decoded, and the first of each list makes the headline."""

    protocols: Several[ProtocolName] = ["hoover2021"]
    decoders: Several[DecoderName] = ["mst"]
    directions: Several[Literal["dependent_to_head", "head_to_dependent"]] = ["dependent_to_head"]
    roots: Several[Root] = ["best"]

    @model_validator(mode="after")
    def _each_key_suits_a_decoder(self) -> Self:
        kinds = {DECODERS[name].directed for name in self.decoders}
        for key, directed in (("directions", True), ("roots", True), ("symmetrisations", False)):
            field = type(self).model_fields.get(key)
            if field and getattr(self, key) != field.default and directed not in kinds:
                suitable = " or ".join(decoder.name for decoder in DECODERS if decoder.directed == directed)
                raise ValueError(f"`{key}` would do nothing, since `decoders` has none such as {suitable}")
        return self

    def combined(
        self, symmetrisations: Sequence[str | None] = (None,), absolute: Sequence[bool] = (False,)
    ) -> tuple[Decoding, ...]:
        return every_decoding(self.protocols, self.decoders, symmetrisations, absolute, self.directions, self.roots)


class Decodings(DecodingKeys):
    """For scores of any sign."""

    symmetrisations: Several[Symmetrisation] = ["sum"]
    values: Several[Values] = ["signed"]

    def decodings(self) -> tuple[Decoding, ...]:
        return self.combined(self.symmetrisations, [value == "absolute" for value in self.values])


class PmiSection(DecodingKeys):
    """What every estimate of pointwise mutual information has."""

    languages: Languages = None
    sample: CountOrAll = None
    decoders: Several[DecoderName] = ["projective", "mst"]
    symmetrisations: Several[Literal["sum", "triu", "tril", "max"]] = ["sum"]
    values: Several[Values] = ["absolute", "signed"]

    def decodings(self) -> tuple[Decoding, ...]:
        """The choices of Hoover et al. (2021) make the headline whenever they are among those listed."""
        decoders = sorted(self.decoders, key=lambda decoder: decoder != "projective")
        symmetrisations = sorted(self.symmetrisations, key=lambda name: name != "sum")
        absolute = sorted((value == "absolute" for value in self.values), reverse=True)
        return every_decoding(self.protocols, decoders, symmetrisations, absolute, self.directions, self.roots)


class TrainingSection(Section):
    """What every small trained model has."""

    seed: NonNegativeInt = 0
    checkpoint_seconds: NonNegativeInt = 300


class EarlyStoppingSection(TrainingSection):
    """For one that stops once it no longer improves on its validation treebanks."""

    train: Listed[Text] = []
    validation: Several[Text]
    patience: PositiveInt = 3
    batch_size: PositiveInt = 32

    @model_validator(mode="after")
    def _validation_is_held_out(self) -> Self:
        if both := set(self.train) & set(self.validation):
            raise ValueError(f"'{min(both)}' is under both `train` and `validation`")
        return self


class WordModelSection(PmiSection, TrainingSection):
    """For a model of whole words, which learns from treebanks or plain text."""

    train: Listed[Text] = []
    text: Listed[Text] = []
    lowercase: bool = True
    min_count: PositiveInt = 2
    embedding_size: PositiveInt = 200
    epochs: PositiveInt = 15
