"""Which sentences each step sees. It follows from the seed alone, so a resumed run needs to remember nothing."""

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

_POOL_BATCHES = 50
"""Sentences are sorted by length within a pool of this many batches: little is padded, yet batches vary by epoch."""


def batches(lengths: Sequence[int], size: int, seed: int) -> Iterator[tuple[int, list[int]]]:
    """(epoch, indices) without end. Each epoch holds every sentence once."""
    for epoch in count(1):
        generator = np.random.default_rng([seed, epoch])
        order = generator.permutation(len(lengths)).tolist()
        for start in range(0, len(order), pool := size * _POOL_BATCHES):
            order[start : start + pool] = sorted(order[start : start + pool], key=lengths.__getitem__)
        for start in generator.permutation(range(0, len(order), size)):
            yield epoch, order[start : start + size]
