"""A model as a config names it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelRef:
    """`source` and `tokenizer` are each a hub name, `name@revision` or a folder. `name` is what tables call it."""

    source: str
    name: str | None = None
    tokenizer: str | None = None
