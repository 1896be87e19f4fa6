"""Pins a model, or a file of the user's, so that later jobs need no network and all read the same bytes."""

import json
from dataclasses import asdict
from pathlib import Path

from treelens.errors import TreelensError
from treelens.models.loading.checkpoint import Checkpoint, local_folder, locate
from treelens.plan.job import Task
from treelens.plan.pins import (
    FORMAT_VERSION,
    changed_since_planning,
    file_checksums,
    model_settings,
    note_relative_places,
)
from treelens.plan.settings import FileSettings, ModelSettings


def _locate(settings: ModelSettings) -> Checkpoint:
    if settings.sha256 and not local_folder(settings.model):  # it was a folder, so it is no name on the hub
        raise TreelensError(f"model '{settings.model}': its folder no longer exists, so it cannot be pinned again")
    return locate(settings.model, tokenizer=settings.tokenizer, with_chat_template=settings.template_sha256 is not None)


def fetch_model(task: Task[ModelSettings]) -> None:
    settings = task.settings
    checkpoint = _locate(settings)
    if model_settings(settings.model, settings.tokenizer, checkpoint.with_chat_template) != settings:
        raise changed_since_planning(settings.model)
    parts = checkpoint.parts()
    model, *others = [asdict(part) | {"folder": str(part.folder)} for part in parts]
    task.recorder.sources += [model, *others]
    note_relative_places(task, {str(part.folder): part.folder for part in parts if not part.revision})
    pin = {"format_version": FORMAT_VERSION, **model, "weight_bytes": checkpoint.weight_bytes(), "other_parts": others}
    task.recorder.write_text(task.outputs["model"], [json.dumps(pin, indent=1), "\n"])


def fetch_file(task: Task[FileSettings]) -> None:
    path = Path(task.settings.path)
    files = file_checksums(path)
    if files != task.settings.sha256:
        raise changed_since_planning(path)
    folder = path.parent.resolve()
    source = {"kind": "file", "name": path.name, "folder": str(folder), "files": files}
    task.recorder.sources.append(source)
    note_relative_places(task, {name: folder / name for name in files})
    pin = {"format_version": FORMAT_VERSION, **source, "given": str(path)}
    task.recorder.write_text(task.outputs["file"], [json.dumps(pin, indent=1), "\n"])
