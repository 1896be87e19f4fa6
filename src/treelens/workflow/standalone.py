"""Runs the workflow's own jobs for one file and one scorer, without Snakemake."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from treelens.errors import TreelensError
from treelens.scorers import MASKING_METHODS, METHODS
from treelens.store.provenance import SUFFIX, read_record, record_path, remove
from treelens.workflow.graph import Graph
from treelens.workflow.job import Job
from treelens.workflow.systems import downstream

_PINS = {"model": "model.json", "file": "file.json", "weights": "file.json"}


@dataclass(frozen=True)
class Request:
    """`selection` is as the score stage takes it. `machine` has `device` and `trust_remote_code`."""

    files: Sequence[Path]
    system: Mapping[str, Any]
    way: dict[str, Any]
    selection: Mapping[str, Any]
    machine: dict[str, Any]
    model: str | None
    probe: Path | None
    skip_invalid: bool
    allow_overlap: bool


def _jobs(request: Request, out: Path) -> list[Job]:
    system, method = request.system, request.system["method"]
    reading = {"language": system["language"], "skip_invalid": request.skip_invalid}
    places = {"files": list(map(str, request.files)), "final_folder": str(out)}
    inputs = {"treebank": "treebank.parquet"}
    jobs = [Job("fetch_treebank", "treebank", {**inputs}, {}, reading, places)]
    pinned = {"file" if METHODS[method].model == "file" else "model": request.model, "weights": request.probe}
    for name, source in pinned.items():
        if source:
            inputs[name], stage = _PINS[name], Path(_PINS[name]).stem
            settings = {"model" if name == "model" else "path": str(source)}
            jobs.append(Job(f"fetch_{stage}", stage, {stage: inputs[name]}, settings=settings))
    chosen = {"system": system, "selection": request.selection}
    if method in MASKING_METHODS:  # only to print the cost: nothing reads or keeps this plan
        plan = chosen | {"count": 1}
        jobs.append(Job("plan_shards", "shards", {"shards": "shards.json"}, inputs, plan, request.machine, True))
    scoring = chosen | {"method": method, "protocol": request.way["protocol"], "allow_overlap": request.allow_overlap}
    jobs.append(Job("score", "score", {"scores": "scores.parquet"}, inputs, scoring, request.machine))
    return jobs + downstream("", inputs["treebank"], [request.way])


def score_files(request: Request, out: Path) -> None:
    """Nothing in `out` changes unless every stage succeeds."""
    graph = Graph()
    jobs = [graph.add(job) for job in _jobs(request, out)]
    outputs = [name for job in jobs if not job.temporary for name in job.outputs.values()]
    for name in outputs:
        if (out / name).exists() and not record_path(out / name).exists():
            raise TreelensError(f"{out / name} exists, and treelens did not write it; choose another --out")
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".partial", ".score.", out) as scratch:
        for job in jobs:
            job.execute(Path(scratch))
        for name in set(_PINS.values()) - set(outputs):
            if read_record(out / name):  # an earlier scorer's
                remove(out / name)
        for name in outputs:
            for file in (name + SUFFIX, name):
                Path(scratch, file).replace(out / file)
