"""One scorer asked for without a config: by `treelens score`, or from Python."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from treelens.config.fields import changed_keys
from treelens.core.decoding import DEPENDENT_TO_HEAD, DIRECTIONS, ROOTS, SYMMETRISATIONS, Decoding
from treelens.core.input_format import SPACINGS, InputFormat
from treelens.core.system import PRECISIONS, RANDOM_WEIGHTS, SystemId, variant_name
from treelens.decoding.decoders import DECODERS
from treelens.errors import TreelensError, choose
from treelens.evaluation.protocol_registry import PROTOCOLS
from treelens.models.checkpoint import split_revision
from treelens.registry.method import Method, Option, check_root
from treelens.registry.methods import METHODS, scoring_methods
from treelens.scoring.run import parameters_of


@dataclass(frozen=True)
class ScoreRequest:
    """`model` is a name, a folder or a file, as the user gave it. See `treelens.scorer` for the rest."""

    method: Method
    model: str | None = None
    tokenizer: str | None = None
    language: str = "und"
    context_words: int = 0
    precision: str = "float32"
    device: str = "auto"
    seed: int = 0
    trust_remote_code: bool = False
    probe: Path | None = None
    random_weights: bool = False
    allow_overlap: bool = False
    max_words: int | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    input_format: InputFormat = InputFormat()
    allow_unused_weights: bool = False

    def __post_init__(self) -> None:
        """An option that the method would ignore is an error."""
        method = self.method
        choose("precision", self.precision, PRECISIONS)
        if bool(method.model) != bool(self.model):
            raise TreelensError(f"method '{method.name}' {'needs a' if method.model else 'takes no'} model")
        if self.context_words < 0 or self.seed < 0:
            raise TreelensError("the context words and the seed cannot be negative")
        if method.model == "file" and self.precision != "float32":
            raise TreelensError(f"method '{method.name}' runs only in float32")
        if self.tokenizer is not None and method.model != "transformer":
            raise TreelensError(f"method '{method.name}' takes no tokenizer")
        choose("spacing", self.input_format.spacing, SPACINGS)
        if not isinstance(self.input_format.chat_template, bool):
            raise TreelensError("chat_template is True or False; the template itself is the tokenizer's")
        if method.model != "transformer" and (changed := self.input_format.differences(InputFormat())):
            raise TreelensError(f"method '{method.name}' runs no transformer, so it takes no {min(changed)}")
        check_option(method, "context_words", self.context_words, "context words")
        check_option(method, "probe", self.probe, "probe")
        check_option(method, "allow_overlap", self.allow_overlap, "overlap")
        check_option(method, "random_weights", self.random_weights, "random weights")

    def word_limit(self) -> int | None:
        return self.max_words or self.method.max_words

    def system(self) -> SystemId:
        options = self.method.options
        system = SystemId(self.language, self.method.name, self.model, seed=self.seed if "seed" in options else None)
        if self.method.config == "usual" and self.method.parameters:
            changed = changed_keys(parameters_of(self.method, self.parameters))
            system = replace(system, variant=variant_name(changed))
        if self.model is None or self.method.model != "transformer":
            return system
        system = replace(system, model=split_revision(self.model)[0], precision=self.precision)
        if "context_words" in options:
            system = replace(system, context_words=self.context_words)
        if self.random_weights:
            system = replace(system, variant=RANDOM_WEIGHTS, seed=self.seed)
        return system


def scoring_method(name: str) -> Method:
    return METHODS[choose("method", name, scoring_methods())]


def check_option(method: Method, option: Option, value: Any, wording: str) -> None:
    if value and option not in method.options:
        takers = [other.name for other in METHODS if option in other.options]
        raise TreelensError(f"method '{method.name}' takes no {wording}; that is for {' and '.join(takers)}")


def requested_decoding(
    method: Method,
    protocol: str | None = None,
    decoder: str | None = None,
    symmetrisation: str | None = None,
    absolute: bool | None = None,
    direction: str | None = None,
    root: str | None = None,
) -> Decoding:
    """The method's usual decoding, but for what is given. Its symmetrisation is settled once the model is known."""
    usual = method.decoding
    chosen = DECODERS[decoder or usual.decoder]
    decoding = Decoding(
        decoder=chosen.name,
        symmetrisation=choose("symmetrisation", symmetrisation, SYMMETRISATIONS) if symmetrisation else None,
        absolute=usual.absolute if absolute is None else absolute,
        protocol=PROTOCOLS[protocol or usual.protocol].name,
    )
    if not chosen.directed:
        if direction or root:
            raise TreelensError(f"decoder '{chosen.name}' is undirected, so it takes no direction or root")
        return decoding
    if symmetrisation:
        raise TreelensError(f"decoder '{chosen.name}' is directed, so it takes no symmetrisation")
    direction = choose("direction", direction or DEPENDENT_TO_HEAD, DIRECTIONS)
    decoding = replace(decoding, direction=direction, root=choose("root", root or method.usual_root, ROOTS))
    check_root(method, decoding)
    return decoding
