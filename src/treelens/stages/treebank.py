"""Finds a treebank, checks all of it, and stores the copy that every later stage reads."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from treelens.corpus import fetch
from treelens.corpus.reader import Invalid, read, read_notes
from treelens.jobs.pins import changed_since_planning, note_relative_places
from treelens.jobs.settings import TreebankSettings
from treelens.jobs.task import Task
from treelens.results.treebank import SCHEMA, TreebankHeader
from treelens.store import parquet
from treelens.store.files import sha256


def _source_files(task: Task[TreebankSettings]) -> list[Path]:
    if task.settings.ud is None:
        return [Path(file) for file in task.options.source_files]
    return fetch.fetch(task.settings.ud, Path(task.options.mirror) if task.options.mirror else None)


def _header(settings: TreebankSettings, files: list[Path]) -> TreebankHeader:
    if ud := settings.ud:
        return TreebankHeader(settings.language, f"{ud.repository}:{ud.split}", ud.release, fetch.licence(ud, files[0]))
    if settings.bundled:
        note = "model-labelled sample, for demonstration only"
        return TreebankHeader(settings.language, settings.language, licence="MIT", note=note)
    return TreebankHeader(settings.language, settings.language)


def _checksums(files: list[Path]) -> tuple[str, ...]:
    return tuple(sha256(file) for file in files)


def _rows(files: list[Path], skip_invalid: bool, checksums: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    for sentence in read(files, skip_invalid):
        if isinstance(sentence, Invalid):
            sentence.warn()
            yield {"position": sentence.position, "sent_id": sentence.sent_id, "invalid": sentence.reason}
        else:
            yield {name: getattr(sentence, name, None) for name in SCHEMA.names}
    if _checksums(files) != checksums:
        raise changed_since_planning(files[0])


def run(task: Task[TreebankSettings]) -> None:
    settings = task.settings
    files = _source_files(task)
    checksums = _checksums(files)
    was_at_hand_when_planned = bool(task.options.source_files)
    if was_at_hand_when_planned and checksums != settings.sha256:
        raise changed_since_planning(files[0])
    header = _header(settings, files)
    if notes := read_notes(files, settings.skip_invalid).lines():
        header = replace(header, note=". ".join(notes))
    places = {str(file.resolve()): file.resolve() for file in files}
    note_relative_places(task, places)
    source = {"kind": "treebank", **asdict(header), "files": dict(zip(places, checksums, strict=False))}
    del source["language"], source["annotation"]
    task.recorder.sources.append(source)
    rows = _rows(files, settings.skip_invalid, checksums)
    groups = (pa.Table.from_pylist(chunk, SCHEMA) for chunk in parquet.chunks(rows, 500))
    parquet.write(task.outputs["treebank"], "treebank", SCHEMA, groups, task.recorder, asdict(header))
