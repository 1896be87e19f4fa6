"""A checksum of the code that a stage runs, since Snakemake does not notice when an imported module changes."""

import ast
from functools import cache
from pathlib import Path

from treelens.store.files import digest, sha256

PACKAGE = Path(__file__).parents[1]

# These find, name and record files, but have no say in what a file holds.
_NEUTRAL = {
    f"treelens{name}"
    for name in (
        *("", ".errors", ".runtime", ".scorers", ".stages.task"),
        *(".corpus.catalogue", ".corpus.fetch", ".models.checkpoint"),
        *(".store.environment", ".store.files", ".store.provenance"),
    )
}


def _file(module: str) -> Path | None:
    path = PACKAGE.joinpath(*module.split(".")[1:])
    return next((file for file in (path.with_suffix(".py"), path / "__init__.py") if file.is_file()), None)


@cache
def _inspect(module: str) -> tuple[str, set[str]]:
    """(checksum, imports). Comments, docstrings and layout do not count; a data file named after the module does."""
    file = _file(module)
    assert file is not None
    tree = ast.parse(file.read_bytes())
    imports: set[str] = set()
    data = [sha256(path) for path in sorted(file.parent.glob(f"{file.stem}.*")) if path != file]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            imports.update([node.module, *(f"{node.module}.{alias.name}" for alias in node.names)])
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [
                line for line in body if not (isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant))
            ]
    ours = {name for name in imports if name.startswith("treelens.") and _file(name)}
    return digest([ast.unparse(tree), data]), ours - _NEUTRAL


def modules_behind(*roots: str) -> set[str]:
    """The modules and all that they import of this package, at the top or inside a function."""
    seen: set[str] = set()
    pending = set(roots)
    while pending:
        seen.add(module := pending.pop())
        pending |= _inspect(module)[1] - seen
    return seen


@cache
def fingerprint(*roots: str) -> str:
    return digest({module: _inspect(module)[0] for module in modules_behind(*roots)})
