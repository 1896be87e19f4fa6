"""Fetches a model once and pins it, so that later jobs need no network and all see the same weights."""

import json
from dataclasses import asdict

from treelens.errors import TreelensError
from treelens.jobs.pins import FORMAT_VERSION, changed_since_planning, model_settings, note_relative_places
from treelens.jobs.settings import ModelSettings
from treelens.jobs.task import Task
from treelens.models.checkpoint import Checkpoint, local_folder, locate


def _locate(settings: ModelSettings) -> Checkpoint:
    if settings.sha256 and not local_folder(settings.model):  # it was a folder, so it is no name on the hub
        raise TreelensError(f"model '{settings.model}': its folder no longer exists, so it cannot be pinned again")
    return locate(settings.model, tokenizer=settings.tokenizer, with_chat_template=settings.template_sha256 is not None)


def run(task: Task[ModelSettings]) -> None:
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
