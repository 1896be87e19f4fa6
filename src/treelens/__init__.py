"""How much dependency syntax can be read out of a language model?

The names in `__all__` are the public API, described in docs/api.md. Every other module may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = [
    "Scores",
    "Sentence",
    "TreelensError",
    "Trees",
    "compare",
    "decode",
    "evaluate",
    "load_scores",
    "load_table",
    "load_trees",
    "read_treebank",
    "score",
    "scorer",
]

if TYPE_CHECKING:
    from treelens.api import (
        Scores,
        Trees,
        compare,
        decode,
        evaluate,
        load_scores,
        load_table,
        load_trees,
        read_treebank,
        score,
        scorer,
    )
    from treelens.corpus.sentence import Sentence
    from treelens.errors import TreelensError


def __getattr__(name: str) -> Any:
    # Late, so that a job or a command imports only what it uses.
    if name in __all__:
        return getattr(import_module("treelens.api"), name)
    raise AttributeError(f"module 'treelens' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
