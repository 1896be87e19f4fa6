"""A model as the user gives it: files, or an object in memory. Imports no torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import Any

from treelens.errors import TreelensError
from treelens.models import library
from treelens.models.checkpoint import Checkpoint, locate, locate_tokenizer
from treelens.models.in_memory import InMemoryModel

Model = Checkpoint | InMemoryModel


def open_model(
    model: Any,
    tokenizer: Any = None,
    trust_remote_code: bool = False,
    with_chat_template: bool = False,
    allow_unused_weights: bool = False,
) -> Model:
    """`model` and `tokenizer` are each a hub name, a folder or an object of transformers."""
    tokenizer_name = str(tokenizer) if isinstance(tokenizer, str | PathLike) else None
    if isinstance(model, str | PathLike):
        if tokenizer is not None and tokenizer_name is None:
            raise TreelensError("a model given by name or folder needs its tokenizer given by name or folder too")
        return locate(str(model), trust_remote_code, tokenizer_name, with_chat_template, allow_unused_weights)
    if tokenizer_name:
        folder = locate_tokenizer(tokenizer_name).folder
        tokenizer = library.load_tokenizer(f"tokenizer '{tokenizer_name}'", folder, trust_remote_code)
    elif trust_remote_code:
        raise TreelensError("trust_remote_code does not apply to a model in memory, which is loaded already")
    return InMemoryModel(model, tokenizer, allow_unused_weights)


@contextmanager
def using(model: Model | None) -> Iterator[None]:
    """Goes round a scorer's construction, and round each of its runs. Only a model in memory needs it."""
    if isinstance(model, InMemoryModel):
        with model.borrowed():
            yield
    else:
        yield
