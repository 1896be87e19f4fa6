"""Code that is named now and imported when it is needed, so that planning a study loads no numerical library."""

from functools import partial
from importlib import import_module
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")

Reference: TypeAlias = T | str
"""A class or function, or its name as `"package.module:name"`."""


def resolve(reference: Any) -> Any:
    """The class or function that a `Reference` stands for."""
    if not isinstance(reference, str):
        return reference
    module, _, name = reference.partition(":")
    return getattr(import_module(module), name)


def module_of(reference: Any) -> str:
    """The name of the module that defines it, without importing that."""
    if isinstance(reference, str):
        return reference.partition(":")[0]
    while isinstance(reference, partial):
        reference = reference.func
    return str(reference.__module__)
