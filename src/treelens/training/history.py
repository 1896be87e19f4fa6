"""What each step of training saw."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FinishedStep:
    """A row of the `loss` table. Steps and epochs count from 1, and only an epoch's last step is validated."""

    step: int
    epoch: int
    words: int
    loss: float
    gradient_norm: float | None = None
    validation_loss: float | None = None


History = list[FinishedStep]
