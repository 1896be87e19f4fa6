"""What names a system: one method, model and variant on one treebank."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self

from treelens.core.input_format import AUTO, FedInput

PRETRAINED = "pretrained"
RANDOM_WEIGHTS = "random"
SELECTED, UNSEEN_LANGUAGE = "selected", "unseen-language"
"""The `probe` of a read-out that learnt from the whole selection set, and of one that never saw its language."""
PRECISIONS = ("float32", "bfloat16")


@dataclass(frozen=True)
class SystemId:
    """The columns that name a system in every table. What does not apply is None; a baseline has no `model`."""

    language: str
    method: str
    model: str | None = None
    variant: str = PRETRAINED
    probe: str | None = None
    data_mode: str | None = None
    seed: int | None = None
    context_words: int | None = None
    precision: str | None = None
    gold_trees: int | None = field(default=None, compare=False)
    """How many trees supervised it. That describes a system, and is no part of its name."""
    validated_layer: int | None = field(default=None, compare=False)
    """The layer that was chosen on validation sentences. Tables then report it, in place of the best channel."""
    spacing: str | None = field(default=None, compare=False)
    start_token: str | None = field(default=None, compare=False)
    chat_template: bool | None = field(default=None, compare=False)
    """These three are its `FedInput`, which is known only once its model has run."""
    unknown_share: float | None = field(default=None, compare=False)
    """The share of its words that its model does not know."""

    @classmethod
    def from_columns(cls, row: Mapping[str, Any]) -> Self:
        """Read a stored header or a table's row, whose other columns are passed over."""
        system = cls(**{column.name: row[column.name] for column in fields(cls) if column.name in row})
        ran_a_transformer = system.precision is not None
        if ran_a_transformer and "spacing" not in row:  # `upgrade` can tell which start token that was
            return system.with_input(FedInput("words", AUTO, chat_template=False))
        return system

    @property
    def fed(self) -> FedInput | None:
        return FedInput(self.spacing, self.start_token, bool(self.chat_template)) if self.spacing else None

    def with_input(self, fed: FedInput | None) -> Self:
        return replace(self, **asdict(fed)) if fed else self

    def columns(self) -> dict[str, Any]:
        """The naming columns, to put in a table's rows."""
        return {column.name: getattr(self, column.name) for column in fields(self) if column.compare}


def variant_name(changed_parameters: Mapping[str, Any]) -> str:
    """A method's own parameters have no columns, so those that are not at their defaults name its variant."""
    return ",".join(f"{key}-{value}" for key, value in changed_parameters.items()) or PRETRAINED
