"""The config's `lstm` section."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from treelens.config.fields import Several
from treelens.config.sections import EarlyStoppingSection, WordModelSection


class LstmSection(WordModelSection, EarlyStoppingSection):
    models: Several[Literal["lstm", "onlstm", "onlstm_syd"]] = ["lstm"]
    vocabulary: PositiveInt = 10_000
    hidden_size: PositiveInt = 400
    layers: PositiveInt = 2
    chunk_size: PositiveInt = 10
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.4
    mask_rate: Annotated[float, Field(gt=0, lt=1)] = 0.1
    distance_weight: PositiveFloat = 0.75
    learning_rate: PositiveFloat = 4e-3

    @model_validator(mode="after")
    def _can_train(self) -> Self:
        if not self.train and ("onlstm_syd" in self.models or not self.text):
            raise ValueError("give treebanks under `train`; plain `text` will do for all but onlstm_syd")
        if self.models != ["lstm"] and (self.hidden_size % self.chunk_size or self.embedding_size % self.chunk_size):
            raise ValueError("`chunk_size` must divide `embedding_size` and `hidden_size`")
        if "triu" in self.symmetrisations:
            raise ValueError("the symmetrisation 'triu' is not defined for a left-to-right model")
        return self
