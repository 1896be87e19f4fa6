"""The config's `finetune` section."""

from typing import Literal, Self

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from treelens.config.fields import Languages, Listed, Models, Several, Text
from treelens.config.sections import InheritedInputKeys

Variant = Literal["all", "key", "query", "kq", "value", "dense", "frozen"]


class FinetuneSection(InheritedInputKeys):
    model: Models
    train_languages: Several[Text]
    languages: Languages = None
    variants: Several[Variant] = ["all"]
    data_modes: Several[Literal["held_out", "paper"]] = ["held_out"]
    seeds: Several[NonNegativeInt] = [0]
    epochs: PositiveInt = 20
    steps: PositiveInt | None = None
    batch_size: PositiveInt = 32
    encoder_learning_rate: PositiveFloat = 3e-5
    variant_learning_rates: dict[Variant, Several[PositiveFloat]] = {}
    trial_steps: PositiveInt = 40
    parser_learning_rate: PositiveFloat = 1e-3
    max_gradient_norm: PositiveFloat = 5.0
    mixed_precision: bool = True
    snapshots: Listed[NonNegativeInt] = []
    snapshot_variants: Listed[Variant] | None = None
    snapshot_languages: Languages = None
    published_fit: Listed[Variant] = []
    checkpoint_seconds: NonNegativeInt = 300
    test_sets: dict[Text, Text | None] = {}

    @model_validator(mode="after")
    def _snapshots_are_reached(self) -> Self:
        if self.steps and max(self.snapshots, default=0) > self.steps:
            raise ValueError(f"`snapshots` lists step {max(self.snapshots)}, but training ends at {self.steps}")
        for key in ("snapshot_variants", "snapshot_languages"):
            if getattr(self, key) and not self.snapshots:
                raise ValueError(f"`{key}` would do nothing without `snapshots`")
        return self

    @model_validator(mode="after")
    def _named_variants_are_trained(self) -> Self:
        for key in ("variant_learning_rates", "snapshot_variants", "published_fit"):
            if strays := set(getattr(self, key) or ()) - set(self.variants):
                raise ValueError(f"`{key}` lists '{min(strays)}', which is not among the `variants`")
        if "frozen" in self.variant_learning_rates:
            raise ValueError("`variant_learning_rates` lists 'frozen', whose encoder does not train")
        return self

    def learning_rates_of(self, variant: Variant) -> list[float]:
        """The encoder's. Where there are several, a trial of each decides."""
        return sorted(self.variant_learning_rates.get(variant, [self.encoder_learning_rate]))

    def snapshots_of(self, variant: str) -> list[int]:
        is_kept = self.snapshot_variants is None or variant in self.snapshot_variants
        return sorted(self.snapshots) if is_kept else []
