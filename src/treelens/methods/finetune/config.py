"""The config's `finetune` section."""

from typing import Literal

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from treelens.config.fields import Languages, Models, Section, Several, Text


class FinetuneSection(Section):
    model: Models
    train_languages: Several[Text]
    languages: Languages = None
    variants: Several[Literal["all", "key", "query", "kq", "value", "dense", "frozen"]] = ["all"]
    data_modes: Several[Literal["held_out", "paper"]] = ["held_out"]
    seeds: Several[NonNegativeInt] = [0]
    epochs: PositiveInt = 20
    steps: PositiveInt | None = None
    batch_size: PositiveInt = 32
    encoder_learning_rate: PositiveFloat = 3e-5
    parser_learning_rate: PositiveFloat = 1e-3
    max_gradient_norm: PositiveFloat = 5.0
    mixed_precision: bool = True
    checkpoint_seconds: NonNegativeInt = 300
    test_sets: dict[Text, Text | None] = {}
