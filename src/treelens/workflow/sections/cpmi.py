"""CPMI between words, and between words and tags. Both are scored in shards."""

import math
from itertools import product
from typing import Any

from treelens.config import Cpmi, Pmi, PosCpmi
from treelens.workflow.builder import Builder
from treelens.workflow.graph import folder_name
from treelens.workflow.job import Job
from treelens.workflow.sources import Model
from treelens.workflow.systems import decodings, system

_PROBE_SETTINGS = {"epochs", "patience", "batch_size", "learning_rate", "beta", "seed", "checkpoint_seconds"}


def pmi_decodings(section: Pmi) -> list[dict[str, Any]]:
    """The poster's choices make the headline whenever they are among those listed."""
    decoders = sorted(section.decoders, key=lambda decoder: decoder != "projective")
    symmetrisations = sorted(section.symmetrisations, key=lambda how: how != "sum")
    absolute = sorted((value == "absolute" for value in section.values), reverse=True)
    return decodings(section.protocols, decoders, symmetrisations, absolute)


def _sharded(study: Builder, section: Cpmi, model: Model, language: str, probe: str = "", weights: str = "") -> None:
    precision, method = section.precision or study.config.precision, "pos_cpmi" if probe else "cpmi"
    setting = [probe, f"context-{section.context_words}", "" if precision == "float32" else precision]
    folder = f"systems/cpmi/{model.slug}/{'.'.join(filter(None, setting))}/{folder_name(language)}"
    treebank = {"treebank": study.sources.treebank(language)}
    named = {"model": model.name, "probe": probe or None, "precision": precision}
    selection = study.selection(section.sample)
    settings = {
        "system": system(language, method, **named, context_words=section.context_words),
        "selection": selection,
    }
    count = math.ceil(min(study.sources.size(language), selection["sample"] or math.inf) / section.shard_sentences)
    outputs = {"shards": f"{folder}/shards.json"}
    study.add(Job("plan_shards", "shards", outputs, {**treebank}, settings | {"count": count}), model)
    inputs = treebank | outputs | ({"weights": weights} if weights else {})
    shards = {f"shard-{index}": f"{folder}/shards/{index}.parquet" for index in range(1, count + 1)}
    for index, path in enumerate(shards.values(), 1):
        own = settings | {"method": method, "shard": index}
        study.add(Job("score_shard", "score", {"scores": path}, {**inputs}, own, temporary=True), model)
    outputs = {"scores": f"{folder}/scores.parquet"}
    study.graph.add(Job("merge_shards", "merge", outputs, shards, temporary=not study.config.keep_matrices))
    study.finish(folder, language, pmi_decodings(section))


def _with_probes(study: Builder, section: PosCpmi) -> None:
    languages = study.untrained(section.languages, section.train + section.validation, "pos_cpmi.languages")
    inputs = study.treebanks("train", section.train, "pos_cpmi.train")
    inputs |= study.treebanks("validation", section.validation, "pos_cpmi.validation")
    for model, kind, column in product(map(study.sources.model, section.models), section.probes, section.tags):
        probe = f"{kind}-{column}"
        named = {"method": "pos_cpmi", "model": model.name, "variant": "pretrained", "probe": probe}
        settings = section.model_dump(include=_PROBE_SETTINGS) | {"named": named, "probe": kind, "column": column}
        path = f"trained/probes/{model.slug}/{probe}/weights.safetensors"
        weights = study.train("train_probe", path, inputs, settings, model)
        for language in languages:
            _sharded(study, section, model, language, probe, weights)


def add(study: Builder) -> None:
    for section in study.config.cpmi:
        for name, language in product(section.models, study.sources.languages(section.languages, "cpmi.languages")):
            _sharded(study, section, study.sources.model(name), language)
    for with_probes in study.config.pos_cpmi:
        _with_probes(study, with_probes)
