"""Atomic writes and checksums."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from treelens.errors import TreelensError
from treelens.runtime import cache_folder


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block completes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield scratch
        with scratch.open("rb") as file:
            os.fsync(file.fileno())  # a network disk may report that it is full only now
        scratch.replace(path)
    except OSError as error:
        raise TreelensError(f"could not write {path}: {error}") from None
    finally:
        scratch.unlink(missing_ok=True)


def remove_partial(path: Path) -> None:
    """Delete what killed writers of `path` left behind."""
    for entry in path.parent.glob(".*.partial"):
        if entry.name.startswith(f".{path.name}."):
            entry.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(content, indent=1) + "\n")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(content: Any) -> str:
    """A checksum of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def remembered_sha256(path: Path) -> str:
    """`sha256`, read afresh only when a large file has changed on disk: model weights run to gigabytes."""
    status = path.stat()
    if status.st_size < 1 << 24:
        return sha256(path)
    note = cache_folder("checksums") / digest([str(path.resolve()), status.st_size, status.st_ctime_ns])
    if not note.exists():
        write_json(note, sha256(path))
    return str(json.loads(note.read_text()))


def check_version(path: Path, found: int, supported: int) -> None:
    if found > supported:
        raise TreelensError(f"{path} has format version {found}, and this treelens reads up to {supported}; upgrade it")
