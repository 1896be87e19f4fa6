"""Pins a user's own file, such as training text, vectors or matrices, by its checksum."""

import json
from pathlib import Path

from treelens.jobs.pins import FORMAT_VERSION, changed_since_planning, file_checksums, note_relative_places
from treelens.jobs.settings import FileSettings
from treelens.jobs.task import Task


def run(task: Task[FileSettings]) -> None:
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
