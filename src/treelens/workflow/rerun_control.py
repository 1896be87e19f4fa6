"""Makes Snakemake rerun what the records say, whatever its profile, and delete no file that is not ours.

Left alone, it goes by dates and by notes under `.snakemake`, and neither moves with a results folder. So a stale job is
forced, as by `--forcerun`. For a current one, misleading dates are masked by `ancient`, and misleading notes are
cleared, as by `--cleanup-metadata`.
"""

from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from snakemake.io import IOFile

from treelens.errors import TreelensError
from treelens.models.loading.checkpoint import fetch_again
from treelens.plan.job import Job
from treelens.plan.pins import pinned_parts
from treelens.plan.plugins import uses_plugins
from treelens.store.files import remembered_sha256
from treelens.store.provenance import SUFFIX, embedded_record, record_path
from treelens.workflow import container
from treelens.workflow.batch_control import BatchControl
from treelens.workflow.frozen import RUN_FOLDER, FrozenRun, JobBatch, JobContext, RunLayout
from treelens.workflow.resources import machine_memory_mb
from treelens.workflow.slurm import resubmit_preempted_jobs
from treelens.workflow.snakefile import uses
from treelens.workflow.study import Study
from treelens.workflow.terminal import TERMINAL

_PAGE_MARK = b"<title>treelens report</title>"


def holds_only_ours(folder: Path) -> bool:
    """Whether everything in one of the report's folders is a record, has one, or is Snakemake's own."""
    entries = folder.iterdir() if folder.is_dir() else []
    return all(
        entry.name.endswith(SUFFIX) or record_path(entry).exists() or entry.name == ".snakemake_timestamp"
        for entry in entries
    )


class Ownership:
    def __init__(self, study: Study) -> None:
        self._study = study

    @cached_property
    def _foreign_logs(self) -> list[Path]:
        """Logs have no records, so any that lie where a first run would write its own are someone else's."""
        root, jobs = self._study.root, self._study.plan.graph.jobs()
        if (root / RUN_FOLDER / "run.json").exists() or any(record_path(root / job.path).exists() for job in jobs):
            return []
        rules = sorted({job.step.name for job in jobs})
        patterns = [pattern for rule in rules for pattern in (f"logs/{rule}.log", f"logs/{rule}/**/*.log")]
        return [log for pattern in patterns for log in root.glob(pattern)]

    @cached_property
    def _checksums_read_by_jobs(self) -> set[str]:
        records = (self._study.verdicts.record(job.path) for job in self._study.plan.graph.jobs())
        return {checksum for record in records if record for checksum in record.inputs.values()}

    def _is_ours(self, file: Path) -> bool:
        """A file that has lost its record may still show that we wrote it."""
        if record_path(file).exists() or embedded_record(file):
            return True
        if not file.is_file():
            return False
        with file.open("rb") as opened:
            return _PAGE_MARK in opened.read(1000) or remembered_sha256(file) in self._checksums_read_by_jobs

    def check(self, job: Job[Any]) -> None:
        """Refuse to go on if the job would replace someone else's file."""
        files = [self._study.root / path for path in job.outputs.values()]
        foreign = [file for file in files if file.exists() and not self._is_ours(file)]
        foreign += self._foreign_logs
        if foreign:
            raise TreelensError(
                f"{foreign[0]} would be replaced, and nothing shows that treelens wrote it; "
                "move it, delete it, or choose another `results` folder"
            )


_DEFAULT_RATE = (100, 1)


class RerunControl:
    """For Snakemake's main process. It acts as Snakemake asks for each job's inputs, while that builds its graph."""

    def __init__(self, study: Study, layout: RunLayout, workflow: Any) -> None:
        self._study = study
        self._layout = layout
        self._workflow = workflow
        self._ownership = Ownership(study)
        self._frozen = FrozenRun(study.root)
        self._lock = FileLock(study.root / RUN_FOLDER / "lock")
        self._seen: set[str] = set()
        self._batches = BatchControl(study, workflow, lambda: self._to_run)

    @property
    def _is_running(self) -> bool:
        """Whether jobs will really run. A dry run, a report or a listing must write nothing."""
        return self._workflow.executor_plugin is not None and not self._workflow.dryrun

    @cached_property
    def _to_run(self) -> dict[str, str]:
        dag, root = self._workflow.dag, self._study.root
        rules, files = {rule.name for rule in dag.forcerules}, set(map(Path, dag.forcefiles))
        forced_by_the_user = frozenset(
            job.path
            for job in self._study.plan.graph.jobs()
            if self._workflow.dag_settings.forceall
            or job.step.name in rules
            or any(root / path in files for path in job.outputs.values())
        )
        return self._study.verdicts.to_run(forced_by_the_user)

    def begin(self) -> None:
        """Claim the results folder. Unlike Snakemake's lock, this one ends with its process, however that ends."""
        if not self._is_running or self._lock.is_locked:
            return
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise TreelensError(f"another run is writing to {self._study.root}; wait for it, or stop it") from None
        self._frozen.begin(self._layout)
        TERMINAL.follow(self._study, self._workflow)
        if self._workflow.executor_plugin.name == "slurm":
            resubmit_preempted_jobs()
        if uses(self._workflow, "APPTAINER"):
            container.check_image(self._layout.execution.container)
            container.prepare_environment(self._study, self._layout.execution.asks_for_gpus)
        # Under its default rate limit, Snakemake 9 gains a timer with each finished job and never ends one: after 150
        # jobs they took a quarter of a core. No study comes near that rate.
        scheduling = self._workflow.scheduling_settings
        rate = scheduling.max_jobs_per_timespan
        if rate and (rate.max_jobs, rate.timespan) == _DEFAULT_RATE:
            scheduling.max_jobs_per_timespan = None
        # Without a limit, Snakemake starts local jobs whatever memory they ask for.
        if self._workflow.local_exec and "mem_mb" not in self._workflow.global_resources:
            self._workflow.register_resource("mem_mb", machine_memory_mb())

    def follow_verdict(self, job: Job[Any], files: list[str]) -> None:
        """`files` are all that the job's rule declares as its output, spelled as Snakemake has them."""
        if job.path in self._seen:
            return
        self._seen.add(job.path)
        self._ownership.check(job)
        if self._workflow.executor_plugin is not None and job.path in self._to_run:
            self._study.check_can_run(job)
        self.begin()
        if self._is_running:
            self._frozen.add(job, self._context(job))
            self._fetch_lost_model(job)
            self._batches.batch_of(job)
            if job.path not in self._study.plan.graph:
                TERMINAL.on_request.append(job)
        if self._study.verdicts.why_stale(job):
            self._workflow.dag.forcefiles.add(files[0])
        elif self._workflow.executor_plugin is not None:
            self._clear_misleading_notes(files)

    def batch_of(self, job: Job[Any]) -> JobBatch | None:
        return self._batches.batch_of(job) if self._is_running else None

    def _fetch_lost_model(self, job: Job[Any]) -> None:
        """A pinned model may have left the cache, and the job that needs it may have no network."""
        pin = job.inputs.get("model")
        if pin and job.path in self._to_run and pin not in self._to_run:
            fetch_again(pinned_parts(self._study.root / pin))

    def _context(self, job: Job[Any]) -> JobContext:
        producers = {path: self._study.plan.graph[path] for path in job.inputs.values()}
        code_in_use = {name for each in [job, *producers.values()] for name in each.versions}
        return JobContext(
            temporary_inputs=[path for path, producer in producers.items() if producer.temporary],
            needs_plugins=job.step.name in ("aggregate", "report") or uses_plugins(code_in_use),
        )

    def _clear_misleading_notes(self, files: list[str]) -> None:
        persistence = self._workflow.persistence
        compares_notes = {trigger.name for trigger in self._workflow.rerun_triggers} != {"MTIME"}
        for file in map(IOFile, files):
            # Without a note, the file may be marked incomplete: its job finished after Snakemake had been killed.
            if compares_notes or (self._is_running and persistence.metadata(file) is None):
                persistence.cleanup_metadata(file)

    def date_misleads(self, job: Job[Any], used: str) -> bool:
        """Whether the input is newer than the output of a job that need not run, as after copying the results."""
        if job.path in self._to_run or self._study.verdicts.why_stale(job):
            return False
        root = self._study.root
        outputs = [file for path in job.outputs.values() for file in (root / path, record_path(root / path))]
        if job.step.name == "report":  # its folders are outputs too, and Snakemake dates them in its own way
            return True
        oldest = min(file.stat().st_mtime for file in outputs if file.exists())
        return (root / used).exists() and (root / used).stat().st_mtime > oldest
