"""Keeps a trained read-out from another model than its own, and from the sentences that it learnt from."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from treelens import upgrade
from treelens.core.system import PRETRAINED, RANDOM_WEIGHTS, FedInput, input_differences
from treelens.corpus.marks import line_mark, marks, spellings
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


class LearntFrom:
    """The sentences that a model learnt from or was selected on, known by their content in any file and at any place.

    Args:
        treebank_marks: The `marks` of those in treebanks.
        line_marks: The `line_mark` of each line of plain text, in ascending order.
    """

    def __init__(self, treebank_marks: Iterable[str] = (), line_marks: ArrayLike = ()) -> None:
        self._treebank_marks = set(treebank_marks)
        self._line_marks = np.asarray(line_marks, np.int64)

    def __contains__(self, sentence: object) -> bool:
        if not isinstance(sentence, Sentence):
            return False
        is_a_line = any(self._has_line(line_mark(words)) for words in spellings(sentence))
        return is_a_line or bool(marks(sentence) & self._treebank_marks)

    def _has_line(self, mark: int) -> bool:
        place = np.searchsorted(self._line_marks, mark)
        return mark in self._line_marks[place : place + 1]
