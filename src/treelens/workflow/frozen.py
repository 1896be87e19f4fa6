"""A run's jobs as they were planned when it began. Its jobs read this, so editing the config meanwhile is harmless."""

import json
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from treelens.errors import TreelensError
from treelens.plan.config import Execution
from treelens.plan.job import Job, RunOptions, from_json, to_json
from treelens.plan.steps import Step
from treelens.plan.versions import versions_of
from treelens.store.files import digest, write_json

RUN_FOLDER = ".jobs"
FORMAT_VERSION = 1
_UPDATED = "was updated after this run began; run the same command again"


@dataclass(frozen=True)
class RunLayout:
    """What the rules are made from.

    Attributes:
        execution: The config's keys that say how to run.
        folders: By step, the folders under `systems/` that it writes to. Several steps write files of one name.
        report_folders: Those of the report's folders that hold only our files, and so may be Snakemake's to delete.
        to_drop: The matrices of a finished study that are no longer to be kept.
        attempts: How often Snakemake starts a job that keeps failing.
        keeps_going: Whether other jobs go on after one has failed.
    """

    execution: Execution
    folders: dict[str, list[str]]
    report_folders: list[str]
    to_drop: list[str]
    attempts: int = 1
    keeps_going: bool = False
    format_version: int = FORMAT_VERSION


@dataclass(frozen=True)
class JobContext:
    """What a job's process must know beside the job. Plug-ins load only where needed, since many import torch."""

    temporary_inputs: list[str]
    needs_plugins: bool


@dataclass(frozen=True)
class JobBatch:
    """`jobs` are the paths of jobs of one step. None of them needs another's output."""

    name: str
    step: str
    jobs: list[str]


State = Literal["started", "done", "failed"]


def log_of(step: Step[Any], path: str | None = None) -> str:
    """The log of the job with this `path`, or without one, the pattern for all the step's jobs."""
    pattern = next(iter(step.outputs.values()))
    names: Any = re.findall(r"\{\w+\}", pattern)
    if path and (found := re.fullmatch("(.+)".join(map(re.escape, re.split(r"\{\w+\}", pattern))), path)):
        names = found.groups()
    return "/".join(["logs", step.name, *names]) + ".log"


def check_same_code(job: Job[Any]) -> None:
    """Refuse a job if the code that would run it is not the code that it was planned for."""
    if changed := dict(versions_of(job.step, job.settings).items() - job.versions.items()):
        raise TreelensError(f"the code ({', '.join(sorted(changed))}) {_UPDATED}")


class FrozenRun:
    """The layout, a line for each job, and a file for each batch. Only the run that holds the lock writes them.

    Each job also leaves an empty file whose name gives its state, since jobs on several nodes cannot share one file.
    """

    def __init__(self, root: Path) -> None:
        self._layout_file = root / RUN_FOLDER / "run.json"
        self._jobs_file = root / RUN_FOLDER / "jobs.jsonl"
        self._batches = root / RUN_FOLDER / "batches"
        self._states = root / RUN_FOLDER / "states"
        self._lines: dict[str, str] | None = None

    def begin(self, layout: RunLayout) -> None:
        write_json(self._layout_file, to_json(layout))
        self._jobs_file.write_text("")
        for folder in (self._batches, self._states):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(exist_ok=True)

    def add_batch(self, batch: JobBatch) -> None:
        (self._batches / f"{batch.name}.json").write_text(json.dumps(to_json(batch)))

    def batch(self, name: str) -> JobBatch:
        try:
            return from_json(JobBatch, json.loads((self._batches / f"{name}.json").read_text()))
        except FileNotFoundError:
            raise TreelensError(f"{name} is not among this run's batches; was another run started?") from None

    def state_file(self, job: Job[Any], state: State) -> Path:
        """Named by the job's key, so that what a killed run left in the queue cannot speak for other work."""
        return self._states / f"{digest([job.path, job.key])}.{state}"

    def state_files(self) -> set[Path]:
        return set(self._states.iterdir())

    def add(self, job: Job[Any], context: JobContext) -> None:
        content = {
            "step": job.step.name,
            "settings": to_json(job.settings),
            "inputs": job.inputs,
            "outputs": job.outputs,
            "versions": job.versions,
            "options": to_json(job.options),
            "temporary": job.temporary,
            "key": job.key,
            "context": to_json(context),
        }
        with self._jobs_file.open("a", encoding="utf-8") as file:
            file.write(f"{job.path}\t{json.dumps(content)}\n")

    def exists(self) -> bool:
        return self._layout_file.exists()

    def layout(self) -> RunLayout:
        stored = json.loads(self._layout_file.read_text())
        if stored["format_version"] != FORMAT_VERSION:
            raise TreelensError(f"treelens {_UPDATED}")
        return from_json(RunLayout, stored)

    def _content(self, path: str) -> dict[str, Any]:
        if self._lines is None:
            lines = (line.partition("\t") for line in self._jobs_file.read_text("utf-8").splitlines())
            self._lines = {job_path: content for job_path, _, content in lines}
        if path not in self._lines:
            raise TreelensError(f"{path} is not among this run's jobs; was `results` edited, or another run started?")
        return dict(json.loads(self._lines[path]))

    def context(self, path: str) -> JobContext:
        return from_json(JobContext, self._content(path)["context"])

    def job(self, path: str, steps: Mapping[str, Step[Any]]) -> Job[Any]:
        content = self._content(path)
        if content["step"] not in steps:
            raise TreelensError(f"the code of the step '{content['step']}' {_UPDATED}")
        step = steps[content["step"]]
        settings = from_json(step.settings, content["settings"])
        options = from_json(RunOptions, content["options"])
        return Job(
            step,
            settings,
            content["inputs"],
            content["outputs"],
            content["versions"],
            options,
            content["temporary"],
            content["key"],
        )
