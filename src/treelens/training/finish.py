"""The end of a training job, once its weights are stored: the three tables that it leaves."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from treelens.plan.job import Task
from treelens.plan.tables import LOSS, SKIPPED, TRAINING
from treelens.store.tables import write_table
from treelens.training.data import SkippedSentence
from treelens.training.resume import History, ResumeFile


@dataclass(frozen=True)
class TrainingSummary:
    """A model's figures in the `training` table.

    `sentences` and `words` count what it learnt from. Perplexities, correlations and accuracy are on validation data.
    """

    sentences: int
    words: int
    vocabulary: int | None = None
    learning_rate: float | None = None
    perplexity: float | None = None
    unigram_perplexity: float | None = None
    own_correlation: float | None = None
    supervised_correlation: float | None = None
    accuracy: float | None = None


def finish_training(
    task: Task[Any], history: History, summary: TrainingSummary, skipped: Sequence[SkippedSentence] = ()
) -> None:
    """Write the outputs `loss`, `training` and `skipped`, and delete what was saved for resuming."""
    trained = asdict(task.settings.named)
    data = ", ".join([*task.inputs_in("train"), *task.inputs_in("text")])
    extent = {"data": data, "steps": len(history), "epochs": history[-1].epoch}
    write_table(task.outputs["loss"], LOSS, [trained | asdict(step) for step in history], task.recorder)
    write_table(task.outputs["training"], TRAINING, [trained | extent | asdict(summary)], task.recorder)
    write_table(task.outputs["skipped"], SKIPPED, [sentence.columns() for sentence in skipped], task.recorder)
    ResumeFile(task).remove()
