"""Compiles a decoder once, and shares the machine code between processes."""

import os
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from treelens.runtime import cache_folder

BATCH_SIGNATURE = "int16[:, ::1](float64[:, :, ::1])"
_INTERPRETED_CELLS = 400_000
"""Python goes through this many scores in about a fifth of the time that numba takes to load."""


def compiled(signature: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile now, under a lock: numba writes its cache's index and data apart, so racing jobs can mismatch them."""

    def compile_now(function: Callable[..., Any]) -> Callable[..., Any]:
        import numba
        from filelock import FileLock

        if not os.access(Path(__file__).parent, os.W_OK) and not numba.config.CACHE_DIR:
            numba.config.CACHE_DIR = str(cache_folder("numba"))  # its own fallback is the home folder, writable or not
        with FileLock(cache_folder("locks") / "numba.lock"):
            result: Callable[..., Any] = numba.njit(signature, cache=True, nogil=True)(function)
        return result

    return compile_now


def compiled_when_it_pays(decoder: Callable[[NDArray[Any]], Any]) -> Callable[[NDArray[Any]], Any]:
    """For a decoder that reads each score once. A process with little to decode runs it as plain Python."""
    machine_code = cache(lambda: compiled(BATCH_SIGNATURE)(decoder))
    cells = 0

    @wraps(decoder)
    def decode(scores: NDArray[Any]) -> Any:
        nonlocal cells
        cells += scores.size
        return decoder(scores) if cells < _INTERPRETED_CELLS else machine_code()(scores)

    return decode
