"""The jobs of a study, by the files that they write."""

import re
from dataclasses import replace
from typing import Any

from treelens.errors import TreelensError
from treelens.jobs.job import Job, to_json
from treelens.jobs.step import SettingsT
from treelens.store.files import digest


def folder_name(name: str) -> str:
    """One path component that cannot lead anywhere else, and holds nothing that Snakemake or a shell interprets."""

    def escaped(match: re.Match[str]) -> str:
        return "".join(f"+{byte:02X}" for byte in match[0].encode())

    name = re.sub(r"[^\w.-]|^[.-]|(?<=\.)\.", escaped, name.replace("/", "--"))
    if len(name.encode()) > 120:
        return f"{name[:25]}-{digest(name)[:12]}"
    return name


class Graph:
    def __init__(self) -> None:
        self._producers: dict[str, Job[Any]] = {}

    def __contains__(self, path: str) -> bool:
        return path in self._producers

    def __getitem__(self, path: str) -> Job[Any]:
        return self._producers[path]

    def jobs(self) -> list[Job[Any]]:
        """Each comes after those that feed it."""
        return list({job.path: job for job in self._producers.values()}.values())

    def add(self, job: Job[SettingsT]) -> Job[SettingsT]:
        """Return the job with its key. Adding the very same job again is no error."""
        upstream = {name: self[path].key for name, path in job.inputs.items()}
        job = replace(job, key=digest([job.outputs, to_json(job.settings), job.versions, upstream]))
        if job.path in self and self[job.path].key != job.key:
            raise TreelensError(f"config: two entries with different settings would both write {job.path}")
        self._producers.update(dict.fromkeys(job.outputs.values(), job))
        return job
