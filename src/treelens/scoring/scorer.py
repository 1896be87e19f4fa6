"""The classes that a method's scorer extends."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from treelens.core.channel import ONLY_CHANNEL, Channel
from treelens.core.input_format import FedInput, InputFormat
from treelens.core.system import PRETRAINED, SystemId
from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError
from treelens.models.checkpoint import Checkpoint
from treelens.models.model import Model
from treelens.scoring.arrays import ArrayChecker
from treelens.store.scores import Scored

TRAINED_ON = "the model was trained on this very sentence"


@dataclass(frozen=True)
class ScorerSetup:
    """What a scorer is built from.

    Attributes:
        transformer, file: Its model, of whichever kind the method takes. Read them through `model`, `checkpoint`
            and `model_file`.
        weights: Something that was trained on top of the model, such as a probe.
        stored: Another system's scores.parquet, which this one builds on.
        protocol: For a scorer whose matrices depend on which words are kept.
        parameters: An instance of the method's own `parameters`, if it declares any.
    """

    transformer: Model | None = None
    file: Path | None = None
    weights: Path | None = None
    stored: Path | None = None
    variant: str = PRETRAINED
    device: str = "auto"
    precision: str = "float32"
    context_words: int = 0
    protocol: str = "hoover2021"
    seed: int = 0
    allow_overlap: bool = False
    parameters: Any = None
    input_format: InputFormat = InputFormat()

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
    """

    channels: Sequence[Channel] = (ONLY_CHANNEL,)
    causal = False
    fed: FedInput | None = None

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


def trained_on_it(sentence: Sentence) -> Scored:
    """The result for a sentence that the model has learnt from."""
    return scored(sentence, skipped=TRAINED_ON, wrong_model=True)
