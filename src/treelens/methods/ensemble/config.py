"""The config's `ensemble` section."""

from typing import Self

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from treelens.config.fields import CountOrAll, DecoderName, Languages, Listed, Models, ProtocolName, Root, Several, Text
from treelens.config.sections import DecodingKeys, TrainingSection
from treelens.core.decoding import Decoding
from treelens.decoding.combinations import every_decoding
from treelens.decoding.decoders import DECODERS, DIRECTED_COUNTERPARTS


class EnsembleSection(TrainingSection, DecodingKeys):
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
    roots: Several[Root] = ["predicted"]

    @model_validator(mode="after")
    def _can_select(self) -> Self:
        if not self.selection_languages and (self.gold_trees or self.curve or self.unseen_folds or self.random_weights):
            raise ValueError("without `selection_languages` the bundled ensemble is used, and nothing is selected")
        if self.unseen_folds == 1:
            raise ValueError("`unseen_folds` must be 0, or 2 or more")
        return self

    def decodings(self, with_direction: bool) -> tuple[Decoding, ...]:
        """`with_direction` adds the directed counterpart of the first decoder, unless a directed one is listed."""
        decoders = list(self.decoders)
        if with_direction and not any(DECODERS[name].directed for name in decoders):
            decoders.append(DIRECTED_COUNTERPARTS.get(decoders[0], "arborescence"))
        return every_decoding(self.protocols, decoders, directions=self.directions, roots=self.roots)
