"""From raw matrices to undirected trees: absolute values first, then symmetry, then a decoder."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from treelens.errors import TreelensError, choose

DECODERS = ("mst", "projective")
SYMMETRISATIONS = ("product", "sum", "triu", "tril", "max")


@dataclass(frozen=True)
class Decoding:
    decoder: str = "mst"
    symmetrisation: str = "sum"
    absolute: bool = False

    def __post_init__(self) -> None:
        choose("decoder", self.decoder, DECODERS)
        choose("symmetrisation", self.symmetrisation, SYMMETRISATIONS)

    def check(self, causal: bool) -> None:
        if causal and self.symmetrisation in ("triu", "product"):
            raise TreelensError(
                f"symmetrisation '{self.symmetrisation}' needs the upper triangle, "
                "which a left-to-right model does not define; use 'sum'"
            )


def symmetrise(matrices: NDArray[np.floating], decoding: Decoding, causal: bool = False) -> NDArray[np.float64]:
    """In float64, where the product of two float32 values is exact and cannot underflow."""
    decoding.check(causal)
    scores = np.array(matrices, np.float64, order="C")
    if decoding.absolute:
        np.abs(scores, out=scores)
    # A causal model's upper triangle is undefined, not zero, so it must not win a `max`.
    how = "tril" if causal else decoding.symmetrisation
    if how in ("triu", "tril"):
        scores = np.triu(scores, 1) if how == "triu" else np.tril(scores, -1)
    combine = {"product": np.multiply, "max": np.maximum}.get(how, np.add)
    scores = np.ascontiguousarray(combine(scores, scores.swapaxes(1, 2)))
    np.einsum("cii->ci", scores)[:] = 0  # no word is preferred as the root
    return scores


def decode(matrices: NDArray[np.floating], decoding: Decoding, causal: bool = False) -> NDArray[np.int16]:
    """From (channels, n, n) matrices to (channels, n) heads. Only the edges mean anything, not their direction."""
    if matrices.ndim != 3 or matrices.shape[1] != matrices.shape[2] or not matrices.shape[1]:
        raise TreelensError(f"expected matrices of shape (channels, n, n), got {matrices.shape}")
    if not np.isfinite(matrices).all():
        raise TreelensError("the scores hold NaN or infinity, so no tree is the best")
    # Imported late: loading numba takes most of a second.
    if decoding.decoder == "mst":
        from treelens.decoding.spanning import maximum_spanning_tree as decoder
    else:
        from treelens.decoding.eisner import eisner as decoder
    heads: NDArray[np.int16] = decoder(symmetrise(matrices, decoding, causal))
    return heads
