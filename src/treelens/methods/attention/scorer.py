"""Runs a model over sentences, and pools each head's attention from pieces to words."""

from collections.abc import Container, Iterable, Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from treelens.core.channel import Channel
from treelens.core.system import RANDOM_WEIGHTS
from treelens.corpus.sentence import Sentence
from treelens.models.alignment import Aligned, Aligner
from treelens.models.attention import AttentionModel
from treelens.models.backend import Backend, halving
from treelens.models.batching import by_length, equal_lengths, under_budget
from treelens.models.body import random_weights
from treelens.scoring.scorer import Scorer, ScorerSetup, scored
from treelens.store.scores import Scored
from treelens.store.weights import load_weights

_WINDOW_CELLS = 40_000_000
"""Sentences are sorted by length within a window of this many scores, which bounds memory whatever the corpus."""
_CELLS_PER_SENTENCE = 40_000
"""Counted besides its scores, so that a small model's window, too, holds a bounded number of sentences."""


def _pool(maps: torch.Tensor, aligned: Aligned) -> NDArray[np.float32]:
    """From (channels, pieces, pieces) to (channels, words, words): sum a word's columns and average its rows."""
    places = torch.arange(len(aligned.ids))[:, None]
    bounds = torch.tensor(aligned.bounds)
    piece_in_word = ((bounds[:-1] <= places) & (places < bounds[1:])).to(maps)
    return ((piece_in_word / piece_in_word.sum(0)).T @ (maps @ piece_in_word)).cpu().numpy()


def _replaced_weights(setup: ScorerSetup) -> dict[str, torch.Tensor] | None:
    if setup.variant == RANDOM_WEIGHTS:
        return random_weights(setup.model, setup.seed)
    if setup.weights:
        return load_weights(setup.weights, "parser").part("encoder")
    return None


class AttentionScorer(Scorer):
    def __init__(self, setup: ScorerSetup) -> None:
        super().__init__(setup)
        self._backend = Backend.select(setup.device, setup.precision, setup.model)
        self._model = AttentionModel(setup.model, self._backend, _replaced_weights(setup))
        self.causal = self._model.causal
        self._aligner = Aligner(setup.model, start_token=self.causal)
        self.channels = [
            Channel(layer, head)
            for layer, heads in enumerate(self._model.heads_by_layer, 1)
            for head in range(1, heads + 1)
        ]
        self.facts = self._backend.facts()

    def _align(self, words: Sequence[str]) -> Aligned:
        return self._aligner.align(words)

    @torch.inference_mode()
    def _run(self, batch: Sequence[Aligned]) -> list[NDArray[np.float32]]:
        groups = equal_lengths(batch, self._backend.device)
        maps = [sentence for group in self._model.maps(groups) for sentence in group]
        return [_pool(sentence, aligned) for sentence, aligned in zip(maps, batch, strict=True)]

    def _cells(self, sentence: Sentence) -> int:
        return len(self.channels) * len(sentence.words) ** 2 + _CELLS_PER_SENTENCE

    def _score_window(self, window: Sequence[Sentence]) -> Iterator[Scored]:
        inputs = [self._align(sentence.words) for sentence in window]
        readable = [aligned for aligned in inputs if not self._aligner.too_long(aligned)]
        matrices = by_length(readable, self._backend.token_budget, lambda batch: halving(self._run, batch))
        matrices.reverse()  # so that each is let go of as it is passed on
        for sentence, aligned in zip(window, inputs, strict=True):
            reason = self._aligner.too_long(aligned)
            yield scored(
                sentence,
                matrices=None if reason else matrices.pop(),
                pieces=aligned.bounds[-1] - aligned.bounds[0],
                unknown_words=aligned.unknown_words,
                skipped=reason,
            )

    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        chosen = (sentence for sentence in sentences if sentence.position in wanted)
        for window in under_budget(chosen, self._cells, _WINDOW_CELLS):
            yield from self._score_window(window)
