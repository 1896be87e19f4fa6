"""Work on other threads, with results in order and bounded memory. It pays only for work that releases the GIL."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def map_ahead(
    work: Callable[[T], R],
    items: Iterable[T],
    threads: int,
    ahead: int,
    prepare_thread: Callable[[], None] | None = None,
) -> Generator[R, None, None]:
    """`map(work, items)`, with up to `ahead` items handed out beyond the one that is awaited.

    `items` is read on the caller's thread, whose context the work sees.
    Once this ends, fails or is closed, no work is still running.
    """
    pool = ThreadPoolExecutor(threads, initializer=prepare_thread)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(copy_context().run, work, item))
            while pending and (len(pending) > ahead or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
