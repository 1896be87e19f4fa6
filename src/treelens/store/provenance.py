"""The record that accompanies every stored file."""

import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from treelens.errors import TreelensError
from treelens.store import environment
from treelens.store.files import atomic, check_version, digest, sha256, write_json

FORMAT_VERSION = 1
SUFFIX = ".provenance.json"


def record_path(path: Path) -> Path:
    return path.with_name(path.name + SUFFIX)


def read_record(path: Path) -> dict[str, Any] | None:
    """The record beside `path`, if there is one. It outlives a file that was dropped on purpose."""
    sidecar = record_path(path)
    try:
        record: dict[str, Any] = json.loads(sidecar.read_bytes())
        check_version(sidecar, record["format_version"], FORMAT_VERSION)
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):
        raise TreelensError(f"{sidecar} is not a provenance record: it was edited or damaged") from None
    return record


def remove(path: Path) -> None:
    """Delete a file with its record."""
    path.unlink(missing_ok=True)
    record_path(path).unlink(missing_ok=True)


def seal(record: Mapping[str, Any]) -> str:
    """A checksum of the record itself, which shows a careless edit. It is no signature."""
    return digest({key: value for key, value in record.items() if key != "seal"})


def mark_temporary(path: Path) -> None:
    """Note in an intact record that its file is now meant to be dropped."""
    record = read_record(path)
    if record and not record["temporary"] and record["seal"] == seal(record):
        record["temporary"] = True
        write_json(record_path(path), record | {"seal": seal(record)})


class Recorder:
    """Gathers what one job read and did, and stores it with each file that the job writes.

    `sources` are the treebanks and models at the start of the lineage; a job inherits those of its inputs.
    `facts` are what only the running job knows, such as the device.
    """

    def __init__(self, rule: str, settings: Mapping[str, Any], inputs: Iterable[Path] = (), key: str = "") -> None:
        self.rule, self.settings, self.key = rule, dict(settings), key
        self.facts: dict[str, Any] = {}
        self.sources: list[dict[str, Any]] = []
        self.temporary = False
        self._started = time.time()
        self._inputs: dict[Path, str] = {}
        for path in inputs:
            self.read(path)

    def read(self, path: Path) -> None:
        """Note an input, which must still be the file that its own record describes."""
        self._inputs[path] = sha256(path)
        if record := read_record(path):
            if record["sha256"] != self._inputs[path]:
                raise TreelensError(f"{path} has changed since it was written; delete it, and it will be made again")
            self.sources += [source for source in record["sources"] if source not in self.sources]

    def record(self, path: Path) -> dict[str, Any]:
        """The record of `path` so far. Inputs are named relative to it, so that a results folder can move."""
        return {
            "format_version": FORMAT_VERSION,
            "file": path.name,
            "rule": self.rule,
            "key": self.key,
            "settings": self.settings,
            "facts": self.facts,
            "temporary": self.temporary,
            "inputs": [{"path": os.path.relpath(p, path.parent), "sha256": sha} for p, sha in self._inputs.items()],
            "sources": self.sources,
            "code": environment.code(),
            "libraries": environment.libraries(),
            "started": datetime.fromtimestamp(self._started, UTC).isoformat(timespec="seconds"),
            "seconds": round(time.time() - self._started, 2),
            **environment.place(),
        }

    @contextmanager
    def publish(self, path: Path) -> Iterator[Path]:
        """Yield a scratch path. The record lands first, so that a whole file never lacks one."""
        with atomic(path) as scratch:
            yield scratch
            record = self.record(path) | {"sha256": sha256(scratch)}
            path.unlink(missing_ok=True)
            write_json(record_path(path), record | {"seal": seal(record)})

    def write_text(self, path: Path, pieces: Iterable[str]) -> None:
        with self.publish(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(pieces)
