"""The config's `word2vec` section."""

from typing import Self

from pydantic import Field, PositiveInt, model_validator

from treelens.config.fields import Several, Text, Values
from treelens.config.sections import WordModelSection


class Word2VecSection(WordModelSection):
    model: Text | None = None
    name: Text | None = None
    values: Several[Values] = ["signed"]
    window: PositiveInt = 5
    negative: PositiveInt = 15
    subsampling: float = Field(1e-3, ge=0, lt=1)
    corpus_share: float = Field(1.0, gt=0, le=1)
    workers: PositiveInt = 1

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.model) == bool(self.train or self.text):
            raise ValueError("give either a `model`, or `train` or `text` to train one on")
        if self.model and self.name:
            raise ValueError("`name` is for vectors that are trained here; a `model` goes by its file's name")
        return self
