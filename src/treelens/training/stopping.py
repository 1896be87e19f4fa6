"""Early stopping."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from treelens.training.history import History


def _epochs_since_best(history: History) -> int:
    losses = [step.validation_loss for step in history if step.validation_loss is not None]
    return len(losses) - 1 - losses.index(min(losses))


@dataclass
class EarlyStopping:
    """Training ends once `patience` epochs in a row have not lowered the validation loss."""

    validation_loss: Callable[[], float]
    patience: int
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    def validate(self, history: History, parameters: Mapping[str, Tensor]) -> None:
        """At the end of an epoch, add its validation loss to `history`, and keep the weights if they are the best."""
        history[-1] = replace(history[-1], validation_loss=self.validation_loss())
        if _epochs_since_best(history) == 0:
            self.best_weights = {name: tensor.detach().clone() for name, tensor in parameters.items()}

    def should_stop(self, history: History) -> bool:
        return _epochs_since_best(history) >= self.patience

    @torch.no_grad()
    def restore_best(self, parameters: Mapping[str, Tensor]) -> None:
        for name, tensor in self.best_weights.items():
            parameters[name].copy_(tensor)
