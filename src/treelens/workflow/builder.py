"""What the sections of a config share as they add their jobs."""

from collections.abc import Mapping, Sequence
from typing import Any

from treelens.config import Config
from treelens.errors import TreelensError
from treelens.store.table_names import TRAINING_TABLES
from treelens.workflow.graph import Graph
from treelens.workflow.job import Job
from treelens.workflow.sources import Model, Sources
from treelens.workflow.systems import downstream


class Builder:
    """Gathers the aggregation's inputs in `summarised`, and in `protocols` those that each language needs."""

    def __init__(self, config: Config) -> None:
        self.config, self.graph = config, Graph()
        self.sources = Sources(config, self.graph)
        self.summarised: dict[str, str] = {}
        self.protocols: dict[str, set[str]] = {language: set() for language in self.sources.languages()}
        self.untested: dict[str, str] = {}
        if not self.protocols:
            raise TreelensError("config key treebanks.languages: the mirror has none of them")

    def add(self, job: Job, model: Model | None = None) -> Job:
        """For a job that may run a network."""
        if model:
            job.inputs["model"] = model.pin
        job.circumstances |= {"device": self.config.device, "trust_remote_code": self.config.trust_remote_code}
        return self.graph.add(job)

    def summarise(self, *paths: str) -> None:
        self.summarised.update({path: path for path in paths})

    def selection(self, sample: int | None = None, held_out: bool = False) -> dict[str, Any]:
        limits = [limit for limit in (sample, self.config.treebanks.sample) if limit]
        return {"seed": self.config.treebanks.seed, "sample": min(limits, default=None), "held_out": held_out}

    def score(
        self, rule: str, folder: str, settings: dict[str, Any], inputs: Mapping[str, str], model: Model | None = None
    ) -> Job:
        """`settings` has the `system`, the `selection`, and what else the score stage reads."""
        named = settings["system"]
        inputs = {"treebank": self.sources.treebank(named["language"]), **inputs}
        settings = {"method": named["method"], **settings}
        outputs, temporary = {"scores": f"{folder}/scores.parquet"}, not self.config.keep_matrices
        return self.add(Job(rule, "score", outputs, inputs, settings, temporary=temporary), model)

    def finish(self, folder: str, language: str, ways: list[dict[str, Any]]) -> None:
        """Decode and evaluate `folder/scores.parquet`."""
        self.protocols[language].update(way["protocol"] for way in ways)
        excerpt = self.config.report.model_dump() | {"seed": self.config.treebanks.seed}
        for job in downstream(folder, self.sources.treebank(language), ways, excerpt):
            self.summarise(*self.graph.add(job).outputs.values())

    def treebanks(self, role: str, names: Sequence[str], key: str) -> dict[str, str]:
        """As a training job's inputs."""
        return {f"{role}/{name}": self.sources.treebank(name, key) for name in sorted(names)}

    def untrained(self, chosen: list[str] | None, trained_on: Sequence[str], key: str) -> list[str]:
        """The languages that a section evaluates: by default, all that it does not learn from."""
        if leaked := [name for name in chosen or [] if name in trained_on]:
            raise TreelensError(f"config key {key}: '{leaked[0]}' is used in training, so it cannot be evaluated")
        if not (languages := [name for name in self.sources.languages(chosen, key) if name not in trained_on]):
            raise TreelensError(f"config key {key}: every treebank is used in training, so none is left to evaluate")
        return languages

    def train(
        self, rule: str, weights: str, inputs: dict[str, str], settings: dict[str, Any], model: Model | None = None
    ) -> str:
        """A rule that trains is named after its stage. `settings["named"]` names its rows in the tables."""
        tables = {name: f"{weights.rpartition('/')[0]}/{name}.parquet" for name in TRAINING_TABLES}
        settings = dict(settings)
        pace = {"checkpoint_seconds": settings.pop("checkpoint_seconds")}
        self.add(Job(rule, rule, {"weights": weights, **tables}, dict(inputs), settings, pace), model)
        self.summarise(*tables.values())
        return weights
