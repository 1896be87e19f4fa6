"""Walks a file's provenance records down to its treebanks and models, and verifies every link."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from treelens.errors import TreelensError
from treelens.store.files import sha256
from treelens.store.provenance import SUFFIX, read_record, record_path, seal

SOUND = ("ok", "dropped")


@dataclass
class Node:
    """`status` is `ok`, `dropped` (on purpose), `missing`, `edited`, `stale` or `unrecorded`."""

    path: str
    status: str = "ok"
    cause: str = ""
    record: dict[str, Any] | None = None
    inputs: list[str] = field(default_factory=list)

    def fail(self, status: str, cause: str) -> None:
        if self.status in SOUND:  # the first fault explains the rest
            self.status, self.cause = status, cause


def _embedded_record(path: Path) -> dict[str, Any] | None:
    """What a Parquet or safetensors file that lost its record still says of itself."""
    try:
        if path.suffix == ".safetensors":
            from safetensors import safe_open

            with safe_open(path, "np") as file:
                return dict(json.loads(file.metadata()["treelens.provenance"]))
        from treelens.store.parquet import Reader

        return Reader(path).provenance
    except Exception:  # any other file, with either library's errors
        return None


def _source_files(path: Path, record: dict[str, Any]) -> dict[Path, str]:
    """The files outside the results folder that a fetch job read, with the checksums that they had."""
    files = {}
    for source in record["sources"]:
        for name, checksum in source["files"].items():
            place = Path(source.get("folder", ""), name)
            if relative := record["facts"].get("relative", {}).get(name):
                nearby = Path(os.path.normpath(path.parent.resolve() / relative))
                place = nearby if nearby.exists() else place
            files[place] = checksum
    return files


class Lineage:
    """`nodes` holds each file once, by its path, and `roots` are those asked about."""

    def __init__(self, path: Path) -> None:
        self.nodes: dict[str, Node] = {}
        self._checksums: dict[Path, str] = {}
        if path.is_dir():
            records = [file for file in sorted(path.rglob(f"*{SUFFIX}")) if ".partial" not in str(file)]
            # In a study, whatever the current tables do not rest on is left over from an earlier config.
            if (path / "tables").is_dir():
                records = [file for file in records if file.relative_to(path).parts[0] in ("tables", "report")]
        else:
            records = [record_path(path)] if path.exists() or record_path(path).exists() else []
        if not records:
            raise TreelensError(f"{path}: {'holds nothing that treelens wrote' if path.is_dir() else 'no such file'}")
        self.roots = [self._visit(Path(str(file).removesuffix(SUFFIX))).path for file in records]

    def faults(self) -> list[Node]:
        return [node for node in self.nodes.values() if node.status not in SOUND]

    def _sha256(self, path: Path) -> str:
        if path not in self._checksums:
            self._checksums[path] = sha256(path)
        return self._checksums[path]

    def _visit(self, path: Path) -> Node:
        # The folder is resolved, so that `..` in a record means what it did, even through a symbolic link.
        path = path.parent.resolve() / path.name
        if str(path) in self.nodes:
            return self.nodes[str(path)]
        node = self.nodes[str(path)] = Node(str(path))
        try:
            record = read_record(path)
        except TreelensError as error:
            node.fail("edited", str(error))
            return node
        if record is None:
            node.record = _embedded_record(path) if path.exists() else None
            found = ("unrecorded", f"{record_path(path).name} is not beside it, so it cannot be verified")
            node.fail(*found if path.exists() else ("missing", "the file and its record are gone"))
        elif record.get("seal") != seal(record):
            node.fail("edited", f"its record, {record_path(path).name}, was changed")
        else:
            node.record = record
            self._verify(node, path, record)
        return node

    def _verify(self, node: Node, path: Path, record: dict[str, Any]) -> None:
        if path.exists():
            if self._sha256(path) != record["sha256"]:
                node.fail("edited", "its checksum is not the one recorded")
        elif record["temporary"]:
            node.status, node.cause = "dropped", "deleted on purpose once used"
        else:
            node.fail("missing", "only its record is left")
        for used in record["inputs"]:
            source = self._visit(path.parent / used["path"])
            node.inputs.append(source.path)
            if source.record and source.record.get("sha256", used["sha256"]) != used["sha256"]:
                node.fail("stale", f"{source.path} has been made again since")
        for file, checksum in {} if record["inputs"] else _source_files(path, record).items():
            original = self.nodes.setdefault(str(file), Node(str(file)))
            node.inputs.append(original.path)
            if not file.is_file():
                original.fail("missing", f"{path.name} was made from it")
            elif self._sha256(file) != checksum:
                node.fail("stale", f"its source, {file}, has changed since")
