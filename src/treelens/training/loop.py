"""The training loop: seeded, checkpointed and resumable."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from treelens.errors import TreelensError
from treelens.models.backend import halving
from treelens.runtime import progress
from treelens.training import schedule
from treelens.training.checkpoints import Checkpoints, History
from treelens.training.optimiser import Optimiser
from treelens.training.stopping import EarlyStopping

T = TypeVar("T")


@dataclass(frozen=True)
class Course(Generic[T]):
    """Examples of like `lengths` share a batch, whose loss is divided by its `words`.

    `steps` replaces `epochs`. With `decay`, the learning rates fall in a line to zero.
    """

    examples: Sequence[T]
    lengths: Sequence[int]
    words: Sequence[int]
    batch_size: int
    seed: int
    epochs: int
    steps: int | None = None
    decay: bool = False

    @property
    def epoch_steps(self) -> int:
        return math.ceil(len(self.examples) / self.batch_size)


def take_step(
    optimiser: Optimiser, loss: Callable[[Sequence[T]], Tensor], batch: Sequence[T], words: int
) -> dict[str, float]:
    """One update. `loss` is a sum over words, so that a batch may be split without changing the gradient."""

    def learn(part: Sequence[T]) -> list[float]:
        optimiser.accumulate(mean := loss(part) / words)
        return [float(mean.detach())]

    seen = {"loss": sum(halving(learn, batch)), "gradient_norm": optimiser.clip()}
    if not all(map(math.isfinite, seen.values())):
        raise TreelensError(
            f"training diverged: the loss or its gradient is not finite (loss {seen['loss']}, gradient norm "
            f"{seen['gradient_norm']}); lower the learning rate, or set any mixed_precision to false"
        )
    optimiser.step()
    return seen


def train(
    optimiser: Optimiser,
    loss: Callable[[Sequence[T]], Tensor],
    course: Course[T],
    checkpoints: Checkpoints,
    stopping: EarlyStopping | None = None,
) -> History:
    """With `stopping`, the model ends with the weights of its best epoch."""

    def state() -> dict[str, Tensor]:
        return optimiser.state() | {f"best.{name}": best for name, best in (stopping.best if stopping else {}).items()}

    history: History = []
    if stored := checkpoints.resume():
        history = stored.header["history"]
        optimiser.restore(stored.tensors)
        if stopping:
            stopping.best = stored.part("best")
    steps = course.steps or course.epochs * course.epoch_steps
    batches = enumerate(schedule.batches(course.lengths, course.batch_size, course.seed), 1)
    with progress("training", steps, "step", len(history)) as bar:
        for step, (epoch, indices) in islice(batches, len(history), steps):
            # Dropout is seeded by the step, so no generator's state need be stored.
            torch.manual_seed(int(np.random.SeedSequence([course.seed, step]).generate_state(1)[0]))
            optimiser.scale_rates(1 - (step - 1) / steps if course.decay else 1)
            batch, words = [course.examples[i] for i in indices], sum(course.words[i] for i in indices)
            history.append({"step": step, "epoch": epoch, "words": words, **take_step(optimiser, loss, batch, words)})
            bar.set_postfix(loss=f"{history[-1]['loss']:.3f}", refresh=False)
            bar.update()
            if stopping and not step % course.epoch_steps:
                stopping.validate(history, optimiser.parameters)
                if stopping.epochs_since_best(history) >= stopping.patience:
                    break
            if step < steps:
                checkpoints.offer(state, history)
    if stopping:
        stopping.go_back(optimiser.parameters)
    return history
