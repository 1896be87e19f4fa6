"""The config file's keys, their defaults, and errors that name the key."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from treelens.errors import TreelensError, suggestion
from treelens.scorers import BASELINES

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


def _baseline(name: str) -> str:
    if name not in BASELINES:
        raise ValueError(f"choose from {', '.join(BASELINES)}, not '{name}'{suggestion(name, BASELINES)}")
    return name


def _quoted(value: Any) -> Any:
    if isinstance(value, bool | int | float):
        raise ValueError(f"YAML did not read this as text but as {value!r}; put it in quotes")  # 2.10, or `no`
    return value


Text = Annotated[str, BeforeValidator(_quoted), Field(min_length=1)]
Listed = Annotated[list[T], BeforeValidator(_listed), AfterValidator(_distinct)]
Several = Annotated[Listed[T], Field(min_length=1)]
Sections = Annotated[list[T], BeforeValidator(lambda value: [] if _switched_off(value) is None else _listed(value))]
Values = Literal["absolute", "signed"]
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
    languages: Listed[Text] = []
    files: dict[Text, Several[Text]] = {}
    bundled: Annotated[list[Literal["en", "de", "fr"]], BeforeValidator(_listed)] = []
    sample: PositiveInt | None = None
    seed: NonNegativeInt = 0
    mirror: Text | None = None
    skip_missing: bool = False
    skip_invalid: bool = False


class Baselines(Section):
    methods: Several[Annotated[str, AfterValidator(_baseline)]] = ["adjacent"]
    seed: NonNegativeInt = 0


class Attention(Section):
    models: Several[Text]
    languages: Several[Text] | None = None
    sample: PositiveInt | None = None
    weights: Several[Literal["pretrained", "random"]] = ["pretrained"]
    prefix_alignment: bool = False
    protocols: Several[Protocol] = ["ravishankar2021"]
    decoders: Several[Decoder] = ["mst"]


class Pmi(Section):
    """What every estimate of PMI has."""

    languages: Several[Text] | None = None
    sample: PositiveInt | None = None
    protocols: Several[Protocol] = ["hoover2021"]
    decoders: Several[Decoder] = ["projective", "mst"]
    symmetrisations: Several[Literal["sum", "triu", "tril", "max"]] = ["sum"]
    values: Several[Values] = ["absolute", "signed"]


class Trained(Section):
    """What every small trained model has."""

    seed: NonNegativeInt = 0
    checkpoint_seconds: NonNegativeInt = 300


class Validated(Trained):
    """One that stops early."""

    train: Listed[Text] = []
    validation: Several[Text]
    patience: PositiveInt = 3
    batch_size: PositiveInt = 32

    @model_validator(mode="after")
    def _held_out(self) -> Self:
        if both := set(self.train) & set(self.validation):
            raise ValueError(f"'{min(both)}' is under both `train` and `validation`")
        return self


class Cpmi(Pmi):
    models: Several[Text]
    context_words: NonNegativeInt = 0
    precision: Precision | None = None
    shard_sentences: PositiveInt = 50


class PosCpmi(Cpmi, Validated):
    train: Several[Text]
    probes: Several[Literal["linear", "bottleneck"]] = ["linear"]
    tags: Several[Literal["upos", "xpos"]] = ["upos"]
    epochs: PositiveInt = 10
    learning_rate: PositiveFloat = 3e-3
    beta: NonNegativeFloat = 1e-5


class WordModel(Pmi, Trained):
    train: Listed[Text] = []
    text: Listed[Text] = []
    lowercase: bool = True
    min_count: PositiveInt = 2
    embedding_size: PositiveInt = 200
    epochs: PositiveInt = 15


class Word2Vec(WordModel):
    model: Text | None = None
    values: Several[Values] = ["signed"]
    window: PositiveInt = 5
    negative: PositiveInt = 15
    workers: PositiveInt = 1

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.model) == bool(self.train or self.text):
            raise ValueError("give either a `model`, or `train` or `text` to train one on")
        return self


class Lstm(WordModel, Validated):
    models: Several[Literal["lstm", "onlstm", "onlstm_syd"]] = ["lstm"]
    vocabulary: PositiveInt = 10_000
    hidden_size: PositiveInt = 400
    layers: PositiveInt = 2
    chunk_size: PositiveInt = 10
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.4
    mask_rate: Annotated[float, Field(gt=0, lt=1)] = 0.1
    distance_weight: PositiveFloat = 0.75
    learning_rate: PositiveFloat = 4e-3

    @model_validator(mode="after")
    def _can_train(self) -> Self:
        if not self.train and ("onlstm_syd" in self.models or not self.text):
            raise ValueError("give treebanks under `train`; plain `text` will do for all but onlstm_syd")
        if self.models != ["lstm"] and (self.hidden_size % self.chunk_size or self.embedding_size % self.chunk_size):
            raise ValueError("`chunk_size` must divide `embedding_size` and `hidden_size`")
        if "triu" in self.symmetrisations:
            raise ValueError("the symmetrisation 'triu' is not defined for a left-to-right model")
        return self


class Ensemble(Trained):
    models: Several[Text]
    languages: Several[Text] | None = None
    selection_languages: Listed[Text] = []
    selection_positions: PositiveInt = 500
    gold_trees: PositiveInt | None = None
    curve: Listed[PositiveInt] = []
    unseen_folds: NonNegativeInt = 0
    random_weights: bool = False
    allow_overlap: bool = False
    epochs: PositiveInt = 3
    batch_size: PositiveInt = 16
    learning_rate: PositiveFloat = 0.15
    protocols: Several[Protocol] = ["ravishankar2021"]
    decoders: Several[Decoder] = ["projective", "mst"]

    @model_validator(mode="after")
    def _can_select(self) -> Self:
        if not self.selection_languages and (self.gold_trees or self.curve or self.unseen_folds or self.random_weights):
            raise ValueError("without `selection_languages` the bundled ensemble is used, and nothing is selected")
        if self.unseen_folds == 1:
            raise ValueError("`unseen_folds` must be 0, or 2 or more")
        return self


class Imported(Section):
    name: Text
    files: Annotated[dict[Text, Text], Field(min_length=1)]
    sample: PositiveInt | None = None
    protocols: Several[Protocol] = ["hoover2021"]
    decoders: Several[Decoder] = ["mst"]
    symmetrisations: Several[Literal["sum", "product", "triu", "tril", "max"]] = ["sum"]
    values: Several[Values] = ["signed"]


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


class Report(Section):
    sentences: NonNegativeInt = 3
    max_words: PositiveInt = 25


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
    attention: Sections[Attention] = []
    cpmi: Sections[Cpmi] = []
    pos_cpmi: Sections[PosCpmi] = []
    finetune: Annotated[Finetune | None, BeforeValidator(_switched_off)] = None
    word2vec: Annotated[Word2Vec | None, BeforeValidator(_switched_off)] = None
    lstm: Annotated[Lstm | None, BeforeValidator(_switched_off)] = None
    ensemble: Annotated[Ensemble | None, BeforeValidator(_switched_off)] = None
    imported: Sections[Imported] = []
    report: Report = Report()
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
