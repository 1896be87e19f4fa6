"""What a training job learns from: its inputs `train/NAME`, `validation/NAME` and `text/PATH`."""

from collections.abc import Iterator
from typing import Any, Literal

from treelens.corpus.marks import text_mark
from treelens.corpus.sentence import Sentence
from treelens.corpus.text import read_lines
from treelens.jobs.pins import pinned_file
from treelens.jobs.task import Task
from treelens.results.treebank import TreebankFile

Role = Literal["train", "validation"]


def treebanks(task: Task[Any], role: Role) -> list[TreebankFile]:
    return [TreebankFile(path) for path in task.inputs_in(role).values()]


def gold_sentences(task: Task[Any], role: Role) -> Iterator[Sentence]:
    for treebank in treebanks(task, role):
        yield from treebank.sentences()


def text_sentences(task: Task[Any]) -> Iterator[list[str]]:
    """The words of each line of the plain text that has any."""
    for pin in task.inputs_in("text").values():
        for _, line in read_lines(pinned_file(pin)):
            if words := line.split():
                yield words


def marks_of_treebanks(task: Task[Any]) -> list[str]:
    """What a scorer knows the training sentences by. Validation counts too, since it chose when to stop."""
    sentences = [*gold_sentences(task, "train"), *gold_sentences(task, "validation")]
    return sorted({text_mark(sentence) for sentence in sentences})
