"""The methods that are known: the built-in ones, and those of installed packages and of a study's plug-ins."""

from functools import cache
from importlib import import_module, metadata

from treelens.core.registry import Registry
from treelens.errors import TreelensError, first_line
from treelens.registry.method import Method

ENTRY_POINTS = "treelens.methods"
_loading = False


def load_installed() -> None:
    """Import whatever declares a method. One may look up others meanwhile, which must not start this again."""
    global _loading
    if _loading:
        return
    _loading = True
    try:
        _import_declarations()
    finally:
        _loading = False


@cache
def _import_declarations() -> None:
    package = import_module("treelens.methods")
    for folder in package.BUILT_IN:
        for method in import_module(f"{package.__name__}.{folder}").DECLARED:
            METHODS.add(method)
    for entry_point in metadata.entry_points(group=ENTRY_POINTS):
        try:
            loaded = entry_point.load()
        except Exception as error:  # someone else's code can raise anything
            raise TreelensError(f"the plug-in {entry_point.value} does not load: {first_line(error)}") from error
        if isinstance(loaded, Method):  # or else a module, which has registered its own
            METHODS.add(loaded)
            METHODS.declared_in.setdefault(loaded.name, entry_point.module)


METHODS: Registry[Method] = Registry("method", load_installed)


def scoring_methods() -> list[str]:
    """The names that `--method` and `treelens.score` take."""
    return [method.name for method in METHODS if method.scorer]
