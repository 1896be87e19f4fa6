"""How far a figure could move with another sample of sentences. Everything here works on counts by sentence."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

RESAMPLES = 1000
FLIPS = 10_000
FOLDS = 10
FEWEST_TO_RANK = 10
"""Fewer sentences than this support no ranking of systems."""
FEWEST_TO_CHOOSE = 50
"""No layer is put forward as a probe's own if it was chosen on fewer sentences than this."""


def share(part: Any, whole: Any) -> Any:
    """`part / whole`, and NaN where there is nothing to count."""
    whole = np.asarray(whole, float)
    return np.asarray(part, float) / np.where(whole > 0, whole, np.nan)


def _blocks(draws: int, size: int) -> Iterator[tuple[int, int]]:
    """Shapes that add up to (draws, size), each small whatever the treebank."""
    rows = max(1, (1 << 20) // size)
    return ((min(rows, draws - start), size) for start in range(0, draws, rows))


def interval(correct: ArrayLike, total: ArrayLike, seed: int = 0) -> tuple[float, float]:
    """The 95% percentile-bootstrap interval of `sum(correct) / sum(total)`, resampling whole sentences."""
    has_edges = np.asarray(total, float) > 0
    correct, total = np.asarray(correct, float)[has_edges], np.asarray(total, float)[has_edges]
    size = len(total)
    if size < 2:
        return np.nan, np.nan
    generator = np.random.default_rng(seed)
    draws = (generator.integers(size, size=shape) for shape in _blocks(RESAMPLES, size))
    ratios = np.concatenate([correct[drawn].sum(1) / total[drawn].sum(1) for drawn in draws])
    low, high = np.quantile(ratios, [0.025, 0.975])
    return float(low), float(high)


def wilson_interval(successes: float, trials: int) -> tuple[float, float]:
    """The 95% interval of a share of independent trials. Unlike a bootstrap's, it has a width even at 100%."""
    if not trials:
        return np.nan, np.nan
    squared_z = 1.959964**2
    middle = (successes + squared_z / 2) / (trials + squared_z)
    reach = np.sqrt(squared_z * (successes * (trials - successes) / trials + squared_z / 4)) / (trials + squared_z)
    return float(min(successes / trials, max(0, middle - reach))), float(
        max(successes / trials, min(1, middle + reach))
    )


def _resampled_shares(correct: NDArray[np.int64], total: NDArray[np.int64], seed: int) -> NDArray[np.float64]:
    """From (sentences, figures) counts to (resamples, figures). A figure is NaN where none of it was drawn."""
    size, generator, shares = len(total), np.random.default_rng(seed), []
    counts = np.concatenate([correct, total], axis=1).astype(float)
    for shape in _blocks(RESAMPLES, size):
        times_drawn = np.array([np.bincount(drawn, minlength=size) for drawn in generator.integers(size, size=shape)])
        shares.append(share(*np.split(times_drawn @ counts, 2, axis=1)))
    return np.concatenate(shares)


def intervals(correct: NDArray[np.int64], total: NDArray[np.int64], seed: int = 0) -> NDArray[np.float64]:
    """From (sentences, figures) counts to each figure's (low, high), as `interval` but from one set of resamples.

    A resample that has nothing of a figure does not count for it. A figure from one sentence has no interval.
    """
    bounds = np.full((total.shape[1], 2), np.nan)
    varies = (total > 0).sum(0) > 1
    if varies.any():
        shares = _resampled_shares(correct[:, varies], total[:, varies], seed)
        bounds[varies] = np.nanquantile(shares, [0.025, 0.975], axis=0).T
    return bounds


def intervals_of_differences(
    correct: NDArray[np.int64],
    total: NDArray[np.int64],
    other_correct: NDArray[np.int64],
    other_total: NDArray[np.int64],
) -> NDArray[np.float64]:
    """As `intervals`, for each figure less its counterpart on the same sentences, whose total may be another."""
    bounds = np.full((total.shape[1], 2), np.nan)
    varies = ((total > 0) & (other_total > 0)).sum(0) > 1
    if varies.any():
        # One seed draws the same sentences for both.
        shares = _resampled_shares(correct[:, varies], total[:, varies], seed=0)
        other_shares = _resampled_shares(other_correct[:, varies], other_total[:, varies], seed=0)
        bounds[varies] = np.nanquantile(shares - other_shares, [0.025, 0.975], axis=0).T
    return bounds


def interval_of_mean(correct: NDArray[np.int64], total: NDArray[np.int64], seed: int = 0) -> tuple[float, float]:
    """From (positions, languages) counts to the interval of the mean of the languages' shares.

    A position is drawn in all languages at once, since translations of one sentence are not independent.
    """
    if ((total > 0).sum(0) < 2).any():
        return np.nan, np.nan
    low, high = np.nanquantile(_resampled_shares(correct, total, seed).mean(1), [0.025, 0.975])
    return float(low), float(high)


def paired_p(differences: ArrayLike, seed: int = 0) -> float:
    """The two-sided p of a randomisation test that swaps two systems' counts within sentences."""
    values = np.asarray(differences, float)
    values = values[values != 0]
    if not len(values):
        return 1.0
    generator, observed = np.random.default_rng(seed), values.sum()
    as_large = 0
    for shape in _blocks(FLIPS, len(values)):
        swapped = generator.integers(2, size=shape, dtype=bool)
        sums = observed - 2 * (swapped @ values)
        as_large += int((np.abs(sums) >= abs(observed)).sum())
    return (1 + as_large) / (1 + FLIPS)


def exact_paired_p(differences: NDArray[np.int64]) -> float:
    """`paired_p` over all the swaps there are. It can be small enough to stand a correction for thousands of tests."""
    from scipy.special import gammaln

    chances = np.ones(1)  # of each sum that the positive differences can come to
    for size, count in zip(*np.unique(np.abs(differences[differences != 0]), return_counts=True), strict=True):
        log_factorials = gammaln(np.arange(count + 1) + 1)
        of_this_size = np.zeros(size * count + 1)
        of_this_size[::size] = np.exp(log_factorials[-1] - log_factorials - log_factorials[::-1] - count * np.log(2))
        chances = np.convolve(chances, of_this_size)
    sums = 2 * np.arange(len(chances)) - (len(chances) - 1)
    return float(chances[np.abs(sums) >= abs(differences.sum())].sum() / chances.sum())


def holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """Adjusted for testing all of them (Holm 1979). NaN is no test."""
    adjusted = np.array(p_values, float)
    tests = np.isfinite(adjusted).sum()
    ascending = np.argsort(adjusted)[:tests]
    scaled = adjusted[ascending] * np.arange(tests, 0, -1)
    adjusted[ascending] = np.minimum(1, np.maximum.accumulate(scaled))
    return adjusted


def cross_validated_choice(correct: NDArray[np.int64]) -> NDArray[np.intp]:
    """From (sentences, channels) counts to each sentence's channel: the one that is best on the other folds."""
    folds = np.arange(len(correct)) % FOLDS
    totals = correct.sum(0)
    best = np.array([(totals - correct[folds == fold].sum(0)).argmax() for fold in range(FOLDS)])
    choice: NDArray[np.intp] = best[folds]
    return choice


def cross_validated(correct: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each sentence's count under that channel."""
    counts: NDArray[np.int64] = correct[np.arange(len(correct)), cross_validated_choice(correct)]
    return counts
