"""Keeps Snakemake, which deletes a job's outputs before it runs, away from files that treelens did not write."""

from functools import cached_property
from pathlib import Path
from typing import Any

from treelens.errors import TreelensError
from treelens.jobs.job import Job
from treelens.store.files import remembered_sha256
from treelens.store.provenance import SUFFIX, embedded_record, record_path
from treelens.workflow.frozen import RUN_FOLDER
from treelens.workflow.study import Study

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
