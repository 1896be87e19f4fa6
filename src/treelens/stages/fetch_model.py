"""Fetches a model once and pins it, so that later jobs need no network and all see the same weights."""

import json
from pathlib import Path

from treelens.errors import TreelensError
from treelens.models.checkpoint import Checkpoint, checksums, locate, weight_files
from treelens.stages.task import Task
from treelens.store.files import check_version

FORMAT_VERSION = 1


def run(task: Task) -> None:
    checkpoint = locate(task.settings["model"])
    task.recorder.sources.append(source := checkpoint.source())
    size = sum(file.stat().st_size for file in weight_files(checkpoint.folder))
    pin = {"format_version": FORMAT_VERSION, **source, "weight_bytes": size}
    task.recorder.write_text(task.outputs["model"], [json.dumps(pin, indent=1), "\n"])


def pinned(task: Task) -> Checkpoint:
    """The task's model, after checking that its files are still those that were pinned."""
    path = task.inputs["model"]
    pin = json.loads(path.read_text())
    check_version(path, pin["format_version"], FORMAT_VERSION)
    folder = Path(pin["folder"])
    if not folder.is_dir():  # the cache was cleared, or the results have moved to another machine
        folder = locate(f"{pin['name']}@{pin['revision']}" if pin["revision"] else pin["name"]).folder
    if checksums(folder) != pin["files"]:
        raise TreelensError(f"the files in {folder} differ from those pinned in {path}; delete that to accept them")
    return Checkpoint(pin["name"], pin["revision"], folder, task.settings["trust_remote_code"])
