"""A diagnostic, and wrong on purpose: attention, with pieces given to words by their `##` prefixes."""

import heapq
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

from treelens.corpus.sentence import Sentence
from treelens.errors import log
from treelens.methods.attention.scorer import AttentionScorer
from treelens.models.alignment import Aligned
from treelens.scoring.scorer import ScorerSetup
from treelens.store.scores import Scored, ScoresFile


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
