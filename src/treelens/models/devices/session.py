"""The stretch of time in which treelens computes, and outside which it holds nothing. Imports no torch."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar

HeldSetting = Callable[[], AbstractContextManager[object]]
"""Something to hold while computing, such as a card's lock or a setting of torch."""

_current: ContextVar[tuple[ExitStack, list[HeldSetting]] | None] = ContextVar("session", default=None)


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
    """One job, or one scorer of the API, which is active while it is built and again during each call."""

    def __init__(self) -> None:
        self._settings: list[HeldSetting] = [no_hub_kernels]

    @contextmanager
    def active(self) -> Iterator[None]:
        with ExitStack() as held:
            held.callback(_current.reset, _current.set((held, self._settings)))
            for setting in self._settings:
                held.enter_context(setting())
            yield


def hold(setting: HeldSetting) -> None:
    """Hold it from now on, whenever the current session is active. Outside any session, nothing is held."""
    if current := _current.get():
        held, settings = current
        held.enter_context(setting())
        settings.append(setting)
