"""Rewrites the list of keys in config.md from the config's pydantic models.

python docs/update_config.py

A key's description is the docstring under its field, or else the field's `description`. A field with neither is
described as in a base class, or else as the key of that name in `treelens.plan.sections`. The docstrings are read here
and not by pydantic, which would parse the source in every job.
"""

import ast
import inspect
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from textwrap import dedent
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import yaml
from pydantic import AfterValidator
from pydantic.fields import FieldInfo

from treelens.core.section import Section, one_of
from treelens.core.system import ModelRef
from treelens.plan import sections
from treelens.plan.config import General
from treelens.plan.method import ConfigSection
from treelens.plan.study import config_sections

PAGE = Path(__file__).with_name("config.md")
MARKER = "<!-- update_config.py writes the rest. -->\n"
TYPE_NAMES = {bool: "boolean", int: "integer", float: "number", str: "text"}


@dataclass(frozen=True)
class Key:
    name: str
    type: str
    default: str
    description: str

    def line(self) -> str:
        facts = self.type if self.default == "unset" else f"{self.type}; {self.default}"
        return f"- `{self.name}` ({facts}): {self.description}"

    def mention(self, usual: "Key") -> str:
        """Its name, and whatever differs from the `usual` key that is described in its place."""
        differences = [own for own, other in [(self.type, usual.type), (self.default, usual.default)] if own != other]
        return f"`{self.name}` ({'; '.join(differences)})" if differences else f"`{self.name}`"


def is_section(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, Section)


def one_line(text: str | None) -> str:
    return " ".join((text or "").split())


@cache
def own_descriptions(section: type[Section]) -> dict[str, str]:
    (definition,) = ast.parse(dedent(inspect.getsource(section))).body
    described = {name: field.description for name, field in section.model_fields.items() if field.description}
    for field, following in pairwise(definition.body):
        if isinstance(field, ast.AnnAssign) and isinstance(following, ast.Expr):
            described[field.target.id] = one_line(following.value.value)
    return described


def description(section: type[Section], name: str) -> str:
    common = [value for public, value in vars(sections).items() if not public.startswith("_")]
    for candidate in filter(is_section, [*section.__mro__, *common]):
        if name in own_descriptions(candidate):
            return own_descriptions(candidate)[name]
    raise LookupError(f"{section.__name__}.{name} has no description: write a docstring under the field")


def choices(names: Any) -> str:
    *others, last = [f"`{name}`" for name in names]
    return f"{', '.join(others)} or {last}" if others else last


def type_name(annotation: Any, metadata: Any = ()) -> str:
    for check in metadata:
        if isinstance(check, AfterValidator) and check.func.__qualname__.startswith(f"{one_of.__name__}."):
            return choices(inspect.getclosurevars(check.func).nonlocals["choices"]())
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return type_name(arguments[0], arguments[1:])
    if origin in (Union, UnionType):
        return " or ".join(type_name(each) for each in arguments if each is not NoneType)
    if origin is Literal:
        return choices(arguments)
    if origin is list:
        return f"list of {type_name(arguments[0])}"
    if annotation is ModelRef:
        return "[models](#a-model)"
    return "mapping" if origin is dict or is_section(annotation) else TYPE_NAMES[annotation]


def default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default in (None, [], {}):
        return "unset"
    return f"default `{yaml.safe_dump([field.default], default_flow_style=True).strip()[1:-1]}`"


def keys_of(section: type[Section]) -> list[Key]:
    """Without those that are sections themselves."""
    return [
        Key(name, type_name(field.annotation, field.metadata), default(field), description(section, name))
        for name, field in section.model_fields.items()
        if not is_section(field.annotation)
    ]


def shared_keys(declared: list[ConfigSection]) -> dict[tuple[str, str], Key]:
    """By name and description, those that several sections have, each with its commonest type and default."""
    uses: dict[tuple[str, str], Counter[Key]] = defaultdict(Counter)
    for each in declared:
        for key in keys_of(each.keys):
            uses[key.name, key.description][key] += 1
    return {meaning: keys.most_common(1)[0][0] for meaning, keys in sorted(uses.items()) if keys.total() > 1}


def method_blocks(declared: ConfigSection, shared: dict[tuple[str, str], Key]) -> Iterator[str]:
    keys = {key: shared.get((key.name, key.description)) for key in keys_of(declared.keys)}
    mentions = sorted(key.mention(usual) for key, usual in keys.items() if usual)
    yield f"### `{declared.name}`"
    yield one_line(declared.keys.__doc__)
    yield f"Shared keys: {', '.join(mentions)}." if mentions else ""
    yield "\n".join(key.line() for key, usual in keys.items() if not usual)
    for name, field in declared.keys.model_fields.items():
        for entry in filter(is_section, get_args(field.annotation)):
            yield f"Each of `{name}` takes:"
            yield "\n".join(key.line() for key in keys_of(entry))


def blocks() -> Iterator[str]:
    yield "## Top level"
    yield "\n".join(key.line() for key in keys_of(General))
    for name, field in General.model_fields.items():
        if is_section(field.annotation):
            yield f"### `{name}`"
            yield one_line(field.annotation.__doc__)
            yield "\n".join(key.line() for key in keys_of(field.annotation))
    yield "### A model"
    yield "\n".join(key.line() for key in keys_of(sections._ModelKeys))

    declared = config_sections()
    shared = shared_keys(declared)
    yield "## Keys that several sections share"
    yield "Each section below names those that it takes, with any type or default of its own."
    yield "\n".join(key.line() for key in shared.values())
    yield "## Sections"
    single = choices(each.name for each in declared if not each.repeatable)
    yield f"Each may also be a list of sections with different settings, unless it is {single}."
    for each in declared:
        yield from method_blocks(each, shared)


def page() -> str:
    introduction, _ = PAGE.read_text("utf-8").split(MARKER)
    return introduction + MARKER + "".join(f"\n{block}\n" for block in blocks() if block)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
