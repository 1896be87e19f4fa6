"""The one exception that users see, and the wording helpers for it."""

import difflib
import logging
from collections.abc import Iterable

log = logging.getLogger("treelens")


class TreelensError(Exception):
    """A fault in the input or the settings. Its message stands alone, without a traceback."""


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """Return "; did you mean 'x'?" for the nearest choice, or nothing if none is near."""
    nearest = difflib.get_close_matches(wrong, list(choices), n=1, cutoff=0.55)
    return f"; did you mean '{nearest[0]}'?" if nearest else ""


def choose(what: str, value: str, choices: Iterable[str]) -> str:
    """Return `value` if it is one of `choices`."""
    choices = list(choices)
    if value not in choices:
        raise TreelensError(f"unknown {what} '{value}' (choose from {', '.join(choices)}){suggestion(value, choices)}")
    return value


def first_line(error: BaseException) -> str:
    """The gist of a library's exception, whose message may run to a page."""
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__
