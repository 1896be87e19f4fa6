"""One head as a target of its own, read from what is already stored."""

import re
from dataclasses import dataclass

from treelens.jobs.job import Job
from treelens.jobs.step import Step, streaming
from treelens.planning.graph import Graph
from treelens.planning.new_job import new_job

_TARGET = re.compile(r"heads/(?P<name>(?P<system>.+)/L(?P<layer>\d+)-H(?P<head>\d+))\.(?P<kind>conllu|parquet)")


@dataclass(frozen=True)
class HeadSettings:
    layer: int
    head: int


HEAD_TREES = Step(
    "head_trees",
    "treelens.methods.attention.head_files:write_trees",
    HeadSettings,
    {"head": "heads/{name}.conllu"},
    resources=streaming,
    version=2,
)
HEAD_SCORES = Step(
    "head_scores",
    "treelens.methods.attention.head_files:write_matrices",
    HeadSettings,
    {"head": "heads/{name}.parquet"},
    resources=streaming,
)


def head_job(graph: Graph, path: str) -> Job[HeadSettings] | None:
    """The job for `path`, if that is one head of a planned system."""
    target = _TARGET.fullmatch(path)
    if target is None:
        return None
    system = f"systems/attention/{target['system']}"
    if f"{system}/scores.parquet" not in graph:
        return None
    settings = HeadSettings(int(target["layer"]), int(target["head"]))
    if target["kind"] == "parquet":
        return new_job(HEAD_SCORES, target["name"], settings, {"scores": f"{system}/scores.parquet"})
    decode = graph[f"{system}/trees.parquet"]
    inputs = {"trees": decode.path, "treebank": decode.inputs["treebank"]}
    return new_job(HEAD_TREES, target["name"], settings, inputs)
