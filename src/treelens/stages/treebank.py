"""Finds a treebank, checks all of it, and stores the copy that every later stage reads."""

import os
from pathlib import Path
from typing import Any

import pyarrow as pa

from treelens.corpus import fetch
from treelens.corpus.catalogue import UdTreebank
from treelens.corpus.reader import Invalid, read
from treelens.corpus.sentence import Sentence
from treelens.results.treebank import SCHEMA
from treelens.stages.task import Task
from treelens.store import parquet
from treelens.store.files import sha256


def _row(sentence: Sentence | Invalid) -> dict[str, Any]:
    if isinstance(sentence, Sentence):
        return {name: getattr(sentence, name, None) for name in SCHEMA.names}
    sentence.warn()
    return {"position": sentence.position, "sent_id": sentence.sent_id, "invalid": sentence.reason}


def run(task: Task) -> None:
    settings = task.settings
    about = {"name": settings["language"], "release": None, "licence": None, "note": None}
    files = [Path(file) for file in settings["files"]]
    if settings.get("ud"):
        ud = UdTreebank(**settings["ud"])
        files = fetch.fetch(ud, settings["mirror"] and Path(settings["mirror"]))
        about |= {"name": f"{ud.repository}:{ud.split}", "release": ud.release, "licence": fetch.licence(ud, files[0])}
    elif settings.get("bundled"):
        about |= {"licence": "MIT", "note": "model-labelled sample, for demonstration only"}
    folder = Path(settings.get("final_folder") or task.outputs["treebank"].parent).resolve()
    checksums = {str(file.resolve()): sha256(file) for file in files if file.is_file()}
    # An audit looks here first, so that data and results can move together.
    task.recorder.facts["relative"] = {file: os.path.relpath(file, folder) for file in checksums}
    task.recorder.sources.append({"kind": "treebank", **about, "files": checksums})
    rows = map(_row, read(files, settings["skip_invalid"]))
    groups = (pa.Table.from_pylist(chunk, SCHEMA) for chunk in parquet.chunks(rows, 500))
    header = {"language": settings["language"], **about}
    parquet.write(task.outputs["treebank"], "treebank", SCHEMA, groups, task.recorder, header)
