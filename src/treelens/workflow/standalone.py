"""Runs the workflow's own jobs for one file and one scorer, without Snakemake."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from treelens.errors import TreelensError
from treelens.store.provenance import SUFFIX, read_record, record_path
from treelens.workflow.graph import Graph
from treelens.workflow.job import Job
from treelens.workflow.systems import downstream


def _jobs(
    files: Sequence[Path], out: Path, system: Mapping[str, Any], way: dict[str, Any], **options: Any
) -> list[Job]:
    treebank = {"treebank": "treebank.parquet"}
    reading = {"language": system["language"], "skip_invalid": options["skip_invalid"]}
    places = {"files": list(map(str, files)), "final_folder": str(out)}
    jobs = [Job("fetch_treebank", "treebank", treebank, {}, reading, places)]
    model = {"model": "model.json"} if options["model"] else {}
    if model:
        jobs.append(Job("fetch_model", "model", model, settings={"model": options["model"]}))
    selection = {"sent_ids": options["sent_ids"]} if options["sent_ids"] else {"seed": 0}
    settings = {"method": system["method"], "system": system, "selection": selection, "protocol": way["protocol"]}
    machine = {name: options[name] for name in ("device", "trust_remote_code")}
    if system["method"] == "cpmi":  # only to print the cost: nothing reads or keeps this plan
        plan = {"system": system, "selection": selection, "count": 1}
        jobs.append(Job("plan_shards", "shards", {"shards": "shards.json"}, treebank | model, plan, machine, True))
    jobs.append(Job("score", "score", {"scores": "scores.parquet"}, treebank | model, settings, machine))
    return jobs + downstream("", treebank["treebank"], [way])


def score_files(
    files: Sequence[Path], out: Path, system: Mapping[str, Any], way: dict[str, Any], **options: Any
) -> None:
    """Nothing in `out` changes unless every stage succeeds."""
    graph = Graph()
    jobs = [graph.add(job) for job in _jobs(files, out, system, way, **options)]
    outputs = [name for job in jobs if not job.temporary for name in job.outputs.values()]
    for name in outputs:
        if (out / name).exists() and not record_path(out / name).exists():
            raise TreelensError(f"{out / name} exists, and treelens did not write it; choose another --out")
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".partial", ".score.", out) as scratch:
        for job in jobs:
            job.execute(Path(scratch))
        if "model.json" not in outputs and read_record(out / "model.json"):  # an earlier scorer's
            (out / "model.json").unlink(missing_ok=True)
            record_path(out / "model.json").unlink()
        for name in outputs:
            for file in (name + SUFFIX, name):
                Path(scratch, file).replace(out / file)
