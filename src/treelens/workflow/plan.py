"""From a config to every job of its study."""

import math
import re
from itertools import product
from typing import Any

from treelens.config import Attention, Config, Cpmi, Finetune
from treelens.corpus.catalogue import TEST_TREEBANKS
from treelens.errors import TreelensError
from treelens.store.table_names import TABLES
from treelens.workflow.graph import Graph, folder_name
from treelens.workflow.job import Job
from treelens.workflow.sources import Model, Sources
from treelens.workflow.systems import decodings, downstream, system

_SCHEDULE = {
    *("epochs", "steps", "batch_size", "mixed_precision"),
    *("encoder_learning_rate", "parser_learning_rate", "max_gradient_norm"),
}


class Plan:
    def __init__(self, config: Config) -> None:
        self.config, self.graph = config, Graph()
        self._sources = Sources(config, self.graph)
        self._summarised: dict[str, str] = {}  # the aggregation's inputs
        self._protocols: dict[str, set[str]] = {language: set() for language in self._sources.languages()}
        self._untested: dict[str, str] = {}
        if not self._protocols:
            raise TreelensError("config key treebanks.languages: the mirror has none of them")
        if section := config.attention:
            languages = self._sources.languages(section.languages, "attention.languages")
            for name, language in product(section.models, languages):
                self._attention(self._sources.model(name), language)
        for cpmi in config.cpmi:
            for name, language in product(cpmi.models, self._sources.languages(cpmi.languages, "cpmi.languages")):
                self._cpmi(cpmi, self._sources.model(name), language)
        if config.finetune:
            self._finetune(config.finetune)
        for language in self._protocols:
            self._baselines(language)
        self._summary()

    def _summarise(self, job: Job) -> Job:
        self._summarised.update({path: path for path in self.graph.add(job).outputs.values()})
        return job

    def _selection(self, sample: int | None = None, held_out: bool = False) -> dict[str, Any]:
        limits = [limit for limit in (sample, self.config.treebanks.sample) if limit]
        return {"seed": self.config.treebanks.seed, "sample": min(limits, default=None), "held_out": held_out}

    def _model_job(self, job: Job, model: Model) -> Job:
        job.inputs["model"] = model.pin
        job.circumstances |= {"device": self.config.device, "trust_remote_code": self.config.trust_remote_code}
        return self.graph.add(job)

    def _finish(self, folder: str, language: str, ways: list[dict[str, Any]]) -> None:
        self._protocols[language].update(way["protocol"] for way in ways)
        for job in downstream(folder, self._sources.treebank(language), ways):
            self._summarise(job)

    def _attention(self, model: Model, language: str, run: str = "pretrained", **trained: Any) -> None:
        folder = f"systems/attention/{model.slug}/{run}/{folder_name(language)}"
        inputs = {"treebank": self._sources.treebank(language)}
        if trained:
            inputs["weights"] = f"models/{model.slug}/{run}/weights.safetensors"
        settings = {
            "method": "attention",
            "system": system(language, "attention", model=model.name, precision=self.config.precision, **trained),
            "selection": self._selection(held_out=trained.get("data_mode") == "held_out"),
        }
        outputs = {"scores": f"{folder}/scores.parquet"}
        self._model_job(
            Job("score", "score", outputs, inputs, settings, temporary=not self.config.keep_matrices), model
        )
        section = self.config.attention or Attention(models=[model.name])
        self._finish(folder, language, decodings(section.protocols, section.decoders))

    def _cpmi(self, section: Cpmi, model: Model, language: str) -> None:
        precision = section.precision or self.config.precision
        setting = f"context-{section.context_words}" + ("" if precision == "float32" else f".{precision}")
        folder = f"systems/cpmi/{model.slug}/{setting}/{folder_name(language)}"
        treebank = {"treebank": self._sources.treebank(language)}
        named = system(language, "cpmi", model=model.name, precision=precision, context_words=section.context_words)
        selection = self._selection(section.sample)
        settings = {"system": named, "selection": selection}
        size = min(self._sources.size(language), selection["sample"] or math.inf)
        count = math.ceil(size / section.shard_sentences)
        outputs = {"shards": f"{folder}/shards.json"}
        split = self._model_job(Job("plan_shards", "shards", outputs, {**treebank}, settings | {"count": count}), model)
        shards = {f"shard-{index}": f"{folder}/shards/{index}.parquet" for index in range(1, count + 1)}
        for index, path in enumerate(shards.values(), 1):
            own = settings | {"method": "cpmi", "shard": index}
            job = Job("score_shard", "score", {"scores": path}, treebank | split.outputs, own, temporary=True)
            self._model_job(job, model)
        outputs = {"scores": f"{folder}/scores.parquet"}
        self.graph.add(Job("merge_shards", "merge", outputs, shards, temporary=not self.config.keep_matrices))
        # The poster's choices make the headline whenever they are among those listed.
        decoders = sorted(section.decoders, key=lambda decoder: decoder != "projective")
        symmetrisations = sorted(section.symmetrisations, key=lambda how: how != "sum")
        absolute = sorted((value == "absolute" for value in section.values), reverse=True)
        self._finish(folder, language, decodings(section.protocols, decoders, symmetrisations, absolute))

    def _test_set(self, section: Finetune, language: str) -> str | None:
        listed = language in section.test_sets
        usual = TEST_TREEBANKS.get(language, []) if language in self.config.treebanks.languages else []
        names = [name for name in ([section.test_sets[language]] if listed else usual) if name]
        found = next((name for name in names if listed or self._sources.available(name, "finetune.test_sets")), None)
        if found is None:
            self._untested[language] = f"the mirror lacks {' and '.join(names)}" if names else "no test set"
        return found and self._sources.treebank(found, "finetune.test_sets")

    def _finetune(self, section: Finetune) -> None:
        languages = self._sources.languages(section.languages, "finetune.languages")
        if strays := set(section.test_sets) - set(self._protocols):
            raise TreelensError(f"config key finetune.test_sets: '{min(strays)}' is not under treebanks")
        test_sets = {language: self._test_set(section, language) for language in languages}
        training = {
            f"train/{language}": self._sources.treebank(language, "finetune.train_languages")
            for language in sorted(section.train_languages)
        }
        if leaked := [language for language, path in test_sets.items() if path in training.values()]:
            raise TreelensError(f"config key finetune.test_sets: the test set of '{leaked[0]}' is also trained on")
        for model in map(self._sources.model, section.model):
            for language in languages:
                self._attention(model, language)
            for variant, mode, seed in product(section.variants, section.data_modes, section.seeds):
                run = variant + (".paper" if mode == "paper" else "") + (f".seed{seed}" if seed else "")
                trained = {"variant": variant, "data_mode": mode, "seed": seed}
                named = {"model": model.name, **trained}
                folder = f"models/{model.slug}/{run}"
                tables = {name: f"{folder}/{name}.parquet" for name in ("loss", "skipped")}
                outputs = {"weights": f"{folder}/weights.safetensors", **tables}
                settings = named | section.model_dump(include=_SCHEDULE) | {"split_seed": self.config.treebanks.seed}
                pace = {"checkpoint_seconds": section.checkpoint_seconds}
                self._model_job(Job("train", "train", outputs, {**training}, settings, pace), model)
                self._summarised.update({path: path for path in tables.values()})
                for language in languages:
                    self._attention(model, language, run, **trained)
                    if test_set := test_sets[language]:
                        self._parse(model, run, test_set, {"language": language, **named})

    def _parse(self, model: Model, run: str, test_set: str, named: dict[str, Any]) -> None:
        folder = f"parses/{model.slug}/{run}/{folder_name(named['language'])}"
        files = ("parser.parquet", "skipped.parquet", "parsed.conllu", "gold.conllu")
        outputs = {file.partition(".")[0]: f"{folder}/{file}" for file in files}
        inputs = {"treebank": test_set, "weights": f"models/{model.slug}/{run}/weights.safetensors"}
        settings = {"system": named, "selection": self._selection(), "precision": self.config.precision}
        job = Job("parse", "parse", outputs, inputs, settings)
        self._summarise(self._model_job(job, model))

    def _baselines(self, language: str) -> None:
        """They score the whole treebank, so that they can stand beside any sample of it."""
        section, treebank = self.config.baselines, self._sources.treebank(language)
        self._summarised[treebank] = treebank
        protocols = sorted(self._protocols[language] or {"ravishankar2021", "hoover2021"})
        for method in dict.fromkeys(["adjacent", *section.methods]):
            # Arc lengths depend on which words the protocol keeps.
            for group in [[protocol] for protocol in protocols] if method == "length_matched" else [protocols]:
                own = {"protocol": group[0]} if method == "length_matched" else {}
                folder = "/".join(["systems/baselines", method, *own.values(), folder_name(language)])
                named = system(language, method, seed=None if method == "adjacent" else section.seed)
                settings = {"method": method, "system": named, "selection": {"seed": 0}, **own}
                outputs = {"scores": f"{folder}/scores.parquet"}
                self.graph.add(Job("score_baseline", "score", outputs, {"treebank": treebank}, settings))
                decoders = ["mst", "projective"] if method == "random" else ["mst"]
                self._finish(folder, language, decodings(group, decoders))

    def _summary(self) -> None:
        tables = {name: f"tables/{name}.parquet" for name in TABLES}
        settings = {"missing": self._sources.missing, "untested": self._untested}
        settings |= self.config.treebanks.model_dump(include={"seed", "sample"})
        self.graph.add(Job("aggregate", "aggregate", tables, self._summarised, settings))
        outputs = {"page": "report/index.html", "figures": "report/figures"}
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
