"""What a run would do, why, at what cost, and which of the present numbers it would move."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from treelens.plan import steps
from treelens.plan.job import Job
from treelens.plan.method import baseline_methods
from treelens.plan.settings import ScoreSettings
from treelens.scoring.cost import LAPTOP_FLOPS
from treelens.workflow import resources
from treelens.workflow.study import Study
from treelens.workflow.verdicts import INPUT_REMADE, NEW

_START_UP_SECONDS = 2
_STORED_MB_PER_SENTENCE = 5e-4
# How far a job's request for time exceeds what it takes on two cores, so that it seldom runs out.
_MARGIN_OF_TRAINING = 2
_MARGIN_OF_THE_REST = 8
_MASKING_FLOPS_PER_SENTENCE = 3e12
"""Roughly what masking every pair of words costs with mBERT, on a sentence of PUD."""
_MOST_NAMED = 3


@dataclass(frozen=True)
class PlannedRun:
    job: Job[Any]
    reason: str
    seconds: float


def _sentences_scored(study: Study, job: Job[ScoreSettings]) -> int:
    size = study.plan.treebanks.size(job.settings.system.language)
    return min(size, job.settings.selection.sample or size)


def _estimated_seconds(study: Study, job: Job[Any]) -> float:
    size = resources.workload(job, study.root)
    if job.step is steps.SCORE_SHARD:
        split = study.plan.job(job.inputs["shards"])
        if size.flops is not None and not study.verdicts.why_stale(split):
            return size.flops / LAPTOP_FLOPS
        sentences = _sentences_scored(study, job) / split.settings.count
        return float(sentences * _MASKING_FLOPS_PER_SENTENCE * size.relative_model_size / LAPTOP_FLOPS)
    if isinstance(job.settings, ScoreSettings):
        size = replace(size, data_mb=_sentences_scored(study, job) * _STORED_MB_PER_SENTENCE)
    margin = _MARGIN_OF_TRAINING if "weights" in job.outputs else _MARGIN_OF_THE_REST
    return 60 * resources.needed(job, size).minutes / margin


def planned_runs(study: Study) -> list[PlannedRun]:
    reasons = study.verdicts.to_run()
    runs = []
    for job in study.plan.graph.jobs():
        if job.path in reasons:
            study.check_can_run(job)
            record = study.verdicts.record(job.path)
            is_the_same_work = record and record.recipe.settings == job.recipe().settings
            seconds = record.seconds if record and is_the_same_work else _estimated_seconds(study, job)
            runs.append(PlannedRun(job, reasons[job.path], seconds + _START_UP_SECONDS))
    return runs


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _job_lines(runs: list[PlannedRun]) -> Iterator[str]:
    groups: dict[tuple[str, str], list[PlannedRun]] = defaultdict(list)
    for run in runs:
        groups[run.job.step.name, run.reason].append(run)
    for (rule, reason), group in groups.items():
        count = f"{len(group)} job{'s' if len(group) > 1 else ''}"
        yield f"{rule}: {count}, {_duration(sum(run.seconds for run in group))} ({reason})"
        folders = dict.fromkeys(posixpath.dirname(run.job.path).removesuffix("/shards") for run in group)
        yield f"    {_some(list(folders))}"


def _only_for_the_explorer(study: Study, run: PlannedRun) -> bool:
    """Whether a system is decoded again just to set other sentences aside, which moves no number."""
    record = study.verdicts.record(run.job.path)
    if run.job.step is not steps.DECODE or record is None:
        return False
    stored, planned = record.recipe.settings, run.job.recipe().settings
    changed = {name for name in planned if stored.get(name) != planned[name]}
    return changed == {"excerpt"} and not study.verdicts.why_stale(study.plan.job(run.job.inputs["scores"]))


def _moving_numbers(study: Study, runs: list[PlannedRun]) -> Iterator[str]:
    """Compares the plan with what the present tables were made from."""
    aggregate = next(job for job in study.plan.graph.jobs() if job.step.name == "aggregate")
    record = study.verdicts.record(aggregate.path)
    if record is None:
        return

    def systems(paths: list[str]) -> set[str]:
        return {posixpath.dirname(path) for path in paths if path.endswith("/trees.parquet")}

    before = systems([posixpath.normpath(f"tables/{path}") for path in record.inputs])
    now = systems(list(aggregate.inputs.values()))
    redone = systems([run.job.path for run in runs if not _only_for_the_explorer(study, run)]) & before
    added_or_removed = now ^ before
    if redone:
        yield f"The figures of {_some(sorted(redone))} are computed again."
    scoring = [job for job in study.plan.graph.jobs() if isinstance(job.settings, ScoreSettings)]
    untested = {posixpath.dirname(job.path) for job in scoring if job.settings.system.method in baseline_methods()}
    families = {posixpath.dirname(folder) for folder in (now & before) - untested}
    if any(posixpath.dirname(folder) in families for folder in added_or_removed | redone):
        yield "`p_adjusted` changes in a system's other languages, since it corrects for all of them together."


def preview(study: Study) -> Iterator[str]:
    runs = planned_runs(study)
    for_itself = [run for run in runs if run.reason not in (NEW, INPUT_REMADE)]
    yield from _job_lines(for_itself + [run for run in runs if run.reason in (NEW, INPUT_REMADE)])
    if dropped := study.matrices_to_drop():
        yield f"drop_matrices: {len(dropped)} stored files of matrices are deleted"
    if not runs:
        yield f"Nothing to run: {study.root} is up to date."
        return
    with_model = sum(run.job.step.gpu for run in runs)
    yield (
        f"\n{len(runs)} of {len(study.plan.graph.jobs())} jobs would run, {with_model} of them with a model: "
        f"roughly {_duration(sum(run.seconds for run in runs))} on a laptop's CPU, one at a time, downloads apart."
    )
    yield from _moving_numbers(study, runs)
