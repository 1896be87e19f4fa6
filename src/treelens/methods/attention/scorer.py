"""Every attention head's word-by-word matrix (Ravishankar et al. 2021, section 3.2)."""

from collections.abc import Container, Iterable, Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from treelens.corpus.sentence import Sentence
from treelens.models.alignment import Aligned, Aligner
from treelens.models.attention import AttentionModel
from treelens.models.backend import Backend, halving
from treelens.models.batching import by_length, equal_lengths, under_budget
from treelens.models.body import random_weights
from treelens.models.tuned_weights import load_weights
from treelens.scorers.base import BaseScorer, Options, blank
from treelens.store.scores import Scored

_WINDOW_CELLS = 40_000_000
"""Sentences are sorted by length within a window of this many scores, which bounds memory whatever the corpus."""


def _pool(maps: torch.Tensor, aligned: Aligned) -> NDArray[np.float32]:
    """From (channels, pieces, pieces) to (channels, words, words): sum a word's columns and average its rows."""
    places, bounds = torch.arange(len(aligned.ids))[:, None], torch.tensor(aligned.bounds)
    member = ((bounds[:-1] <= places) & (places < bounds[1:])).to(maps)
    return ((member / member.sum(0)).T @ (maps @ member)).cpu().numpy()


class Scorer(BaseScorer):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._backend = Backend.select(options.device, options.precision)
        changed = load_weights(options.weights, "parser").part("encoder") if options.weights else None
        if options.variant == "random":
            changed = random_weights(options.model, options.seed)
        self._model = AttentionModel(options.model, self._backend, changed)
        self.causal = self._model.causal
        self._aligner = Aligner(options.model, start_token=self.causal)
        layers = enumerate(self._model.heads_by_layer, 1)
        self.channels = [(layer, head + 1) for layer, heads in layers for head in range(heads)]
        self.facts = self._backend.facts()

    def _align(self, words: Sequence[str]) -> Aligned:
        return self._aligner.align(words)

    @torch.inference_mode()
    def _run(self, batch: Sequence[Aligned]) -> list[NDArray[np.float32]]:
        groups = equal_lengths(batch, self._backend.device)
        maps = [sentence for group in self._model.maps(groups) for sentence in group]
        return [_pool(sentence, aligned) for sentence, aligned in zip(maps, batch, strict=True)]

    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        chosen = (sentence for sentence in sentences if sentence.position in wanted)
        # The constant keeps a small model's window, too, to a bounded number of sentences.
        for window in under_budget(chosen, lambda s: len(self.channels) * len(s.words) ** 2 + 40_000, _WINDOW_CELLS):
            inputs = [self._align(sentence.words) for sentence in window]
            readable = [aligned for aligned in inputs if not self._aligner.too_long(aligned)]
            results = by_length(readable, self._backend.token_budget, lambda batch: halving(self._run, batch))[::-1]
            for sentence, aligned in zip(window, inputs, strict=True):
                skipped = self._aligner.too_long(aligned)
                yield blank(
                    sentence,
                    matrices=None if skipped else results.pop(),
                    pieces=aligned.bounds[-1] - aligned.bounds[0],
                    unknown_words=aligned.unknown_words,
                    skipped=skipped,
                )
