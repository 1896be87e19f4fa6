"""Early stopping."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor


@dataclass
class EarlyStopping:
    """`measure` gives the validation loss. Training ends once `patience` epochs in a row have not lowered it."""

    measure: Callable[[], float]
    patience: int
    best: dict[str, Tensor] = field(default_factory=dict)

    def epochs_since_best(self, history: Sequence[Mapping[str, Any]]) -> int:
        losses = [row["validation_loss"] for row in history if "validation_loss" in row]
        return len(losses) - 1 - losses.index(min(losses)) if losses else 0

    def validate(self, history: list[dict[str, Any]], parameters: Mapping[str, Tensor]) -> None:
        history[-1]["validation_loss"] = self.measure()
        if not self.epochs_since_best(history):
            self.best = {name: tensor.detach().clone() for name, tensor in parameters.items()}

    @torch.no_grad()
    def go_back(self, parameters: Mapping[str, Tensor]) -> None:
        for name, tensor in self.best.items():
            parameters[name].copy_(tensor)
