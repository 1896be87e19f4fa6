"""The kinds of value that a config's keys hold."""

import re
from collections.abc import Callable, Container, Iterable, Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    ValidationInfo,
    field_serializer,
    model_validator,
)

from treelens.core.model_ref import ModelRef, step_name
from treelens.decoding.decoders import DECODERS
from treelens.errors import suggestion
from treelens.evaluation.protocol_registry import PROTOCOLS

T = TypeVar("T")
_STEP = re.compile(r"\{step(:0\d+d?)?\}")
"""`{step}`, or with leading zeros, `{step:04d}`."""


class Section(BaseModel):
    """A group of keys. An unknown key is an error, and so is `yes` or `no` in place of a number."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True, protected_namespaces=())

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            for key in given:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key '{key}'{suggestion(str(key), cls.model_fields)}")
        return given

    @model_validator(mode="wrap")
    @classmethod
    def _no_truth_value_as_number(cls, given: Any, validate: Callable[[Any], Any]) -> Any:
        section = validate(given)
        if isinstance(given, Mapping):
            for key, value in given.items():
                read = getattr(section, key)
                if _has_truth_value(value) and not _has_truth_value(read) and not isinstance(read, Section):
                    raise ValueError(f"'{key}' takes a number, not yes, no, true or false")
        return section

    @field_serializer("*", mode="wrap", when_used="json")
    def _sets_in_order(self, value: Any, serialise: Callable[[Any], Any]) -> Any:
        """Their order differs from process to process, and stored settings are compared."""
        return sorted(serialise(value), key=repr) if isinstance(value, set | frozenset) else serialise(value)


def changed_keys(section: BaseModel, among: Container[str] | None = None) -> dict[str, Any]:
    """The keys that are not at their defaults, as JSON values. pydantic's `exclude_defaults` misses serialised ones."""
    changed = {
        key
        for key, field in type(section).model_fields.items()
        if (among is None or key in among) and getattr(section, key) != field.get_default(call_default_factory=True)
    }
    return section.model_dump(mode="json", include=changed)


def _has_truth_value(value: Any) -> bool:
    """Directly, or in a list or a mapping of plain values."""
    if isinstance(value, Mapping):
        value = list(value.values())
    return any(isinstance(item, bool) for item in _as_list(value))


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _distinct(values: list[T]) -> list[T]:
    for index, value in enumerate(values):
        if value in values[:index]:
            raise ValueError(f"lists {value.source if isinstance(value, ModelRef) else value!r} twice")
    return values


def _really_text(value: Any) -> Any:
    if isinstance(value, bool | int | float):
        raise ValueError(f"YAML did not read this as text but as {value!r}; put it in quotes")  # 2.10, or `no`
    return value


def all_as_none(value: Any) -> Any:
    return None if value == "all" else value


def _all_languages_as_none(value: Any, info: ValidationInfo) -> Any:
    """Unless a treebank of the user's has that very name."""
    return value if "all" in (info.context or {}).get("treebank_names", ()) else all_as_none(value)


def one_of(choices: Callable[[], Iterable[str]]) -> AfterValidator:
    """Check a name against choices that are known only once the plug-ins have loaded."""

    def check(name: str) -> str:
        names = list(choices())
        if name not in names:
            raise ValueError(f"choose from {', '.join(names)}, not '{name}'{suggestion(name, names)}")
        return name

    return AfterValidator(check)


Text = Annotated[str, BeforeValidator(_really_text), Field(min_length=1)]
Listed = Annotated[list[T], BeforeValidator(_as_list), AfterValidator(_distinct)]
"""A list without repeats, for which one value will do."""
Several = Annotated[Listed[T], Field(min_length=1)]
"""The same, and not empty."""
CountOrAll = Annotated[Annotated[int, Field(gt=0)] | None, BeforeValidator(all_as_none)]
Languages = Annotated[Several[Text] | None, BeforeValidator(_all_languages_as_none)]
"""Some of the study's treebanks. None stands for all of them."""
ProtocolName = Annotated[str, one_of(PROTOCOLS.names)]
DecoderName = Annotated[str, one_of(DECODERS.names)]
Precision = Literal["float32", "bfloat16"]
Symmetrisation = Literal["sum", "product", "triu", "tril", "max"]
Root = Literal["best", "first", "gold", "predicted"]
Values = Literal["absolute", "signed"]


class _ModelKeys(Section):
    """One model, or a series with its `steps`. A resolved config lists each checkpoint, with its own `step`."""

    source: Text
    name: Text | None = None
    tokenizer: Text | None = None
    series: Text | None = None
    steps: Several[NonNegativeInt] | None = None
    step: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _is_one_model_or_a_series(self) -> Self:
        if (self.series is None) != (self.steps is None and self.step is None):
            raise ValueError("`series` and `steps` go together")
        if self.steps is None:
            return self
        if self.name or self.step is not None:
            raise ValueError("a series with `steps` names its own checkpoints, so it takes no `name` and no `step`")
        if not _STEP.search(self.source):
            raise ValueError(f"the `source` of series '{self.series}' needs {{step}} where the steps differ")
        return self

    def models(self) -> list[ModelRef]:
        if self.series is None or self.steps is None:
            return [ModelRef(self.source, self.name, self.tokenizer, self.series, self.step)]
        return [
            ModelRef(
                source=_at_step(self.source, step),
                name=step_name(self.series, step),
                tokenizer=self.tokenizer and _at_step(self.tokenizer, step),
                series=self.series,
                step=step,
            )
            for step in self.steps
        ]


def _at_step(template: str, step: int) -> str:
    return _STEP.sub(lambda field: field[0].format(step=step), template)


def _as_model_refs(given: Any) -> list[ModelRef]:
    models = []
    for value in _as_list(given):
        if isinstance(value, ModelRef):
            models.append(value)
        else:
            models += _ModelKeys.model_validate(value if isinstance(value, Mapping) else {"source": value}).models()
    return models


Models = Annotated[Several[ModelRef], BeforeValidator(_as_model_refs)]
"""Each is a hub name, `name@revision`, a folder, or a mapping with `source` and any of `name` and `tokenizer`.

A mapping with `series` and `steps` stands for one model at each step.
"""
