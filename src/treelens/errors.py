"""The one exception that users see, and the wording helpers for it."""

import difflib
import logging
import traceback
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


PLUG_IN_PACKAGES: set[str] = set()
"""The top-level modules whose code is a plug-in's."""


def plug_in_fault(error: BaseException) -> str | None:
    """If the error arose in or below a plug-in's code: that code's line, and the sentence that it was working on."""
    frames = list(traceback.walk_tb(error.__traceback__))
    theirs = [
        depth
        for depth, (frame, _) in enumerate(frames)
        if frame.f_globals.get("__name__", "").partition(".")[0] in PLUG_IN_PACKAGES
    ]
    if not theirs:
        return None
    (place,) = traceback.StackSummary.extract([frames[theirs[-1]]])
    message = f"the plug-in {place.filename}:{place.lineno} raised {type(error).__name__}: {first_line(error)}"
    lines = [message, f"  line {place.lineno}: {place.line}"]
    nearest_first = (value for frame, _ in reversed(frames[: theirs[-1] + 1]) for value in frame.f_locals.values())
    if sentence := next(
        (value for value in nearest_first if "sent_id" in getattr(type(value), "__annotations__", ())), None
    ):
        text = f": {' '.join(sentence.words)}" if isinstance(sentence.words, Iterable) else ""
        lines.append(f"  sentence {sentence.sent_id}{text}"[:300])
    return "\n".join(lines)
