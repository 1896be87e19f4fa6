"""The config's `structural_probe` section."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from treelens.config.fields import DecoderName, Several, Text, all_as_none
from treelens.config.sections import InputKeys, SupervisedSection


class StructuralProbeSection(SupervisedSection, InputKeys):
    selection_languages: Several[Text]
    layers: Annotated[Several[PositiveInt] | None, BeforeValidator(all_as_none)] = None
    decoders: Several[DecoderName] = ["mst"]
    rank: PositiveInt = 128
    epochs: PositiveInt = 20
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat = 5e-4
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1

    @model_validator(mode="after")
    def _can_validate(self) -> Self:
        if 1 in (self.selection_positions, self.gold_trees, *self.curve):
            raise ValueError("a probe needs at least two gold trees: one to learn from, and one to choose its layer")
        return self
