"""Groups of keys that several methods' sections share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, NonNegativeInt, PositiveInt, model_validator

from treelens.config.fields import (
    CountOrAll,
    DecoderName,
    Languages,
    Listed,
    Models,
    ProtocolName,
    Root,
    Section,
    Several,
    Symmetrisation,
    Text,
    Values,
)
from treelens.core.decoding import Decoding
from treelens.core.input_format import NO_TOKEN, InputFormat
from treelens.decoding.combinations import every_decoding
from treelens.decoding.decoders import DECODERS, DIRECTED_COUNTERPARTS

_Spacing = Literal["text", "words"]


class InputKeys(Section):
    """What a section's models are fed, as `InputFormat` describes."""

    spacing: _Spacing = "text"
    start_token: Annotated[Text, BeforeValidator(lambda token: NO_TOKEN if token is None else token)] = "auto"
    chat_template: bool = False

    def input_format(self) -> InputFormat:
        return InputFormat(self.spacing, self.start_token, self.chat_template)


class InheritedInputKeys(Section):
    """The same, for a section that builds on another's results. A key that is left out is as it is there."""

    spacing: _Spacing | None = None
    start_token: Text | None = None
    chat_template: bool | None = None

    def input_format(self, inherited: InputFormat) -> InputFormat:
        return replace(inherited, **self.model_dump(include=set(InheritedInputKeys.model_fields), exclude_none=True))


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


class SupervisedSection(TrainingSection, DecodingKeys):
    """For a read-out of a frozen model that learns from the gold trees of a selection set, and for its controls."""

    models: Models
    languages: Languages = None
    selection_languages: Listed[Text] = []
    selection_positions: PositiveInt = 500
    gold_trees: CountOrAll = None
    curve: Listed[PositiveInt] = []
    unseen_folds: NonNegativeInt = 0
    random_weights: bool = False
    allow_overlap: bool = False
    protocols: Several[ProtocolName] = ["ravishankar2021"]
    decoders: Several[DecoderName] = ["projective", "mst"]
    roots: Several[Root] = ["predicted"]

    @model_validator(mode="after")
    def _folds_leave_a_language(self) -> Self:
        if self.unseen_folds == 1:
            raise ValueError("`unseen_folds` must be 0, or 2 or more")
        return self

    def decodings(self, with_direction: bool = True) -> tuple[Decoding, ...]:
        """`with_direction` adds the directed counterpart of the first decoder, unless a directed one is listed."""
        decoders = list(self.decoders)
        if with_direction and not any(DECODERS[name].directed for name in decoders):
            decoders.append(DIRECTED_COUNTERPARTS.get(decoders[0], "arborescence"))
        return every_decoding(self.protocols, decoders, directions=self.directions, roots=self.roots)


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
