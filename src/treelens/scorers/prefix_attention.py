"""A diagnostic, and wrong on purpose: attention, with pieces given to words by their `##` prefixes."""

from collections.abc import Sequence
from dataclasses import replace

from treelens.errors import log
from treelens.models.alignment import Aligned
from treelens.scorers import attention
from treelens.scorers.base import Options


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
