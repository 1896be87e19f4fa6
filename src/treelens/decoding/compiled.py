"""Compiles a decoder once, and shares the machine code between processes."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock

from treelens.runtime import cache_folder

BATCH_SIGNATURE = "int16[:, ::1](float64[:, :, ::1])"


def compiled(signature: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile now, under a lock: numba writes its cache's index and data apart, so racing jobs can mismatch them."""

    def compile_now(function: Callable[..., Any]) -> Callable[..., Any]:
        if not os.access(Path(__file__).parent, os.W_OK) and not numba.config.CACHE_DIR:
            numba.config.CACHE_DIR = str(cache_folder("numba"))  # its own fallback is the home folder, writable or not
        with FileLock(cache_folder("locks") / "numba.lock"):
            result: Callable[..., Any] = numba.njit(signature, cache=True, nogil=True)(function)
        return result

    return compile_now
