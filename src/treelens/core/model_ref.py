"""A model as a config names it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelRef:
    """`source` and `tokenizer` are each a hub name, `name@revision` or a folder. `name` is what tables call it.

    A checkpoint of a `series` has the `step` of training at which it was saved.
    """

    source: str
    name: str | None = None
    tokenizer: str | None = None
    series: str | None = None
    step: int | None = None


def step_name(series: str, step: int) -> str:
    """What tables call one checkpoint of a series."""
    return f"{series}-step{step}"
