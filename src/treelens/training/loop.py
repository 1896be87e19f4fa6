"""The training loop, its schedule and early stopping. All follows from the seed, so that training can resume."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, islice
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from treelens.errors import TreelensError
from treelens.models.devices.backend import halving
from treelens.runtime import progress
from treelens.store.weights import tensors_under
from treelens.training.optimiser import Optimiser
from treelens.training.resume import FinishedStep, History, ResumeFile

_POOL_BATCHES = 50
"""Sentences are sorted by length within a pool of this many batches: little is padded, yet batches vary by epoch."""


class Batch(NamedTuple):
    epoch: int
    indices: list[int]


@dataclass(frozen=True)
class Schedule:
    """How long to train, and on what at each step.

    Attributes:
        lengths: One for each example. Examples of like lengths share a batch.
        steps: If given, it replaces `epochs`.
        decay: Whether the learning rates fall in a line to zero.
        at_once: If given, a batch's gradient is added up from parts of at most this many examples, to bound memory.
    """

    lengths: Sequence[int]
    batch_size: int
    seed: int
    epochs: int
    steps: int | None = None
    decay: bool = False
    at_once: int | None = None

    @property
    def epoch_steps(self) -> int:
        return math.ceil(len(self.lengths) / self.batch_size)

    @property
    def total_steps(self) -> int:
        return self.steps or self.epochs * self.epoch_steps

    def rate_factor(self, step: int) -> float:
        """What the learning rates are multiplied by at `step`, which counts from 1."""
        return 1 - (step - 1) / self.total_steps if self.decay else 1

    def batches(self) -> Iterator[Batch]:
        """The batches of one epoch after another, without end. Each epoch holds every example once."""
        pool_size = self.batch_size * _POOL_BATCHES
        for epoch in count(1):
            generator = np.random.default_rng([self.seed, epoch])
            order = generator.permutation(len(self.lengths)).tolist()
            for start in range(0, len(order), pool_size):
                pool = slice(start, start + pool_size)
                order[pool] = sorted(order[pool], key=lambda index: self.lengths[index])
            for start in generator.permutation(range(0, len(order), self.batch_size)):
                yield Batch(epoch, order[start : start + self.batch_size])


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


ExampleT = TypeVar("ExampleT")


class DivergedError(TreelensError):
    """The loss or its gradient is no longer finite."""


class Update(NamedTuple):
    """The loss by the word, and the gradient's norm before it was clipped."""

    loss: float
    gradient_norm: float


def take_step(
    optimiser: Optimiser,
    loss: Callable[[Sequence[ExampleT]], Tensor],
    batch: Sequence[ExampleT],
    words: int,
    at_once: int | None = None,
) -> Update:
    """One update. `loss` is a sum over words, so that a batch may be split without changing the gradient."""

    def accumulate(part: Sequence[ExampleT]) -> list[float]:
        share_of_mean = loss(part) / words
        optimiser.accumulate(share_of_mean)
        return [float(share_of_mean.detach())]

    size = at_once or len(batch)
    mean_loss = sum(sum(halving(accumulate, batch[start : start + size])) for start in range(0, len(batch), size))
    gradient_norm = optimiser.clip()
    if not (math.isfinite(mean_loss) and math.isfinite(gradient_norm)):
        raise DivergedError(
            f"training diverged: the loss or its gradient is not finite (loss {mean_loss}, gradient norm "
            f"{gradient_norm}); lower the learning rate, or set any mixed_precision to false"
        )
    optimiser.step()
    return Update(mean_loss, gradient_norm)


def _save(resume_file: ResumeFile, optimiser: Optimiser, stopping: EarlyStopping | None, history: History) -> None:
    tensors = optimiser.state_dict()
    if stopping:
        tensors |= {f"best.{name}": tensor for name, tensor in stopping.best_weights.items()}
    resume_file.save(tensors, history)


def _resume(resume_file: ResumeFile, optimiser: Optimiser, stopping: EarlyStopping | None) -> History:
    """Take up an earlier attempt, if there was one, and return the steps that it finished."""
    saved = resume_file.load()
    if saved is None:
        return []
    optimiser.load_state_dict(saved.tensors)
    if stopping:
        stopping.best_weights = tensors_under(saved.tensors, "best")
    return saved.history


def train(
    examples: Sequence[ExampleT],
    word_counts: Sequence[int],
    loss: Callable[[Sequence[ExampleT]], Tensor],
    optimiser: Optimiser,
    schedule: Schedule,
    resume_file: ResumeFile,
    stopping: EarlyStopping | None = None,
) -> History:
    """Train the optimiser's parameters in place, and return every step taken.

    Args:
        word_counts: One for each example. A batch's loss is divided by their sum.
        loss: Of a batch of examples, summed over its words.
        stopping: If given, the model ends with the weights of its best epoch.
    """
    history = _resume(resume_file, optimiser, stopping)
    remaining = islice(enumerate(schedule.batches(), 1), len(history), schedule.total_steps)
    with progress("training", schedule.total_steps, "step", len(history)) as bar:
        for step, batch in remaining:
            # Dropout is seeded by the step, so no generator's state need be stored.
            torch.manual_seed(int(np.random.SeedSequence([schedule.seed, step]).generate_state(1)[0]))
            optimiser.scale_rates(schedule.rate_factor(step))
            words = sum(word_counts[index] for index in batch.indices)
            update = take_step(optimiser, loss, [examples[index] for index in batch.indices], words, schedule.at_once)
            history.append(FinishedStep(step, batch.epoch, words, update.loss, update.gradient_norm))
            bar.set_postfix(loss=f"{update.loss:.3f}", refresh=False)
            bar.update()
            if stopping and step % schedule.epoch_steps == 0:
                stopping.validate(history, optimiser.parameters)
                if stopping.should_stop(history):
                    break
            if step < schedule.total_steps and resume_file.is_due():
                _save(resume_file, optimiser, stopping, history)
    if stopping:
        stopping.restore_best(optimiser.parameters)
    return history
