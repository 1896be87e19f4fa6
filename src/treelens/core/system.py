"""What names a system: one method, model and variant on one treebank."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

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

    @classmethod
    def from_columns(cls, row: Mapping[str, Any]) -> Self:
        """Read a stored header or a table's row, whose other columns are passed over."""
        return cls(**{column.name: row[column.name] for column in fields(cls) if column.name in row})

    def columns(self) -> dict[str, Any]:
        """The naming columns, to put in a table's rows."""
        columns = asdict(self)
        del columns["gold_trees"], columns["validated_layer"]
        return columns


def variant_name(changed_parameters: Mapping[str, Any]) -> str:
    """A method's own parameters have no columns, so those that are not at their defaults name its variant."""
    return ",".join(f"{key}-{value}" for key, value in changed_parameters.items()) or PRETRAINED
