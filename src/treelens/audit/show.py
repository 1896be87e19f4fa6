"""A lineage as a tree for people, or as JSON for programs."""

import os
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from treelens.audit.lineage import Lineage, Node

FORMAT_VERSION = 1


def as_json(lineage: Lineage) -> dict[str, Any]:
    files = {path: asdict(node) for path, node in lineage.nodes.items()}
    return {"format_version": FORMAT_VERSION, "roots": lineage.roots, "files": files}


def _source(source: dict[str, Any]) -> str:
    known = [f"{key} {source[key]}" for key in ("release", "revision", "licence") if source.get(key)]
    return ", ".join([f"{source['kind']} {source['name']}", *known])


def _line(node: Node) -> str:
    relative = os.path.relpath(node.path)
    line = f"{node.path if relative.startswith('..') else relative}  [{node.status}]"
    if not (record := node.record):
        return line
    code, job = record["code"], record["slurm_job_id"]
    made = [
        f"{record['rule']} at {record['started']} on {record['host']}" + (f" (SLURM job {job})" if job else ""),
        " ".join(["treelens", code["version"], (code["commit"] or "")[:8], "dirty" if code["dirty"] else ""]).strip(),
    ]
    # A file whose inputs cannot be followed still names its sources.
    made += [] if node.inputs and record["inputs"] else map(_source, record["sources"])
    return f"{line}  {'; '.join(made)}"


def as_tree(lineage: Lineage) -> Iterator[str]:
    shown: set[str] = set()

    def branch(path: str, own: str, below: str) -> Iterator[str]:
        node = lineage.nodes[path]
        if path in shown:
            yield f"{own}{_line(Node(node.path, node.status))}{' as above' if node.record else ''}"
            return
        shown.add(path)
        yield own + _line(node)
        for index, source in enumerate(node.inputs, 1):
            last = index == len(node.inputs)
            yield from branch(source, below + ("└─ " if last else "├─ "), below + ("   " if last else "│  "))

    for root in lineage.roots:
        if root not in shown:
            yield from branch(root, "", "")
