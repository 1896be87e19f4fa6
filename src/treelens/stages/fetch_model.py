"""Fetches a model once and pins it, so that later jobs need no network and all see the same weights."""

import json

from treelens.jobs.pins import FORMAT_VERSION, changed_since_planning, model_settings, note_relative_places
from treelens.jobs.settings import ModelSettings
from treelens.jobs.task import Task
from treelens.models.checkpoint import locate, weight_files


def run(task: Task[ModelSettings]) -> None:
    settings = task.settings
    checkpoint = locate(settings.model)
    if model_settings(settings.model, settings.tokenizer) != settings:
        raise changed_since_planning(settings.model)
    source = checkpoint.source()
    task.recorder.sources.append(source)
    note_relative_places(task, {str(checkpoint.folder): checkpoint.folder})
    size = sum(file.stat().st_size for file in weight_files(checkpoint.folder))
    pin = {"format_version": FORMAT_VERSION, **source, "weight_bytes": size}
    task.recorder.write_text(task.outputs["model"], [json.dumps(pin, indent=1), "\n"])
