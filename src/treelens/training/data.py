"""What a training job learns from: its inputs `train/NAME`, `validation/NAME` and `text/PATH`. Imports no torch."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from treelens.core.system import TRAINED_ON, SystemId
from treelens.corpus.marks import line_mark, text_marks
from treelens.corpus.sentence import Sentence
from treelens.corpus.text import read_lines
from treelens.errors import TreelensError, log
from treelens.models.text.alignment import Aligned, Aligner
from treelens.plan.job import Task
from treelens.plan.pins import pinned_file
from treelens.plan.settings import TrainedId
from treelens.store.treebank import TreebankFile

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
    return sorted({mark for sentence in sentences for mark in text_marks(sentence)})


@dataclass(frozen=True)
class Example:
    sentence: Sentence
    aligned: Aligned


@dataclass(frozen=True)
class SkippedSentence:
    system: SystemId
    position: int
    sent_id: str
    reason: str

    def columns(self) -> dict[str, Any]:
        """Its row of the `skipped` table."""
        about = {"position": self.position, "sent_id": self.sent_id, "reason": self.reason, "annotation": None}
        return self.system.columns() | about


@dataclass(frozen=True)
class Examples:
    kept: list[Example] = field(default_factory=list)
    skipped: list[SkippedSentence] = field(default_factory=list)

    def extend(self, more: "Examples") -> None:
        self.kept.extend(more.kept)
        self.skipped.extend(more.skipped)


def training_system(trained: TrainedId, treebank: TreebankFile) -> SystemId:
    """What the `skipped` table calls the training of one model on one treebank."""
    return SystemId(treebank.header.language, **asdict(trained))


def read_examples(
    treebank: TreebankFile,
    positions: Container[int],
    aligner: Aligner,
    system: SystemId,
    learnt_from: Container[Sentence] = (),
) -> Examples:
    """The sentences at `positions`. `system` skips and lists any that is invalid, too long or in `learnt_from`."""
    examples = Examples()
    for invalid in treebank.invalid():
        if invalid.position in positions:
            examples.skipped.append(SkippedSentence(system, invalid.position, invalid.sent_id, invalid.reason))
    for sentence in treebank.sentences(positions):
        aligned = aligner.align(sentence)
        if reason := TRAINED_ON if sentence in learnt_from else aligner.too_long(aligned):
            log.warning("warning: %s: skipping sentence %s: %s", treebank.header.name, sentence.sent_id, reason)
            examples.skipped.append(SkippedSentence(system, sentence.position, sentence.sent_id, reason))
        else:
            examples.kept.append(Example(sentence, aligned))
    return examples


def selection_set(
    available: Mapping[str, Sequence[int]], last_position: int | None, gold_trees: int | None, seed: int, key: str
) -> dict[str, set[int]]:
    """Each language's positions: the front of one seeded order, so that a smaller set lies inside a larger one.

    Args:
        available: By language, the ascending positions of the sentences that the model has read.
        gold_trees: How many to take of those up to `last_position`; by default, all.
        key: The config section to blame.
    """
    offered = [
        (language, position)
        for language, positions in available.items()
        for position in positions
        if last_position is None or position <= last_position
    ]
    if len(offered) < (gold_trees or 1):
        raise TreelensError(
            f"config key {key}: {gold_trees or 'some'} gold trees are wanted, but the selection set has "
            f"{len(offered)}. It holds only the sentences that the model was run on: none that is too long, and "
            "none outside a `sample`"
        )
    chosen: dict[str, set[int]] = {language: set() for language in available}
    for index in np.random.default_rng(seed).permutation(len(offered))[:gold_trees]:
        language, position = offered[index]
        chosen[language].add(position)
    return chosen


LINE_MARKS = "line_marks"
"""The tensor, beside the weights, that holds `marks_of_text`."""


def marks_of_text(task: Task[Any]) -> NDArray[np.int64]:
    """A checksum of each line of the plain training text, in ascending order."""
    return np.unique(np.fromiter(map(line_mark, text_sentences(task)), np.int64))
