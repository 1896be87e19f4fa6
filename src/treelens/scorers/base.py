"""What every scorer is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Iterator, Sequence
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


@dataclass(frozen=True)
class Options:
    checkpoint: Checkpoint | None = None
    weights: Path | None = None
    device: str = "auto"
    precision: str = "float32"
    context_words: int = 0
    protocol: str = "hoover2021"
    seed: int = 0

    @property
    def model(self) -> Checkpoint:
        if self.checkpoint is None:
            raise TreelensError("this method needs a model")
        return self.checkpoint


class BaseScorer(ABC):
    """`causal` says that only the lower triangle is defined. `facts` go into the provenance record."""

    channels: Sequence[Channel] = ((None, None),)
    causal = False

    def __init__(self, options: Options) -> None:
        self.options = options
        self.facts: dict[str, Any] = {}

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
                yield Scored(sentence.position, sentence.sent_id, len(sentence.words), matrix.astype(np.float32)[None])


def load_scorer(method: str, options: Options) -> BaseScorer:
    scorer: BaseScorer = import_module(METHODS[choose("method", method, METHODS)]).Scorer(options)
    return scorer
