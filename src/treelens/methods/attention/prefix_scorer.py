"""A diagnostic, and wrong on purpose: attention, with pieces given to words by their `##` prefixes."""

import heapq
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace

from treelens.corpus.sentence import Sentence
from treelens.errors import log
from treelens.models.alignment import Aligned
from treelens.scorers import attention
from treelens.scorers.base import Options
from treelens.store.scores import Scored, ScoresFile


class Scorer(attention.Scorer):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._continuing = self._aligner.continuing_pieces()
        log.warning("warning: prefix alignment is a diagnostic: it gives pieces to the wrong words on purpose")

    def _align(self, words: Sequence[str]) -> Aligned:
        """A new word starts at each piece without `##`, and what runs past the last word is dropped."""
        aligned = super()._align(words)
        first, end = aligned.bounds[0], aligned.bounds[-1]
        starts = [place for place in range(first, end) if aligned.ids[place] not in self._continuing]
        return replace(aligned, bounds=[*starts, end][: len(words) + 1])

    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        """Given the model's stored attention, it runs only on the sentences that prefixes align differently."""
        if not self.options.stored:
            return super().score(sentences, wanted)
        chosen = [sentence for sentence in sentences if sentence.position in wanted]
        alike = {each.position for each in chosen if self._align(each.words) == self._aligner.align(each.words)}
        fresh = super().score((sentence for sentence in chosen if sentence.position not in alike), wanted)
        return heapq.merge(fresh, ScoresFile(self.options.stored).read(positions=alike), key=lambda s: s.position)
