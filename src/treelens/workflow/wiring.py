"""What the rules ask of a plan.

Snakemake decides reruns by modification times, and by notes kept under `.snakemake` that do not move with the results.
So each job has its JSON file as an input, and that file is dated by the output's own record: new if the record's key
differs from the plan's, and old if they agree.
"""

import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from treelens.config import load_config
from treelens.errors import TreelensError
from treelens.runtime import as_program
from treelens.store.files import atomic
from treelens.store.provenance import mark_temporary, read_record
from treelens.workflow import resources
from treelens.workflow.fingerprint import PACKAGE
from treelens.workflow.job import Job
from treelens.workflow.plan import Plan

_LONG_AGO = (1e9, 1e9)


class Wiring:
    """Rules name their job by the pattern of its first output, relative to the results folder."""

    def __init__(self, config: Mapping[str, Any], workflow: Any) -> None:
        self._workflow = workflow
        with as_program():
            self.config = load_config(config)
            self.results = os.path.normpath(os.path.expanduser(self.config.results))
            if "{" in self.results or "}" in self.results:
                raise TreelensError("config key results: Snakemake would read its braces as wildcards")
            self._root, self._plan = Path(self.results), Plan(self.config)
        in_conda = any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method)
        self.python = "python" if in_conda else sys.executable
        self.script = str(Path(workflow.basedir) / "scripts" / "run_job.py")
        self.package = str(PACKAGE)
        self.uses_gpu = self.config.device != "cpu" and self.config.cluster.gpus
        self._job_files: dict[str, str] = {}
        self._lock = FileLock(self._root / ".jobs" / "lock")

    def _job(self, pattern: str, wildcards: Any) -> Job:
        with as_program():
            return self._plan.job(pattern.format(**dict(wildcards.items())))

    def _is_stale(self, job: Job) -> bool:
        for output in job.outputs.values():
            if (path := self._root / output).is_dir():
                continue
            try:
                record = read_record(path)
            except TreelensError:
                return True
            if path.exists() and record is None or record and record["key"] != job.key:
                return True
        return False

    def _job_file(self, job: Job) -> str:
        # A folder each, since Snakemake lists a folder once and would miss files added after that.
        path = self._root / ".jobs" / job.key[:32] / "job.json"
        if job.key not in self._job_files and self._workflow.is_main_process:
            with as_program():
                if not path.exists() or path.read_text() != job.as_json():
                    with atomic(path) as scratch:
                        scratch.write_text(job.as_json())
                stale = self._is_stale(job)
                os.utime(path, None if stale else _LONG_AGO)
                if job.temporary and not stale:  # `keep_matrices` may have been switched off since it ran
                    mark_temporary(self._root / job.path)
        return self._job_files.setdefault(job.key, str(path))

    def inputs(self, pattern: str) -> Callable[[Any], dict[str, Any]]:
        def files(wildcards: Any) -> dict[str, Any]:
            job = self._job(pattern, wildcards)
            return {"job": self._job_file(job), "data": [f"{self.results}/{path}" for path in job.inputs.values()]}

        return files

    def resources(self, pattern: str, gpu: bool = False) -> dict[str, Any]:
        def following_input(estimate: Callable[[Job, Path, int], int]) -> Callable[..., int]:
            # Naming `input` makes Snakemake wait until those files exist.
            return lambda wildcards, input, attempt: estimate(self._job(pattern, wildcards), self._root, attempt)

        cluster, on_gpu = self.config.cluster, gpu and self.uses_gpu
        wanted = {
            "mem_mb": following_input(resources.memory_mb),
            "runtime": following_input(resources.minutes),
            "slurm_account": cluster.account,
            "slurm_partition": cluster.gpu_partition if on_gpu else cluster.cpu_partition,
        }
        if on_gpu:
            wanted |= {"gpu": 1, "gpu_model": cluster.gpu_model}  # type: ignore[dict-item]
        return {name: value for name, value in wanted.items() if value is not None}

    def start(self) -> None:
        """Claim the results folder. Unlike Snakemake's lock, this one ends with its process, however that ends."""
        with as_program():
            try:
                self._lock.acquire(blocking=False)
            except Timeout:
                raise TreelensError(f"another run is writing to {self.results}; wait for it, or stop it") from None
        # Under its default rate limit, Snakemake 9 gains a timer with each finished job and never ends one: after 150
        # jobs they took a quarter of a core. No study comes near that rate.
        limiter = self._workflow.scheduler.job_rate_limiter
        if limiter and (limiter.max_jobs, limiter.timespan) == (100, 1):
            self._workflow.scheduler.job_rate_limiter = None
        # Without a limit, Snakemake starts local jobs whatever memory they ask for.
        if self._workflow.local_exec and "mem_mb" not in self._workflow.global_resources:
            self._workflow.register_resource("mem_mb", resources.machine_memory_mb())

    def finish(self) -> None:
        """Print the headline results and the report's path."""
        if (self._root / "report" / "index.html").exists() and not self._is_stale(self._plan.job("report/index.html")):
            from treelens.report.summary import summary

            print(summary(self._root))
