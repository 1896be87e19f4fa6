"""The classes that a method's scorer extends, and the check on the arrays that a researcher's own code gives."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from treelens.core.readings import ONLY_CHANNEL, Channel, channels_of
from treelens.core.system import HELD_OUT, OVERLAP, FedInput, InputFormat, SystemId
from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError
from treelens.models.loading.checkpoint import Checkpoint
from treelens.models.loading.model import Model
from treelens.store.scores import Scored

SHAPES = "(n, n), (layers, n, n) or (layers, heads, n, n)"


def _as_numpy(array: Any) -> NDArray[Any]:
    if hasattr(array, "detach"):  # a tensor of torch's, which may be on a GPU, in bfloat16 or part of a graph
        array = array.detach().cpu()
        array = array.float() if array.is_floating_point() else array
    return np.asarray(array)


class ArrayChecker:
    """The first sentence's array decides the `stack`, its shape before (n, n), which all later ones must share.

    `origin` begins each error, to say where the arrays come from.
    """

    def __init__(self, origin: str = "", stack: tuple[int, ...] | None = None) -> None:
        self._origin = f"{origin}: " if origin else ""
        self._stack = stack

    @property
    def channels(self) -> list[Channel]:
        return [ONLY_CHANNEL] if self._stack is None else channels_of(self._stack)

    def fault(self, sentence: Sentence, cause: str) -> TreelensError:
        return TreelensError(f"{self._origin}sentence {sentence.sent_id} (position {sentence.position}) {cause}")

    def checked(self, array: Any, sentence: Sentence) -> NDArray[np.float32]:
        """A float32 copy of shape (channels, n, n)."""
        size = len(sentence.words)
        try:
            values = _as_numpy(array)
        except ValueError:
            raise self.fault(sentence, "has rows of scores that differ in length") from None
        if values.dtype.kind not in "fiub":
            raise self.fault(sentence, "has scores that are not real numbers")
        if self._stack is None:
            if not 2 <= values.ndim <= 4 or 0 in values.shape:
                raise self.fault(sentence, f"has scores of shape {values.shape}, which is none of {SHAPES}")
            self._stack = values.shape[:-2]
        expected = (*self._stack, size, size)
        if values.shape != expected:
            raise self.fault(
                sentence,
                f"has {size} words, so its scores should have shape {expected}, not {values.shape}; "
                "give a row to each word, punctuation included, and none to a root or special token",
            )
        with np.errstate(over="ignore"):
            matrices = values.astype(np.float32).reshape(-1, size, size)
        diagonal = np.einsum("cii->ci", matrices)  # no decoder reads it, and many programs leave NaN there
        diagonal[~np.isfinite(diagonal)] = 0
        if not np.isfinite(matrices).all():
            raise self.fault(sentence, "has scores that are NaN, infinite or too large for float32")
        return matrices


@dataclass(frozen=True)
class ScorerSetup:
    """What a scorer is built from.

    Attributes:
        transformer, file: Its model, of whichever kind the method takes. Read them through `model`, `checkpoint`
            and `model_file`.
        weights: Something that was trained on top of the model, such as a probe.
        stored: Another system's scores.parquet, which this one builds on.
        protocol: For a scorer whose matrices depend on which words are kept.
        allow_overlap: Score even the sentences that it learnt from.
        parameters: An instance of the method's own `parameters`, if it declares any.
    """

    transformer: Model | None = None
    file: Path | None = None
    weights: Path | None = None
    stored: Path | None = None
    random_weights: bool = False
    device: str = "auto"
    precision: str = "float32"
    protocol: str = "hoover2021"
    seed: int = 0
    allow_overlap: bool = False
    parameters: Any = None
    input_format: InputFormat = InputFormat()

    @property
    def data_mode(self) -> str:
        """What tables say of a read-out's sentences."""
        return OVERLAP if self.allow_overlap else HELD_OUT

    @property
    def model(self) -> Model:
        if self.transformer is None:
            raise TreelensError("this method needs a model")
        return self.transformer

    @property
    def checkpoint(self) -> Checkpoint:
        """The model, for a method that needs its files."""
        if not isinstance(self.transformer, Checkpoint):
            raise TreelensError("this method needs a model given by its name or folder")
        return self.transformer

    @property
    def model_file(self) -> Path:
        if self.file is None or not self.file.is_file():
            raise TreelensError(f"this method's model is a file, and there is no file '{self.file}'")
        return self.file


class Scorer(ABC):
    """Turns sentences into word-by-word matrices. Most methods can extend the simpler `SentenceScorer`.

    Attributes:
        channels: What each of a sentence's matrices is. It must be right once the first sentence has been scored.
        causal: Whether only the lower triangle is defined, as for a model that reads left to right.
        facts: What the provenance record should say of this run, such as the device.
        fed: What its transformer is fed, if it has one.
        learnt_from: The sentences that it was trained or selected on. It is never asked to score those.
        has_selection_set: Whether it is a read-out, whose user may score those all the same with `allow_overlap`.
    """

    channels: Sequence[Channel] = (ONLY_CHANNEL,)
    causal = False
    fed: FedInput | None = None
    learnt_from: Container[Sentence] = ()
    has_selection_set = False

    def __init__(self, setup: ScorerSetup) -> None:
        self.setup = setup
        self.facts: dict[str, Any] = {}

    def identify(self, system: SystemId) -> SystemId:
        """Fill in those of the system's columns that only the scorer's files can tell."""
        return system

    def costs(self, sentences: Iterable[Sentence], wanted: Container[int]) -> dict[int, float] | None:
        """For a costly scorer, the floating-point operations of each wanted sentence, by position."""
        return None

    @abstractmethod
    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        """One result, in order, for each sentence whose position is wanted. The others serve as context."""


class SkipSentence(Exception):
    """Raise it from `matrices`, with the reason, to leave a sentence out. It is then listed as skipped."""


class SentenceScorer(Scorer):
    """A scorer that takes one sentence at a time.

    Example:
        >>> class Nearness(SentenceScorer):
        ...     def matrices(self, sentence):
        ...         places = np.arange(len(sentence.words))
        ...         return -np.abs(places[:, None] - places)
    """

    def __init__(self, setup: ScorerSetup) -> None:
        super().__init__(setup)
        self._checker = ArrayChecker()

    @abstractmethod
    def matrices(self, sentence: Sentence) -> ArrayLike:
        """For n words, scores of shape (n, n), (layers, n, n) or (layers, heads, n, n): the same kind every time."""

    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        for sentence in sentences:
            if sentence.position not in wanted:
                continue
            try:
                matrices = self._checker.checked(self.matrices(sentence), sentence)
            except SkipSentence as reason:
                yield scored(sentence, skipped=str(reason) or "the scorer gave no reason")
            else:
                self.channels = self._checker.channels
                yield scored(sentence, matrices=matrices)

    def generator(self, sentence: Sentence) -> np.random.Generator:
        """Random numbers for this sentence alone, so that its scores do not depend on which others are scored."""
        return np.random.default_rng([self.setup.seed, sentence.position])


def scored(sentence: Sentence, **known: Any) -> Scored:
    """The result for `sentence`, with the other fields of `Scored` as keywords."""
    return Scored(sentence.position, sentence.sent_id, len(sentence.words), **known)
