"""A start for a method that reads a model of transformers one sentence at a time."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from treelens.corpus.sentence import Sentence
from treelens.models.devices.backend import Backend
from treelens.models.passes.network import load_network, without_head
from treelens.models.passes.trial import BodyTrial
from treelens.scoring.scorer import ScorerSetup, SentenceScorer, SkipSentence
from treelens.store.scores import Scored


class TransformerScorer(SentenceScorer):
    """`model` is the pinned model without its head, in evaluation mode, on the job's device and in its precision."""

    def __init__(self, setup: ScorerSetup) -> None:
        super().__init__(setup)
        self._backend = Backend.select(setup.device, setup.precision, setup.model)
        trial = BodyTrial(setup.model, self._backend)
        self._aligner = trial.aligner(setup.input_format)
        self.model: Any = without_head(load_network(setup.model, self._backend, trial.verdict))
        self.facts, self.fed = trial.facts(), self._aligner.fed

    def encode(self, sentence: Sentence) -> tuple[Tensor, list[range]]:
        """The model's input, of shape (1, pieces), and the places of each word's pieces in it.

        Neighbouring words may share a piece. A sentence that is too long for the model is skipped.
        """
        aligned = self._aligner.align(sentence)
        if reason := self._aligner.too_long(aligned):
            raise SkipSentence(reason)
        return self._backend.tensor([aligned.ids]), aligned.spans

    @torch.no_grad()
    def word_states(self, sentence: Sentence) -> Tensor:
        """(1 + layers, words, width): the mean of each word's pieces, in transformers' `hidden_states`."""
        ids, pieces_of_words = self.encode(sentence)
        by_layer = self.model(ids, output_hidden_states=True).hidden_states
        states = torch.cat([of_layer.to(ids.device) for of_layer in by_layer]).float()
        return torch.stack([states[:, pieces.start : pieces.stop].mean(1) for pieces in pieces_of_words], 1)

    @torch.no_grad()
    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        for sentence in sentences:
            for result in super().score([sentence], wanted):
                yield replace(result, **self._aligner.align(sentence).counts())
