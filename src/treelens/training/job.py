"""What all training jobs share: where their data comes from, and the tables that they leave."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from treelens.corpus.marks import text_mark
from treelens.corpus.text import read_lines
from treelens.results.treebank import TreebankFile
from treelens.stages.file import pinned_file
from treelens.stages.task import Task
from treelens.store.tables import COLUMNS, write_table
from treelens.training.checkpoints import Checkpoints, History


def treebanks(task: Task, role: str = "train") -> list[TreebankFile]:
    return [TreebankFile(path) for name, path in task.inputs.items() if name.startswith(f"{role}/")]


def text_lines(task: Task) -> Iterator[list[str]]:
    for name in task.inputs:
        if name.startswith("text/"):
            yield from (words for _, line in read_lines(pinned_file(task, name)) if (words := line.split()))


def trained_on(task: Task) -> list[str]:
    """The marks of the treebanks' sentences, validation included, since it chose when to stop."""
    used = treebanks(task) + treebanks(task, "validation")
    return sorted({text_mark(sentence) for treebank in used for sentence in treebank.sentences()})


def checkpoints_of(task: Task) -> Checkpoints:
    return Checkpoints(task.outputs["weights"], task.settings["checkpoint_seconds"], task.recorder)


def finish(task: Task, history: History, found: Mapping[str, Any], skipped: Sequence[Mapping[str, Any]] = ()) -> None:
    """Once the weights are stored. `found` fills the row of the `training` table."""
    named = task.settings["named"]
    data = ", ".join(name.partition("/")[2] for name in task.inputs if name.startswith(("train/", "text/")))
    row = named | {"data": data, "steps": len(history), "epochs": history[-1]["epoch"], **found}
    for name, rows in {"loss": [named | step for step in history], "training": [row], "skipped": skipped}.items():
        write_table(task.outputs[name], name, [dict.fromkeys(COLUMNS[name]) | dict(r) for r in rows], task.recorder)
    checkpoints_of(task).remove()
