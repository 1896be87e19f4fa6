"""The jobs that bring treebanks, models and other files into a study."""

import os
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from treelens.config import Config
from treelens.corpus import catalogue
from treelens.corpus.fetch import find_in_mirror
from treelens.corpus.text import read_lines
from treelens.errors import TreelensError, log, suggestion
from treelens.models.checkpoint import checksums, split_revision
from treelens.stages.file import checksums as file_checksums
from treelens.store.files import remembered_sha256
from treelens.workflow.fingerprint import PACKAGE
from treelens.workflow.graph import Graph, folder_name
from treelens.workflow.job import Job

_TYPICAL_SENTENCES = 1000


@dataclass(frozen=True)
class Model:
    """`name` is what tables call it, `slug` its folder, and `pin` the file that fixes its revision."""

    name: str
    slug: str
    pin: str


class Sources:
    """Adds each treebank and model to the graph when it is first asked for."""

    def __init__(self, config: Config, graph: Graph) -> None:
        self._graph = graph
        self._section = section = config.treebanks
        mirror = os.environ.get("TREELENS_UD_MIRROR") or section.mirror
        self._mirror = Path(mirror).expanduser().resolve() if mirror else None
        self._jobs: dict[str, Job] = {}
        self._models: dict[str, Model] = {}
        self._count = cache(lambda file: sum(line.startswith("1\t") for _, line in read_lines(file)))
        self.missing: dict[str, str] = {}
        self._listed = [*section.languages, *section.files, *section.bundled]
        if not self._listed:
            raise TreelensError("config key treebanks: give `languages`, `files` or `bundled`")
        if twice := [name for name in self._listed if self._listed.count(name) > 1]:
            raise TreelensError(f"config key treebanks: '{twice[0]}' names two treebanks")

    def languages(self, chosen: list[str] | None = None, key: str = "treebanks.languages") -> list[str]:
        """Those of the study's treebanks that a section chose, less the missing ones that it may skip."""
        present = []
        for name in chosen or self._listed:
            if name not in self._listed:
                raise TreelensError(
                    f"config key {key}: '{name}' is not under treebanks{suggestion(name, self._listed)}"
                )
            if not self._section.skip_missing or self.available(name, key):
                present.append(name)
            elif name not in self.missing:
                self.missing[name] = f"the mirror lacks {self._ud(name, key)}"
                log.warning("warning: leaving out '%s': %s", name, self.missing[name])
        return present

    def _own_files(self, name: str) -> list[Path]:
        if name in self._section.bundled:
            return [PACKAGE / "corpus" / "sample" / f"{name}.conllu"]
        return [Path(file).expanduser() for file in self._section.files.get(name, [])]

    def _ud(self, name: str, key: str) -> catalogue.UdTreebank:
        name, _, release = name.partition("@")
        if not (release := release or self._section.release or ""):
            raise TreelensError(f"config key treebanks.release: is needed to find '{name}', for example \"2.4\"")
        try:
            return catalogue.identify(name, release)
        except TreelensError as error:
            raise TreelensError(f"config key {key}: {error}") from None

    def available(self, name: str, key: str) -> bool:
        """Without a mirror, only the download can tell, so this is optimistic."""
        return bool(self._own_files(name) or not self._mirror or find_in_mirror(self._ud(name, key), self._mirror))

    def treebank(self, name: str, key: str = "treebanks.languages") -> str:
        """The path of its checked copy. A treebank is known by its content, not by its place or its date."""
        if name not in self._jobs:
            self._jobs[name] = self._graph.add(self._treebank_job(name, key))
        return self._jobs[name].path

    def _treebank_job(self, name: str, key: str) -> Job:
        files, ud = self._own_files(name), None
        if not files:
            ud = self._ud(name, key)
            files = find_in_mirror(ud, self._mirror) if self._mirror else []
        for file in files:
            if not file.is_file():
                raise TreelensError(f"config key treebanks.files.{name}: {file} is not a file")
        content: list[Any] = [remembered_sha256(file) for file in files] or [ud and ud.known.get("sha256")]
        return Job(
            "fetch_treebank",
            "treebank",
            {"treebank": f"treebanks/{folder_name(name)}/treebank.parquet"},
            settings={
                "language": name,
                "ud": ud and asdict(ud),
                "bundled": name in self._section.bundled,
                "sha256": content,
                "skip_invalid": self._section.skip_invalid,
            },
            circumstances={
                "files": [str(file.resolve()) for file in files],
                "mirror": self._mirror and str(self._mirror),
            },
        )

    def size(self, name: str) -> int:
        """How many sentences a treebank has, or a guess for one that is yet to be downloaded."""
        job = self._graph[self.treebank(name)]
        if job.settings["ud"]:
            return int(catalogue.UdTreebank(**job.settings["ud"]).known.get("sentences", _TYPICAL_SENTENCES))
        return sum(map(self._count, self._own_files(name))) or 1

    def is_pud(self, name: str) -> bool:
        ud = self._graph[self.treebank(name)].settings["ud"]
        return bool(ud and ud["repository"].endswith("-PUD"))

    def parallel(self, one: str, other: str) -> bool:
        """Whether two treebanks may be translations. A user's own are taken to be if they are equally long."""
        if self._own_files(one) and self._own_files(other):
            return self.size(one) == self.size(other)
        return one == other or self.is_pud(one) and self.is_pud(other)

    def file(self, name: str, key: str) -> str:
        """The path of its pin."""
        if not (path := Path(name).expanduser()).is_file():
            raise TreelensError(f"config key {key}: {path} is not a file")
        outputs = {"file": f"files/{folder_name(name)}/file.json"}
        settings = {"path": str(path), "sha256": file_checksums(path)}
        return self._graph.add(Job("fetch_file", "file", outputs, settings=settings)).path

    def model(self, model: str) -> Model:
        """Each is worked out once, since a folder's files must be read for it."""
        if model not in self._models:
            self._models[model] = self._pinned(model)
        return self._models[model]

    def _pinned(self, model: str) -> Model:
        local = Path(model).is_dir()
        name = split_revision(model)[0]
        slug = folder_name(Path(os.path.abspath(model)).name if local else name)
        settings = {"model": model, "sha256": checksums(Path(model)) if local else None}
        job = self._graph.add(Job("fetch_model", "model", {"model": f"models/{slug}/model.json"}, settings=settings))
        return Model(name, slug, job.path)
