"""The config file's keys, their defaults, and errors that name the key."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from treelens.errors import TreelensError, suggestion

T = TypeVar("T")


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _switched_off(value: Any) -> Any:
    return None if value is False or value == "off" else value


def _distinct(values: list[T]) -> list[T]:
    for index, value in enumerate(values):
        if value in values[:index]:
            raise ValueError(f"lists {value!r} twice")
    return values


def _quoted(value: Any) -> Any:
    if isinstance(value, bool | int | float):
        raise ValueError(f"YAML did not read this as text but as {value!r}; put it in quotes")  # 2.10, or `no`
    return value


Text = Annotated[str, BeforeValidator(_quoted), Field(min_length=1)]
Several = Annotated[list[T], BeforeValidator(_listed), AfterValidator(_distinct), Field(min_length=1)]
Protocol = Literal["ravishankar2021", "hoover2021"]
Decoder = Literal["mst", "projective"]
Precision = Literal["float32", "bfloat16"]
Variant = Literal["all", "key", "query", "kq", "value", "dense", "frozen"]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'{suggestion(str(key), cls.model_fields)}")
        return given


class Treebanks(Section):
    release: Text | None = None
    languages: Annotated[list[Text], BeforeValidator(_listed), AfterValidator(_distinct)] = []
    files: dict[Text, Several[Text]] = {}
    bundled: Annotated[list[Literal["en", "de", "fr"]], BeforeValidator(_listed)] = []
    sample: PositiveInt | None = None
    seed: NonNegativeInt = 0
    mirror: Text | None = None
    skip_missing: bool = False
    skip_invalid: bool = False


class Baselines(Section):
    methods: Several[Literal["adjacent", "random", "length_matched"]] = ["adjacent"]
    seed: NonNegativeInt = 0


class Attention(Section):
    models: Several[Text]
    languages: Several[Text] | None = None
    protocols: Several[Protocol] = ["ravishankar2021"]
    decoders: Several[Decoder] = ["mst"]


class Cpmi(Section):
    models: Several[Text]
    languages: Several[Text] | None = None
    sample: PositiveInt | None = None
    context_words: NonNegativeInt = 0
    precision: Precision | None = None
    shard_sentences: PositiveInt = 50
    protocols: Several[Protocol] = ["hoover2021"]
    decoders: Several[Decoder] = ["projective", "mst"]
    symmetrisations: Several[Literal["sum", "triu", "tril", "max"]] = ["sum"]
    values: Several[Literal["absolute", "signed"]] = ["absolute", "signed"]


class Finetune(Section):
    model: Several[Text]
    train_languages: Several[Text]
    languages: Several[Text] | None = None
    variants: Several[Variant] = ["all"]
    data_modes: Several[Literal["held_out", "paper"]] = ["held_out"]
    seeds: Several[NonNegativeInt] = [0]
    epochs: PositiveInt = 20
    steps: PositiveInt | None = None
    batch_size: PositiveInt = 32
    encoder_learning_rate: PositiveFloat = 3e-5
    parser_learning_rate: PositiveFloat = 1e-3
    max_gradient_norm: PositiveFloat = 5.0
    mixed_precision: bool = True
    checkpoint_seconds: NonNegativeInt = 300
    test_sets: dict[Text, Text | None] = {}


class Cluster(Section):
    account: Text | None = None
    cpu_partition: Text | None = None
    gpu_partition: Text | None = None
    gpu_model: Text | None = None
    gpus: bool = True


class Config(Section):
    results: Text = "results"
    treebanks: Treebanks
    baselines: Baselines = Baselines()
    attention: Annotated[Attention | None, BeforeValidator(_switched_off)] = None
    cpmi: Annotated[
        list[Cpmi], BeforeValidator(lambda value: [] if _switched_off(value) is None else _listed(value))
    ] = []
    finetune: Annotated[Finetune | None, BeforeValidator(_switched_off)] = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Precision = "float32"
    threads: PositiveInt = 4
    keep_matrices: bool = True
    trust_remote_code: bool = False
    cluster: Cluster = Cluster()


def load_config(given: Mapping[str, Any]) -> Config:
    try:
        return Config.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(part for part in fault["loc"] if isinstance(part, str) and part != "[key]")
        cause = fault["msg"].removeprefix("Value error, ")
        if fault["type"] not in ("value_error", "missing"):
            cause += f", not {fault['input']!r}"
        raise TreelensError(f"config{f' key {key}' if key else ''}: {cause}") from None
