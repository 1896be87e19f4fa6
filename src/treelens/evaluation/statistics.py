"""How far a figure could move with another sample of sentences."""

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 1000


def interval(correct: ArrayLike, total: ArrayLike, seed: int = 0) -> tuple[float, float]:
    """The 95% percentile-bootstrap interval of `sum(correct) / sum(total)`, resampling whole sentences."""
    counts = np.array([correct, total], float)
    counts = counts[:, counts[1] > 0]
    size = counts.shape[1]
    if size < 2:
        return np.nan, np.nan
    generator = np.random.default_rng(seed)
    draws = np.array([counts[:, generator.integers(size, size=size)].sum(1) for _ in range(RESAMPLES)])
    low, high = np.quantile(draws[:, 0] / draws[:, 1], [0.025, 0.975])
    return float(low), float(high)
