"""Shares work between the cores that a job was granted. matplotlib holds the GIL, so threads would not help."""

import multiprocessing
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

R = TypeVar("R")
_inherited: list[Callable[[], Any]] = []


def _granted_cores() -> int:
    """Snakemake tells a job its `threads` in this variable."""
    granted = os.environ.get("OMP_NUM_THREADS", "")
    return int(granted) if granted.isdigit() else 1


def _run_inherited(index: int) -> Any:
    return _inherited[index]()


def run_all(tasks: Sequence[Callable[[], R]]) -> list[R]:
    """Each task's result. The processes are forked, so they import nothing anew and the tasks need not be pickled."""
    processes = min(_granted_cores(), len(tasks))
    if processes < 2 or sys.platform != "linux":  # elsewhere, forking is not safe
        return [task() for task in tasks]
    forking = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(processes, forking, lambda: _inherited.extend(tasks)) as pool:
        return list(pool.map(_run_inherited, range(len(tasks))))
