"""From a config to every job of its study."""

import re

from treelens.config import Config
from treelens.errors import TreelensError
from treelens.store.table_names import TABLES
from treelens.workflow.builder import Builder
from treelens.workflow.job import Job
from treelens.workflow.sections import attention, baselines, cpmi, ensemble, finetune, imported, word_models

# Attention comes before the sections that build on it, and the baselines last, once their protocols are known.
_SECTIONS = (attention, cpmi, finetune, word_models, ensemble, imported, baselines)


class Plan:
    def __init__(self, config: Config) -> None:
        study = Builder(config)
        self.graph = study.graph
        for section in _SECTIONS:
            section.add(study)
        tables = {name: f"tables/{name}.parquet" for name in TABLES}
        settings = {"missing": study.sources.missing, "untested": study.untested}
        settings |= config.treebanks.model_dump(include={"seed", "sample"})
        self.graph.add(Job("aggregate", "aggregate", tables, study.summarised, settings))
        outputs = {
            "page": "report/index.html",
            **{name: f"report/{name}" for name in ("figures", "tables", "explorer")},
        }
        self.graph.add(Job("report", "report", outputs, tables))

    def job(self, path: str) -> Job:
        """The job that writes `path`. One head's jobs are made only when they are asked for."""
        if path in self.graph:
            return self.graph[path]
        match = re.fullmatch(r"heads/(.+)/L(\d+)-H(\d+)\.(conllu|parquet)", path)
        if not match or f"systems/attention/{match[1]}/scores.parquet" not in self.graph:
            raise TreelensError(f"this config makes no {path}: check the model, the variant and the language")
        source = "trees" if match[4] == "conllu" else "scores"
        stored = self.graph[f"systems/attention/{match[1]}/{source}.parquet"]
        inputs = {source: stored.path} | ({"treebank": stored.inputs["treebank"]} if source == "trees" else {})
        settings = {"layer": int(match[2]), "head": int(match[3])}
        return self.graph.add(Job(f"head_{source}", "head", {"head": path}, inputs, settings))
