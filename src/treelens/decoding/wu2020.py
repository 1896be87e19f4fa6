"""Decodes as the released code of Wu et al. (2020) does, in order to replicate their figure."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from treelens.decoding.eisner import eisner

_LARGEST_EXPONENT = 600
"""A sentence's sum of such scores still fits a float64."""


def decode(matrices: NDArray[np.float64], roots: NDArray[np.intp] | None) -> NDArray[np.int16]:
    """From (channels, n, n) scores of [dependent, head] to (channels, n) heads, of which several may be 0.

    The start token is a node above the words. Its row is taken from the diagonal, and its column is zero. A given
    root is only favoured, and not forced.
    """
    channels, size, _ = matrices.shape
    scores = np.pad(matrices, ((0, 0), (1, 0), (1, 0)))
    scores[:, 0, 1:] = np.einsum("cii->ci", matrices)
    np.einsum("cii->ci", scores)[:] = 0
    if roots is not None:
        scores[np.arange(channels), roots + 1] = np.eye(size + 1)[0]
    # Their softmax divides column j by the sum of row j. That looks like a slip, and their figure depends on it.
    scores = np.exp(np.minimum(scores - logsumexp(scores, axis=2)[:, None, :], _LARGEST_EXPONENT))
    np.einsum("cii->ci", scores)[:] = -np.inf
    scores[:, 0, 0] = 0
    heads: NDArray[np.int16] = eisner(np.ascontiguousarray(scores))[:, 1:] - 1
    return heads
