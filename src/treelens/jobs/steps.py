"""The steps that every method shares, each with the files that it writes."""

from typing import Any

from treelens.jobs.settings import (
    AnnotationSettings,
    DecodeSettings,
    FileSettings,
    ModelSettings,
    NoSettings,
    ScoreSettings,
    ShardSettings,
    TreebankSettings,
)
from treelens.jobs.step import Resources, Step, Workload, holding_its_input, running_a_model, streaming

SYSTEM = "systems/{name}"
RUN_SCORER = "treelens.stages.score:run"
_SLOW_CPU_FLOPS = 50e9


def running_a_shard(settings: Any, workload: Workload) -> Resources:
    one_pass = running_a_model(settings, workload)
    if workload.flops is None:
        return one_pass
    return Resources(one_pass.memory_mb, minutes=workload.flops / _SLOW_CPU_FLOPS / 60)


def holding_every_table(settings: Any, workload: Workload) -> Resources:
    return Resources(memory_mb=1500 + 20 * workload.data_mb, minutes=workload.data_mb / 50)


FETCH_TREEBANK = Step(
    "fetch_treebank",
    "treelens.stages.treebank:run",
    TreebankSettings,
    {"treebank": "treebanks/{name}/treebank.parquet"},
    resources=streaming,
    version=3,
)
FETCH_MODEL = Step(
    "fetch_model",
    "treelens.stages.fetch_model:run",
    ModelSettings,
    {"model": "models/{name}/model.json"},
    resources=streaming,
)
FETCH_FILE = Step(
    "fetch_file",
    "treelens.stages.fetch_file:run",
    FileSettings,
    {"file": "files/{name}/file.json"},
    resources=streaming,
)

MATCH_ANNOTATION = Step(
    "match_annotation",
    "treelens.stages.annotation:run",
    AnnotationSettings,
    {"annotation": "annotations/{name}/annotation.parquet"},
    resources=holding_its_input,
)
SCORE = Step(
    "score",
    RUN_SCORER,
    ScoreSettings,
    {"scores": f"{SYSTEM}/scores.parquet"},
    resources=running_a_model,
    gpu=True,
)
SCORE_LIGHT = Step(
    "score_light",
    RUN_SCORER,
    ScoreSettings,
    {"scores": f"{SYSTEM}/scores.parquet"},
    resources=holding_its_input,
)
PLAN_SHARDS = Step(
    "plan_shards",
    "treelens.stages.shards:run",
    ShardSettings,
    {"shards": f"{SYSTEM}/shards.json"},
    resources=streaming,
)
SCORE_SHARD = Step(
    "score_shard",
    RUN_SCORER,
    ScoreSettings,
    {"scores": SYSTEM + "/shards/{shard}.parquet"},
    resources=running_a_shard,
    gpu=True,
)
MERGE_SHARDS = Step(
    "merge_shards",
    "treelens.stages.merge:run",
    NoSettings,
    {"scores": f"{SYSTEM}/scores.parquet"},
    resources=streaming,
)

DECODE = Step(
    "decode",
    "treelens.stages.decode:run",
    DecodeSettings,
    {name: f"{SYSTEM}/{name}.parquet" for name in ("trees", "sentences", "excerpt")},
    resources=streaming,
)
EVALUATE = Step(
    "evaluate",
    "treelens.stages.evaluate:run",
    NoSettings,
    {name: f"{SYSTEM}/{name}.parquet" for name in ("uuas", "relations", "counts", "arc_lengths")},
    resources=streaming,
    version=2,
)

REPORT = Step(
    "report",
    "treelens.stages.report:run",
    NoSettings,
    {"page": "report/index.html"},
    resources=holding_every_table,
    threads=lambda settings, configured: min(configured, 2),  # for the figures; more would need more memory
)
REPORT_FOLDERS = {name: f"report/{name}" for name in ("figures", "tables", "explorer", "methods")}
"""Beside the page. Which files they hold is known only once it is written, so its record lists them."""

SHARED_STEPS: tuple[Step[Any], ...] = (
    FETCH_TREEBANK,
    FETCH_MODEL,
    FETCH_FILE,
    MATCH_ANNOTATION,
    SCORE,
    SCORE_LIGHT,
    PLAN_SHARDS,
    SCORE_SHARD,
    MERGE_SHARDS,
    DECODE,
    EVALUATE,
    REPORT,
)
"""All but `aggregate`, whose outputs depend on which tables are registered."""
