"""The config's `ensemble` section."""

from typing import Self

from pydantic import PositiveFloat, PositiveInt, model_validator

from treelens.config.sections import InheritedInputKeys, SupervisedSection


class EnsembleSection(SupervisedSection, InheritedInputKeys):
    epochs: PositiveInt = 3
    batch_size: PositiveInt = 16
    learning_rate: PositiveFloat = 0.15

    @model_validator(mode="after")
    def _can_select(self) -> Self:
        if not self.selection_languages and (self.gold_trees or self.curve or self.unseen_folds or self.random_weights):
            raise ValueError("without `selection_languages` the bundled ensemble is used, and nothing is selected")
        return self
