"""The config's `word2vec` section."""

from typing import Self

from pydantic import PositiveInt, model_validator

from treelens.config.fields import Several, Text, Values
from treelens.config.sections import WordModelSection


class Word2VecSection(WordModelSection):
    model: Text | None = None
    values: Several[Values] = ["signed"]
    window: PositiveInt = 5
    negative: PositiveInt = 15
    workers: PositiveInt = 1

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.model) == bool(self.train or self.text):
            raise ValueError("give either a `model`, or `train` or `text` to train one on")
        return self
