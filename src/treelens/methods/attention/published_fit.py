"""The closest known fit to Table 1 of Ravishankar et al. (2021). It is a diagnostic, and its exponent was fitted."""

import numpy as np
from numpy.typing import NDArray

from treelens.decoding.arborescence import chu_liu_edmonds


def decode(scores: NDArray[np.float64]) -> NDArray[np.int16]:
    """Each arc's score is squared, and multiplied by that of the reverse arc."""
    root_scores = np.einsum("cii->ci", scores)
    arcs = np.where(np.eye(scores.shape[1], dtype=bool), 0, scores)
    fitted = np.ascontiguousarray(arcs**2 * arcs.swapaxes(1, 2))
    np.einsum("cii->ci", fitted)[:] = root_scores
    heads: NDArray[np.int16] = chu_liu_edmonds(fitted)
    return heads
