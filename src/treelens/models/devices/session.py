"""The stretch of time in which treelens computes, and outside which it holds nothing. Imports no torch."""

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

HeldSetting = Callable[[], AbstractContextManager[object]]
"""Something to hold while computing, such as a card's lock or a setting of torch."""

T = TypeVar("T")

_current: ContextVar["tuple[Session, ExitStack] | None"] = ContextVar("session", default=None)


@contextmanager
def no_hub_kernels() -> Iterator[None]:
    """By default, transformers downloads unpinned code to run some layers on a GPU."""
    before = os.environ.get("USE_HUB_KERNELS")
    if before == "NO":  # a job on a second thread must not write to the environment while the first reads it
        yield
        return
    os.environ["USE_HUB_KERNELS"] = "NO"
    try:
        yield
    finally:
        if before is None:
            os.environ.pop("USE_HUB_KERNELS", None)
        else:
            os.environ["USE_HUB_KERNELS"] = before


class Session:
    """One job or batch of jobs, or one scorer of the API, which is active while it is built and during each call.

    Attributes:
        settings: What it holds while it is active.
        loaded: What `load_once` last loaded, after what that was loaded from.
        parts_of_a_batch: For each kind of work that has run out of memory, into how many its batches are now split.
    """

    def __init__(self) -> None:
        self.settings: list[HeldSetting] = [no_hub_kernels]
        self.loaded: tuple[object, Any] | None = None
        self.parts_of_a_batch: dict[object, int] = {}

    @contextmanager
    def active(self) -> Iterator[None]:
        with ExitStack() as held:
            held.callback(_current.reset, _current.set((self, held)))
            for setting in self.settings:
                held.enter_context(setting())
            yield


def current() -> Session:
    """Outside any session, a new one, which remembers nothing."""
    active = _current.get()
    return active[0] if active else Session()


def hold(setting: HeldSetting) -> None:
    """Hold it from now on, whenever the current session is active. Outside any session, nothing is held."""
    if active := _current.get():
        session, held = active
        held.enter_context(setting())
        session.settings.append(setting)


def forget_loaded() -> None:
    if current().loaded:
        current().loaded = None
        current().parts_of_a_batch.clear()
        gc.collect()  # a model's hooks refer to it in circles, and two models may not fit


def load_once(source: object, load: Callable[[], T]) -> T:
    """`load()`, unless the session's last job loaded from an equal `source`, which must be all that decides it."""
    session = current()
    if session.loaded is None or session.loaded[0] != source:
        forget_loaded()
        session.loaded = source, load()
    loaded: T = session.loaded[1]
    return loaded
