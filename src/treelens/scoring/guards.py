"""Keeps a trained read-out from another model than its own, and from the sentences that it learnt from."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from treelens import upgrade
from treelens.core.system import PRETRAINED, RANDOM_WEIGHTS, FedInput, input_differences
from treelens.corpus.marks import marks, parallel_marks
from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError
from treelens.scoring.scorer import ScorerSetup


class TrainedFor(Protocol):
    """What its file says of that model. Only random weights have a seed."""

    @property
    def model(self) -> str | None: ...
    @property
    def variant(self) -> str: ...
    @property
    def seed(self) -> int | None: ...
    @property
    def model_sha256(self) -> list[str]: ...


def check_same_model(setup: ScorerSetup, header: TrainedFor, name: str, advice: str) -> None:
    """`name` is what the error calls the read-out, and `advice` says how to get the right one."""
    variant, seed = (RANDOM_WEIGHTS, setup.seed) if setup.random_weights else (PRETRAINED, None)
    if (setup.checkpoint.weights_sha256(), variant, seed) != (header.model_sha256, header.variant, header.seed):
        raise TreelensError(
            f"{name} is for the {header.variant} weights of {header.model}. For '{setup.checkpoint.name}', {advice}"
        )


def check_same_input(name: str, trained_with: FedInput | None, fed: FedInput | None) -> None:
    """`trained_with` is what the read-out's file says that its model was fed."""
    if fed is None:
        return
    if needed := input_differences((trained_with or upgrade.input_of_read_out(fed)).as_format(), fed.as_format()):
        keys = ", ".join(f"`{key}: {value}`" for key, value in needed.items())
        raise TreelensError(f"{name} was trained with {keys}; give the same, or train it again")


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
        """The positions of the sentences that are in the selection set. More than chance explains are an error."""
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
