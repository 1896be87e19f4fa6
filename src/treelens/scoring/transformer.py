"""A start for a method that reads a model of transformers one sentence at a time."""

from collections.abc import Container, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor

from treelens.corpus.sentence import Sentence
from treelens.models.alignment import Aligner
from treelens.models.backend import Backend
from treelens.models.body import load_body
from treelens.scoring.scorer import ScorerSetup, SentenceScorer, SkipSentence
from treelens.store.scores import Scored


class TransformerScorer(SentenceScorer):
    """`model` is the pinned model without its head, in evaluation mode, on the job's device and in its precision."""

    def __init__(self, setup: ScorerSetup) -> None:
        super().__init__(setup)
        self._backend = Backend.select(setup.device, setup.precision, setup.model)
        self._aligner = Aligner(setup.model)
        self.model: Any = load_body(setup.model, self._backend, None, attn_implementation="eager")
        self.facts = self._backend.facts()

    def encode(self, sentence: Sentence) -> tuple[Tensor, list[range]]:
        """The model's input, of shape (1, pieces), and the places of each word's pieces in it.

        A sentence that is too long for the model is skipped.
        """
        aligned = self._aligner.align(sentence.words)
        if reason := self._aligner.too_long(aligned):
            raise SkipSentence(reason)
        return self._backend.tensor([aligned.ids]), [aligned.span(word) for word in range(len(sentence.words))]

    @torch.no_grad()
    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        for sentence in sentences:
            for result in super().score([sentence], wanted):
                aligned = self._aligner.align(sentence.words)
                result.pieces = aligned.bounds[-1] - aligned.bounds[0]
                result.unknown_words = aligned.unknown_words
                yield result
