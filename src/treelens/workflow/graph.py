"""The jobs of a study, each with a key that changes exactly when its result could."""

import re

from treelens.errors import TreelensError
from treelens.store.files import digest
from treelens.workflow.fingerprint import fingerprint
from treelens.workflow.job import Job


def folder_name(name: str) -> str:
    """One path component that cannot lead anywhere else, and holds nothing that Snakemake or a shell interprets."""
    name = name.replace("/", "--")
    name = re.sub(r"[^\w.-]|^[.-]|(?<=\.)\.", lambda match: "".join(f"+{byte:02X}" for byte in match[0].encode()), name)
    if len(name.encode()) > 120:
        return f"{name[:25]}-{digest(name)[:12]}"
    return name


class Graph:
    def __init__(self) -> None:
        self._producers: dict[str, Job] = {}

    def __contains__(self, path: str) -> bool:
        return path in self._producers

    def __getitem__(self, path: str) -> Job:
        return self._producers[path]

    def jobs(self) -> list[Job]:
        return list({job.path: job for job in self._producers.values()}.values())

    def add(self, job: Job) -> Job:
        """The key covers the job's settings, its code, and the keys of the jobs that feed it."""
        code = [f"treelens.stages.{job.stage}"]
        code += [f"treelens.scorers.{job.settings['method']}"] if job.stage == "score" else []
        job.settings["code"] = fingerprint(*code)
        upstream = {name: self[path].key for name, path in job.inputs.items()}
        job.key = digest([job.outputs, job.settings, upstream])
        if job.path in self and self[job.path].key != job.key:
            raise TreelensError(f"config: two entries with different settings would both write {job.path}")
        self._producers.update(dict.fromkeys(job.outputs.values(), job))
        return job
