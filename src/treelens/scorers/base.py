"""What every scorer is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError, choose
from treelens.models.checkpoint import Checkpoint
from treelens.scorers import METHODS
from treelens.store.scores import Channel, Scored

TRAINED_ON = "the model was trained on this very sentence"
UNSEEN_TAG = "the probe never saw the"


@dataclass(frozen=True)
class Options:
    """A model is a `checkpoint` or a `file`. `weights` were trained on top of it, and `stored` is its attention."""

    checkpoint: Checkpoint | None = None
    file: Path | None = None
    weights: Path | None = None
    stored: Path | None = None
    variant: str = "pretrained"
    device: str = "auto"
    precision: str = "float32"
    context_words: int = 0
    protocol: str = "hoover2021"
    seed: int = 0
    allow_overlap: bool = False

    @property
    def model(self) -> Checkpoint:
        if self.checkpoint is None:
            raise TreelensError("this method needs a model")
        return self.checkpoint

    @property
    def model_file(self) -> Path:
        if self.file is None or not self.file.is_file():
            raise TreelensError(f"this method's model is a file, and there is no file '{self.file}'")
        return self.file


class BaseScorer(ABC):
    """`causal` says that only the lower triangle is defined.

    `facts` go into the provenance record. `named` holds those of the system's columns that only its files can tell.
    """

    channels: Sequence[Channel] = ((None, None),)
    causal = False

    def __init__(self, options: Options) -> None:
        self.options = options
        self.facts: dict[str, Any] = {}
        self.named: dict[str, Any] = {}

    def named_in(self, system: Mapping[str, Any]) -> dict[str, Any]:
        """`system`, with its gaps filled from `named`."""
        return {**system, **{name: value for name, value in self.named.items() if system.get(name) is None}}

    @abstractmethod
    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        """One result, in order, for each sentence whose position is wanted. The others serve as context."""


class Baseline(BaseScorer):
    """A scorer that needs no model."""

    @abstractmethod
    def matrix(self, sentence: Sentence, generator: np.random.Generator) -> NDArray[Any]:
        """The (words, words) scores."""

    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        for sentence in sentences:
            if sentence.position in wanted:
                # A stream for each sentence, so that sampling does not change its scores.
                matrix = self.matrix(sentence, np.random.default_rng([self.options.seed, sentence.position]))
                yield blank(sentence, matrices=matrix.astype(np.float32)[None])


def blank(sentence: Sentence, **known: Any) -> Scored:
    return Scored(sentence.position, sentence.sent_id, len(sentence.words), **known)


def load_scorer(method: str, options: Options) -> BaseScorer:
    scorer: BaseScorer = import_module(f"treelens.scorers.{choose('method', method, METHODS)}").Scorer(options)
    return scorer
