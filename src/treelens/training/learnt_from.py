"""How a model of whole words knows the sentences that it learnt from, so that it is never scored on them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from treelens.corpus.marks import line_mark, text_mark
from treelens.corpus.sentence import Sentence
from treelens.jobs.task import Task
from treelens.training.data import text_sentences

LINE_MARKS = "line_marks"
"""The tensor, beside the weights, that holds `marks_of_text`. The first release stored none."""


def marks_of_text(task: Task[Any]) -> NDArray[np.int64]:
    """Of each line of the plain training text, in ascending order."""
    return np.unique(np.fromiter(map(line_mark, text_sentences(task)), np.int64))


class LearntFrom:
    """Holds a sentence if it is in a training treebank, or is a line of the training text."""

    def __init__(self, treebank_marks: Iterable[str] = (), line_marks: ArrayLike = ()) -> None:
        self._treebank_marks = set(treebank_marks)
        self._line_marks = np.asarray(line_marks, np.int64)

    def __contains__(self, sentence: object) -> bool:
        if not isinstance(sentence, Sentence):
            return False
        mark = line_mark(sentence.words)
        place = np.searchsorted(self._line_marks, mark)
        return mark in self._line_marks[place : place + 1] or text_mark(sentence) in self._treebank_marks
