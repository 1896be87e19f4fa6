"""The training loop: seeded, checkpointed and resumable."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from treelens.errors import TreelensError, log
from treelens.models.backend import halving
from treelens.models.tuned_weights import load_weights, save_weights
from treelens.runtime import progress
from treelens.store.files import digest, remove_partial
from treelens.store.provenance import Recorder, record_path
from treelens.training.optimiser import Optimiser

T = TypeVar("T")
History = list[dict[str, Any]]


@dataclass(frozen=True)
class Checkpoints:
    """One file, replaced every so many `seconds`."""

    path: Path
    seconds: float
    recorder: Recorder

    @property
    def _run(self) -> str:
        return digest([self.recorder.key, [sorted(source["files"].values()) for source in self.recorder.sources]])

    def save(self, optimiser: Optimiser, history: History) -> None:
        save_weights(self.path, optimiser.state(), {"run": self._run, "history": history}, self.recorder)

    def resume(self, optimiser: Optimiser) -> History:
        """The steps that an earlier attempt at this very run had finished."""
        remove_partial(self.path)
        if not self.path.exists():
            return []
        stored = load_weights(self.path)
        if stored.header["run"] != self._run:
            log.warning("warning: %s is from other settings, data or code; training from the start", self.path)
            return []
        optimiser.restore(stored.tensors)
        history: History = stored.header["history"]
        log.info("resuming after step %d", len(history))
        self.recorder.facts["resumed_after_step"] = len(history)
        return history

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
        record_path(self.path).unlink(missing_ok=True)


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
            f"{seen['gradient_norm']}); lower the learning rates, or set mixed_precision to false"
        )
    optimiser.step()
    return seen


def train(
    optimiser: Optimiser,
    loss: Callable[[Sequence[T]], Tensor],
    batches: Iterable[tuple[int, Sequence[T], int]],
    steps: int,
    seed: int,
    checkpoints: Checkpoints,
) -> History:
    """`batches` gives (epoch, examples, their words) from the first step on, even when resuming."""
    history = checkpoints.resume(optimiser)
    saved = time.monotonic()
    with progress("training", steps, "step", len(history)) as bar:
        for step, (epoch, batch, words) in islice(enumerate(batches, 1), len(history), steps):
            # Dropout is seeded by the step, so no generator's state need be stored.
            torch.manual_seed(int(np.random.SeedSequence([seed, step]).generate_state(1)[0]))
            history.append({"step": step, "epoch": epoch, "words": words, **take_step(optimiser, loss, batch, words)})
            bar.set_postfix(loss=f"{history[-1]['loss']:.3f}", refresh=False)
            bar.update()
            if time.monotonic() - saved >= checkpoints.seconds and step < steps:
                checkpoints.save(optimiser, history)
                saved = time.monotonic()
    return history
