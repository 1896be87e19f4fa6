"""From raw matrices to trees: absolute values first, then symmetry or a direction, then a decoder."""

from collections.abc import Container, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treelens.core.readings import HEAD_TO_DEPENDENT, PREDICTED_ROOT, SYMMETRISATIONS, Decoding
from treelens.core.registry import resolve
from treelens.decoding.decoders import DECODERS
from treelens.errors import TreelensError, choose

Roots = int | NDArray[np.intp] | None
"""For a decoding that is given its root: that word, counted from 0, in all channels or in each."""

_NOT_THE_ROOT = -1e200
"""Decoders compare a root's score only with other roots', so its size costs the arcs no precision."""
_SMALLEST_PROBABILITY = np.finfo(np.float32).smallest_subnormal


def symmetrise(matrices: NDArray[np.floating], decoding: Decoding, causal: bool = False) -> NDArray[np.float64]:
    """Make the matrices symmetric in float64, where a product of float32 values is exact and cannot underflow."""
    symmetrisation = choose("symmetrisation", str(decoding.symmetrisation), SYMMETRISATIONS)
    if causal and symmetrisation in ("triu", "product"):
        raise TreelensError(
            f"symmetrisation '{symmetrisation}' needs the upper triangle, "
            "which a left-to-right model does not define; use 'sum'"
        )
    scores = np.array(matrices, np.float64, order="C")
    if decoding.absolute:
        np.abs(scores, out=scores)
    if causal:  # its upper triangle is undefined, not zero, so it must not win a `max`
        symmetrisation = "tril"
    if symmetrisation == "triu":
        scores = np.triu(scores, 1)
    elif symmetrisation == "tril":
        scores = np.tril(scores, -1)
    combine = {"product": np.multiply, "max": np.maximum}.get(symmetrisation, np.add)
    scores = np.ascontiguousarray(combine(scores, scores.swapaxes(1, 2)))
    np.einsum("cii->ci", scores)[:] = 0  # no word is preferred as the root
    return scores


def _as_last_resort(scores: NDArray[np.float64], undefined: NDArray[np.bool_]) -> None:
    """Score these arcs so low that the best tree has as few of them as any tree with its root."""
    highest, lowest = scores.max((1, 2)), scores.min((1, 2))
    scores[:, undefined] = (lowest - len(undefined) * (highest - lowest) - 1)[:, None]


def _dependents_by_heads(matrices: NDArray[np.floating], decoding: Decoding, causal: bool) -> NDArray[np.float64]:
    scores = np.array(matrices, np.float64)
    if decoding.absolute:
        np.abs(scores, out=scores)
    if causal:
        _as_last_resort(scores, np.triu(np.ones(scores.shape[1:], bool), 1))
    return np.ascontiguousarray(scores.swapaxes(1, 2) if decoding.direction == HEAD_TO_DEPENDENT else scores)


def _root_of_each(channels: int, decoding: Decoding, roots: Roots) -> NDArray[np.intp] | None:
    given = 0 if decoding.root == "first" else roots
    return None if given is None or decoding.root == "best" else np.broadcast_to(given, channels)


def arc_scores(
    matrices: NDArray[np.floating], decoding: Decoding, causal: bool = False, roots: Roots = None
) -> NDArray[np.float64]:
    """Scores of [dependent, head], with each word's score as the root on the diagonal."""
    if decoding.root == PREDICTED_ROOT and roots is None:
        return np.log(np.maximum(_dependents_by_heads(matrices, decoding, causal=False), _SMALLEST_PROBABILITY))
    scores = _dependents_by_heads(matrices, decoding, causal)
    root_scores, given = np.einsum("cii->ci", scores), _root_of_each(len(scores), decoding, roots)
    if given is None:
        root_scores[:] = 0
    else:
        root_scores[:] = _NOT_THE_ROOT
        root_scores[np.arange(len(scores)), given] = 0
    return scores


def _are_trees(heads: NDArray[np.int16]) -> bool:
    """Whether each row of heads has one root, which every word reaches."""
    size = heads.shape[1]
    if heads.min() < 0 or heads.max() > size or ((heads == 0).sum(1) != 1).any():
        return False
    ancestors = np.pad(heads, ((0, 0), (1, 0)))
    for _ in range(size.bit_length()):
        ancestors = np.take_along_axis(ancestors, ancestors, 1)
    return not ancestors.any()


def decode(
    matrices: NDArray[np.floating], decoding: Decoding, causal: bool = False, roots: Roots = None
) -> NDArray[np.int16]:
    """From (channels, n, n) matrices to (channels, n) heads."""
    if matrices.ndim != 3 or matrices.shape[1] != matrices.shape[2] or not matrices.shape[1]:
        raise TreelensError(f"expected matrices of shape (channels, n, n), got {matrices.shape}")
    if not np.isfinite(matrices).all():
        raise TreelensError("the scores hold NaN or infinity, so no tree is the best")
    decoder = DECODERS[decoding.decoder]
    arguments: tuple[Any, ...]
    if decoder.places_root:
        arguments = _dependents_by_heads(matrices, decoding, causal), _root_of_each(len(matrices), decoding, roots)
    elif decoding.directed:
        arguments = (arc_scores(matrices, decoding, causal, roots),)
    else:
        arguments = (symmetrise(matrices, decoding, causal),)
    heads = np.asarray(resolve(decoder.decode)(*arguments), np.int16)
    is_ours = str(decoder.decode).startswith("treelens.")  # and so tested against brute force
    if not is_ours and (heads.shape != matrices.shape[:2] or not _are_trees(heads)):
        raise TreelensError(f"decoder '{decoder.name}' must give heads of shape (channels, n), each row a tree")
    return heads


def rooted_at_centre(heads: Sequence[int], unfit: Container[int] = ()) -> list[int]:
    """The same edges, hung from the word with the least total distance to the others, the earliest on a tie.

    Words in `unfit`, counted from 0, are the root only if no other can be. A head of -1 stays as it is.
    """
    from scipy.sparse import coo_array, csgraph  # slow to import, and a study's jobs do not need it

    kept = [word for word, head in enumerate(heads) if head >= 0]
    if not kept:
        return list(heads)
    edges = np.array([(word, head - 1) for word, head in enumerate(heads) if head > 0], np.int32).reshape(-1, 2)
    graph = coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(len(heads),) * 2)
    distances, parents = csgraph.shortest_path(graph.tocsr(), directed=False, return_predecessors=True)
    root = min(kept, key=lambda word: (word in unfit, distances[word, kept].sum()))
    return [-1 if head < 0 else max(0, int(parents[root, word]) + 1) for word, head in enumerate(heads)]
