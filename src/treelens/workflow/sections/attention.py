"""Attention heads, with their control and their diagnostic."""

from itertools import product
from typing import Any

from treelens.config import Attention
from treelens.workflow.builder import Builder
from treelens.workflow.graph import folder_name
from treelens.workflow.job import Job
from treelens.workflow.sources import Model
from treelens.workflow.systems import decodings, system


def add_system(
    study: Builder, section: Attention, model: Model, language: str, run: str, inputs: dict[str, str], **named: Any
) -> Job:
    folder = f"systems/attention/{model.slug}/{run}/{folder_name(language)}"
    named = {"method": "attention", "model": model.name, "precision": study.config.precision, **named}
    selection = study.selection(section.sample, held_out=named.get("data_mode") == "held_out")
    settings = {"system": system(language, **named), "selection": selection}
    job = study.score("score", folder, settings, inputs, model)
    study.finish(folder, language, decodings(section.protocols, section.decoders))
    return job


def _untuned(study: Builder, section: Attention, model: Model, language: str, variant: str) -> Job:
    seed = study.config.baselines.seed if variant == "random" else None
    return add_system(study, section, model, language, variant, {}, variant=variant, seed=seed)


def usual_section(study: Builder, model: Model) -> Attention:
    """How another section decodes this model's attention."""
    sections = study.config.attention
    own = [section for section in sections if model in map(study.sources.model, section.models)]
    return [*own, *sections, Attention(models=[model.name])][0].model_copy(update={"sample": None})


def needed(study: Builder, model: Model, language: str, variant: str = "pretrained") -> Job:
    """The job that scores this attention, which is added if no `attention` section asked for it."""
    path = f"systems/attention/{model.slug}/{variant}/{folder_name(language)}/scores.parquet"
    return (
        study.graph[path]
        if path in study.graph
        else _untuned(study, usual_section(study, model), model, language, variant)
    )


def add(study: Builder) -> None:
    for section in study.config.attention:
        languages = study.sources.languages(section.languages, "attention.languages")
        for model, language in product(map(study.sources.model, section.models), languages):
            for variant in section.weights:
                _untuned(study, section, model, language, variant)
            if section.prefix_alignment:
                stored = {"stored": _untuned(study, section, model, language, "pretrained").path}
                add_system(study, section, model, language, "prefix", stored, method="prefix_attention")
