"""Which sentences each step sees. It follows from the seed alone, so a resumed run needs to remember nothing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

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
    """

    lengths: Sequence[int]
    batch_size: int
    seed: int
    epochs: int
    steps: int | None = None
    decay: bool = False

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
        """Without end. Each epoch holds every example once."""
        pool_size = self.batch_size * _POOL_BATCHES
        for epoch in count(1):
            generator = np.random.default_rng([self.seed, epoch])
            order = generator.permutation(len(self.lengths)).tolist()
            for start in range(0, len(order), pool_size):
                pool = slice(start, start + pool_size)
                order[pool] = sorted(order[pool], key=lambda index: self.lengths[index])
            for start in generator.permutation(range(0, len(order), self.batch_size)):
                yield Batch(epoch, order[start : start + self.batch_size])
