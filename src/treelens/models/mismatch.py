"""What to say when a model's weights and its config disagree, whichever code loaded them."""

import re
from collections.abc import Iterable, Sequence
from functools import cache

from treelens.errors import TreelensError, log


@cache
def warn_once(message: str) -> None:
    """One job may load a model, or its tokenizer, several times."""
    log.warning("warning: %s", message)


def wrong_shape(model: str, tensor: str, stored: Sequence[int], expected: Sequence[int]) -> TreelensError:
    return TreelensError(
        f"model '{model}': its weights do not fit its config.json "
        f"({tensor} has shape {tuple(stored)}, where the config gives {tuple(expected)})"
    )


def warn_of_unused_layers(model: str, unused: Iterable[str], used: Iterable[str]) -> None:
    """Like transformers, we build only the layers that the config asks for. An unused head is no cause to warn."""

    def without_numbers(name: str) -> str:
        return re.sub(r"\.\d+\.", ".", name)

    in_layers = {without_numbers(name) for name in used if without_numbers(name) != name}
    if left_out := [name for name in unused if without_numbers(name) in in_layers]:
        warn_once(f"model '{model}' has more layers than its config.json asks for; {min(left_out)} and more are unused")
