"""Sentences in a transformer's pieces, and an account of those that it cannot be given."""

from collections.abc import Container
from dataclasses import asdict, dataclass, field
from typing import Any

from treelens.core.system import SystemId
from treelens.corpus.sentence import Sentence
from treelens.errors import log
from treelens.jobs.settings import TrainedId
from treelens.models.alignment import Aligned, Aligner
from treelens.results.treebank import TreebankFile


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


def read_examples(treebank: TreebankFile, positions: Container[int], aligner: Aligner, system: SystemId) -> Examples:
    """The sentences at `positions`. Those that are invalid or too long are listed as skipped by `system`."""
    examples = Examples()
    for invalid in treebank.invalid():
        if invalid.position in positions:
            examples.skipped.append(SkippedSentence(system, invalid.position, invalid.sent_id, invalid.reason))
    for sentence in treebank.sentences(positions):
        aligned = aligner.align(sentence)
        if reason := aligner.too_long(aligned):
            log.warning("warning: %s: skipping sentence %s: %s", treebank.header.name, sentence.sent_id, reason)
            examples.skipped.append(SkippedSentence(system, sentence.position, sentence.sent_id, reason))
        else:
            examples.kept.append(Example(sentence, aligned))
    return examples
