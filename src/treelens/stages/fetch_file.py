"""Pins a user's own file, such as training text, vectors or matrices, as `model` does a model."""

import glob
import json
import os
from pathlib import Path

from treelens.errors import TreelensError
from treelens.stages.task import Task
from treelens.store.files import check_version, remembered_sha256

FORMAT_VERSION = 1


def checksums(path: Path) -> dict[str, str]:
    """Of the file, and of the arrays that gensim may have saved beside it."""
    if not path.is_file():
        raise TreelensError(f"{path}: no such file")
    files = [path, *sorted(path.parent.glob(f"{glob.escape(path.name)}.*.npy"))]
    return {file.name: remembered_sha256(file) for file in files}


def run(task: Task) -> None:
    files = checksums(path := Path(task.settings["path"]))
    source = {"kind": "file", "name": path.name, "folder": str(path.parent.resolve()), "files": files}
    task.recorder.sources.append(source)
    # So that a study's files and its results can move together.
    task.recorder.facts["relative"] = {
        name: os.path.relpath(path.parent.resolve() / name, task.outputs["file"].parent.resolve()) for name in files
    }
    pin = {"format_version": FORMAT_VERSION, **source, "given": str(path)}
    task.recorder.write_text(task.outputs["file"], [json.dumps(pin, indent=1), "\n"])


def pinned_file(task: Task, name: str) -> Path:
    """The file behind one of the task's inputs, after checking that it is still the one that was pinned."""
    path = task.inputs[name]
    if path.name != "file.json":  # another job's output
        return path
    pin = json.loads(path.read_text())
    check_version(path, pin["format_version"], FORMAT_VERSION)
    for file in (Path(pin["folder"], pin["name"]), Path(pin["given"])):
        if file.is_file() and checksums(file) == pin["files"]:
            return file
    raise TreelensError(f"{pin['given']} has moved or changed since it was pinned; delete {path} to pin it again")
