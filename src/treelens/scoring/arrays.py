"""Checks the arrays that a researcher's own code or file gives for each sentence."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from treelens.core.channel import ONLY_CHANNEL, Channel, channels_of
from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError

SHAPES = "(n, n), (layers, n, n) or (layers, heads, n, n)"


def _as_numpy(array: Any) -> NDArray[Any]:
    if hasattr(array, "detach"):  # a tensor of torch's, which may be on a GPU, in bfloat16 or part of a graph
        array = array.detach().cpu()
        array = array.float() if array.is_floating_point() else array
    return np.asarray(array)


class ArrayChecker:
    """The first sentence's array decides the `stack`, its shape before (n, n), which all later ones must share.

    `origin` begins each error, to say where the arrays come from.
    """

    def __init__(self, origin: str = "", stack: tuple[int, ...] | None = None) -> None:
        self._origin = f"{origin}: " if origin else ""
        self._stack = stack

    @property
    def channels(self) -> list[Channel]:
        return [ONLY_CHANNEL] if self._stack is None else channels_of(self._stack)

    def fault(self, sentence: Sentence, cause: str) -> TreelensError:
        return TreelensError(f"{self._origin}sentence {sentence.sent_id} (position {sentence.position}) {cause}")

    def checked(self, array: Any, sentence: Sentence) -> NDArray[np.float32]:
        """A float32 copy of shape (channels, n, n)."""
        size = len(sentence.words)
        try:
            values = _as_numpy(array)
        except ValueError:
            raise self.fault(sentence, "has rows of scores that differ in length") from None
        if values.dtype.kind not in "fiub":
            raise self.fault(sentence, "has scores that are not real numbers")
        if self._stack is None:
            if not 2 <= values.ndim <= 4 or 0 in values.shape:
                raise self.fault(sentence, f"has scores of shape {values.shape}, which is none of {SHAPES}")
            self._stack = values.shape[:-2]
        expected = (*self._stack, size, size)
        if values.shape != expected:
            raise self.fault(
                sentence,
                f"has {size} words, so its scores should have shape {expected}, not {values.shape}; "
                "give a row to each word, punctuation included, and none to a root or special token",
            )
        with np.errstate(over="ignore"):
            matrices = values.astype(np.float32).reshape(-1, size, size)
        diagonal = np.einsum("cii->ci", matrices)  # no decoder reads it, and many programs leave NaN there
        diagonal[~np.isfinite(diagonal)] = 0
        if not np.isfinite(matrices).all():
            raise self.fault(sentence, "has scores that are NaN, infinite or too large for float32")
        return matrices
