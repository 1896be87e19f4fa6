"""Keeps a supervised read-out from being scored on the sentences that it learnt from, or on their translations."""

from collections.abc import Iterable, Sequence

from treelens.corpus.marks import marks, parallel_marks
from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError

_REPEATED_BY_CHANCE = 0.05
"""Any treebank repeats a few sentences. Up to this share of them are only left out."""


class OverlapGuard:
    """`trained_on` are the marks of the selection set, and `owner` is what an error calls the read-out."""

    def __init__(self, trained_on: Iterable[str], allow_overlap: bool, owner: str) -> None:
        self._marks = set(trained_on)
        self._allow_overlap = allow_overlap
        self._owner = owner

    @property
    def data_mode(self) -> str:
        return "overlap" if self._allow_overlap else "held_out"

    def positions_to_leave_out(self, sentences: Sequence[Sentence]) -> set[int]:
        """Those in the selection set. More than chance explains are an error."""
        if self._allow_overlap:
            return set()
        seen = [sentence for sentence in sentences if marks(sentence) & self._marks]
        is_parallel = any(parallel_marks(sentence) & self._marks for sentence in seen)
        if is_parallel or len(seen) > _REPEATED_BY_CHANCE * len(sentences):
            raise TreelensError(
                f"{len(seen)} sentences, from {seen[0].sent_id} to {seen[-1].sent_id}, are in the {self._owner}'s "
                "selection set, or translate sentences that are. Evaluate only others "
                f"(--after {seen[-1].position}; in a study, other `languages`), or accept a figure labelled 'overlap' "
                "(--allow-overlap, or `allow_overlap: true`)"
            )
        return {sentence.position for sentence in seen}
