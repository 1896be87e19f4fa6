"""Compiles a decoder once, and shares the machine code between processes."""

from collections.abc import Callable
from typing import Any

import numba
from filelock import FileLock

from treelens.runtime import cache_folder

BATCH_SIGNATURE = "int16[:, ::1](float64[:, :, ::1])"


def compiled(signature: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile now, under a lock: numba writes its cache's index and data apart, so racing jobs can mismatch them."""

    def compile_now(function: Callable[..., Any]) -> Callable[..., Any]:
        with FileLock(cache_folder("locks") / "numba.lock"):
            result: Callable[..., Any] = numba.njit(signature, cache=True, nogil=True)(function)
        return result

    return compile_now
