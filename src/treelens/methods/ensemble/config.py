"""The config's `ensemble` section."""

from typing import Self

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from treelens.config.fields import CountOrAll, DecoderName, Languages, Listed, Models, ProtocolName, Several, Text
from treelens.config.sections import TrainingSection
from treelens.core.decoding import Decoding, every_decoding


class EnsembleSection(TrainingSection):
    models: Models
    languages: Languages = None
    selection_languages: Listed[Text] = []
    selection_positions: PositiveInt = 500
    gold_trees: CountOrAll = None
    curve: Listed[PositiveInt] = []
    unseen_folds: NonNegativeInt = 0
    random_weights: bool = False
    allow_overlap: bool = False
    epochs: PositiveInt = 3
    batch_size: PositiveInt = 16
    learning_rate: PositiveFloat = 0.15
    protocols: Several[ProtocolName] = ["ravishankar2021"]
    decoders: Several[DecoderName] = ["projective", "mst"]

    @model_validator(mode="after")
    def _can_select(self) -> Self:
        if not self.selection_languages and (self.gold_trees or self.curve or self.unseen_folds or self.random_weights):
            raise ValueError("without `selection_languages` the bundled ensemble is used, and nothing is selected")
        if self.unseen_folds == 1:
            raise ValueError("`unseen_folds` must be 0, or 2 or more")
        return self

    def decodings(self) -> tuple[Decoding, ...]:
        return every_decoding(self.protocols, self.decoders)
