"""Which of a treebank's sentences a system is given."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self


@dataclass(frozen=True)
class Selection:
    """By default, all of them.

    Attributes:
        seed: Decides the order that samples and the held-out fifth are taken from.
        sample: At most this many.
        held_out: Only from the fifth that fine-tuning never sees.
        after: Less those up to this position.
        sent_ids: Exactly these, whatever the other fields say.
    """

    seed: int = 0
    sample: int | None = None
    held_out: bool = False
    after: int = 0
    sent_ids: tuple[str, ...] | None = None

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """From a file's footer, where JSON has made a list of `sent_ids`."""
        selection = cls(**stored)
        return replace(selection, sent_ids=None if selection.sent_ids is None else tuple(selection.sent_ids))
