"""Runs a model over sentences, and pools each head's attention from pieces to words."""

import heapq
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, tee

import numpy as np
from numpy.typing import NDArray

from treelens.corpus.sentence import Sentence
from treelens.errors import log
from treelens.methods.attention import AttentionParameters
from treelens.models.devices.backend import Backend, halving
from treelens.models.passes.attention import AttentionModel, AttentionTrial
from treelens.models.passes.batching import on_every_core, under_budget
from treelens.models.passes.network import random_weights
from treelens.models.text.alignment import Aligned
from treelens.scoring.guards import LearntFrom
from treelens.scoring.scorer import Scorer, ScorerSetup, scored
from treelens.store.scores import Scored, ScoresFile
from treelens.store.weights import load_weights

_WINDOW_CELLS = 40_000_000
"""Sentences are sorted by length within a window of this many scores, which bounds memory whatever the corpus."""
_CELLS_PER_SENTENCE = 40_000
"""Counted besides its scores, so that a small model's window, too, holds a bounded number of sentences."""


@dataclass(frozen=True)
class _Input:
    """`index` counts the sentences that are scored. `too_long` is why the model cannot read this one, if so."""

    index: int
    sentence: Sentence
    aligned: Aligned
    too_long: str | None

    def length(self) -> int:
        return len(self.aligned.ids)


class AttentionScorer(Scorer):
    value_weighted = False

    def __init__(self, setup: ScorerSetup) -> None:
        super().__init__(setup)
        self._backend = Backend.select(setup.device, setup.precision, setup.model)
        layers = setup.parameters.layers if isinstance(setup.parameters, AttentionParameters) else None
        trial = AttentionTrial(setup.model, self._backend, self.value_weighted)
        self._aligner = trial.aligner(setup.input_format)
        replaced = random_weights(setup.model, trial.verdict, setup.seed) if setup.random_weights else None
        if setup.weights:
            fine_tuned = load_weights(setup.weights, "parser")
            replaced = fine_tuned.part("encoder")
            self.learnt_from = LearntFrom(fine_tuned.stored_header.get("trained_on", ()))
        self._model = AttentionModel(trial, replaced, layers)
        self.causal, self.channels = trial.verdict.causal, self._model.channels
        self.facts, self.fed = trial.facts(), self._aligner.fed

    def _align(self, sentence: Sentence) -> Aligned:
        return self._aligner.align(sentence)

    def _input(self, index: int, sentence: Sentence) -> _Input:
        aligned = self._align(sentence)
        return _Input(index, sentence, aligned, self._aligner.too_long(aligned))

    def _cells(self, given: _Input) -> int:
        return len(self.channels) * len(given.sentence.words) ** 2 + _CELLS_PER_SENTENCE

    def _batches(self, inputs: Iterable[_Input]) -> Iterator[list[_Input]]:
        for window in under_budget(inputs, self._cells, _WINDOW_CELLS):
            readable = sorted((given for given in window if not given.too_long), key=_Input.length)
            yield from under_budget(readable, _Input.length, self._backend.token_budget)

    def _run(self, batch: Sequence[_Input]) -> dict[int, NDArray[np.float32]]:
        matrices = halving(self._model.matrices, [given.aligned for given in batch])
        return dict(zip((given.index for given in batch), matrices, strict=True))

    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        chosen = (sentence for sentence in sentences if sentence.position in wanted)
        in_order, to_batch = tee(self._input(index, sentence) for index, sentence in enumerate(chosen))
        batches = self._batches(to_batch)
        if self._backend.device.type == "cpu" and self._model.is_thread_safe:
            results = on_every_core(self._run, batches)
        else:
            results = map(self._run, batches)
        finished: dict[int, NDArray[np.float32]] = {}
        for given in in_order:
            while not given.too_long and given.index not in finished:
                finished |= next(results)
            yield scored(
                given.sentence,
                matrices=finished.pop(given.index, None),
                skipped=given.too_long,
                **given.aligned.counts(),
            )


class PrefixScorer(AttentionScorer):
    def __init__(self, setup: ScorerSetup) -> None:
        super().__init__(setup)
        self._continuing = self._aligner.continuing_pieces()
        log.warning("warning: prefix alignment is a diagnostic: it gives pieces to the wrong words on purpose")

    def _align(self, sentence: Sentence) -> Aligned:
        """A new word starts at each piece without `##`, and what runs past the last word is dropped."""
        aligned = super()._align(sentence)
        first, end = aligned.bounds[0], aligned.bounds[-1]
        starts = [place for place in range(first, end) if aligned.ids[place] not in self._continuing]
        spans = [range(start, stop) for start, stop in pairwise([*starts, end])]
        return replace(aligned, spans=spans[: len(sentence.words)])

    def _slips(self, sentence: Sentence) -> bool:
        return self._align(sentence) != self._aligner.align(sentence)

    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        """Given the model's stored attention, it runs only on the sentences that prefixes align differently."""
        if not self.setup.stored:
            return super().score(sentences, wanted)
        stored = ScoresFile(self.setup.stored)
        were_skipped = {result.position for result in stored.read([]) if result.skipped}
        chosen = [sentence for sentence in sentences if sentence.position in wanted]
        unchanged = {sentence.position for sentence in chosen if not self._slips(sentence)} - were_skipped
        fresh = super().score((sentence for sentence in chosen if sentence.position not in unchanged), wanted)
        return heapq.merge(fresh, stored.read(positions=unchanged), key=lambda result: result.position)
