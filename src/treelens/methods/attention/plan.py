"""The jobs for attention heads, with their control and their diagnostic. Other methods build on them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from treelens.core.readings import Decoding
from treelens.core.system import PRETRAINED, RANDOM_WEIGHTS, InputFormat, ModelRef, SystemId, input_differences
from treelens.decoding.decoders import every_decoding
from treelens.errors import TreelensError
from treelens.methods.attention import (
    DECODE_LOWER_TRIANGLE,
    HEAD_SCORES,
    HEAD_TREES,
    PUBLISHED_FIT,
    AttentionSection,
    HeadSettings,
)
from treelens.methods.baselines import BaselinesSection
from treelens.plan.graph import Graph, folder_name, new_job
from treelens.plan.job import Job
from treelens.plan.models import PlannedModel
from treelens.plan.planner import Planner
from treelens.plan.sections import InheritedInputKeys
from treelens.plan.settings import DecodeSettings, ScoreSettings
from treelens.plan.steps import SCORE


def _system_name(model: PlannedModel, run: str, language: str) -> str:
    return f"attention/{model.slug}/{run}/{folder_name(language)}"


def add_system(
    planner: Planner,
    model: PlannedModel,
    run: str,
    settings: ScoreSettings,
    decodings: Sequence[Decoding],
    inputs: Mapping[str, str] | None = None,
) -> Job[ScoreSettings]:
    """Score and decode one model's attention on one treebank. `run` is the folder between the model's and that."""
    name = _system_name(model, run, settings.system.language)
    settings = replace(settings, input_format=model.input_format)
    scores = planner.score(SCORE, name, settings, {**(inputs or {}), "model": model.pin})
    planner.decode(scores, decodings)
    return scores


def add_prefix_alignment(
    planner: Planner, model: PlannedModel, run: str, by_words: Job[ScoreSettings], published_fit: bool
) -> None:
    """Add the diagnostic beside a system, with the same weights and sentences."""
    settings = replace(by_words.settings, system=replace(by_words.settings.system, method="prefix_attention"))
    decodings = [decoding for decoding in planner.decodings_of(by_words) if decoding.headline or not decoding.directed]
    if published_fit:
        if PUBLISHED_FIT.protocol not in {decoding.protocol for decoding in decodings}:
            raise TreelensError(f"config: `published_fit` needs {PUBLISHED_FIT.protocol} among attention's `protocols`")
        decodings.append(PUBLISHED_FIT)
    inputs = {"stored": by_words.path}
    if "weights" in by_words.inputs:
        inputs["weights"] = by_words.inputs["weights"]
    add_system(planner, model, run, settings, decodings, inputs)


def _may_be_compared(planner: Planner, language: str) -> bool:
    """Whether a model may have to stand beside one that reads left to right, which shows only once that has run.

    Where matrices are dropped, that is so even for a model that is added later.
    """
    sections = planner.config.sections_of(AttentionSection)
    models = {
        model for section in sections if language in (section.languages or [language]) for model in section.models
    }
    return len(models) > 1 or not planner.general.keep_matrices


def _add_without_fine_tuning(
    planner: Planner, section: AttentionSection, model: PlannedModel, language: str, variant: str
) -> Job[ScoreSettings]:
    (baselines,) = planner.config.sections_of(BaselinesSection)
    seed = baselines.seed if variant == RANDOM_WEIGHTS else None
    system = SystemId(language, "attention", model.name, variant, seed=seed, precision=planner.general.precision)
    settings = planner.scoring(system, section)
    scores = add_system(planner, model, folder_name(settings.system.variant), settings, section.decodings())
    if variant == PRETRAINED and _may_be_compared(planner, language):
        planner.analyse(
            DECODE_LOWER_TRIANGLE, scores, DecodeSettings(every_decoding(section.protocols, ["mst"], ["tril"]))
        )
    return scores


def fed_as_for_attention(planner: Planner, model: ModelRef, keys: InheritedInputKeys) -> PlannedModel:
    """The model, for a section that builds on its attention, and so must feed it alike."""
    own_sections = [section for section in planner.config.sections_of(AttentionSection) if model in section.models]
    inherited = InputFormat.taken_from(own_sections[0]) if own_sections else InputFormat()
    input_format = keys.input_format(inherited)
    if own_sections and (changed := input_differences(input_format, inherited)):
        raise TreelensError(
            f"config key {min(changed)}: a section that builds on the attention of '{model.source}' feeds it otherwise "
            "than the `attention` section; leave the key out there, or give it the model under another `name`"
        )
    return planner.model(model, input_format)


def stored_attention(
    planner: Planner,
    model: ModelRef,
    keys: InheritedInputKeys,
    language: str,
    variant: str = PRETRAINED,
    every_layer: bool = True,
) -> Job[ScoreSettings]:
    """The job that scores this attention. If no section asks for it, it is added for the whole treebank.

    It is then decoded as the model's first section says, or else the study's first.
    """
    planned = fed_as_for_attention(planner, model, keys)
    path = SCORE.outputs["scores"].format(name=_system_name(planned, variant, language))
    if path in planner.graph:
        job: Job[ScoreSettings] = planner.graph[path]
        if job.settings.input_format != planned.input_format:
            raise TreelensError(
                f"config: two sections feed '{planned.name}' in different ways; give one another `name`"
            )
        if every_layer and (layers := job.settings.parameters.get("layers")):
            raise TreelensError(
                f"config key attention.layers: ensembles, ablations and fine-tuning need every layer of "
                f"'{planned.name}' on '{language}', but only {layers} would be stored; remove the key, or give them "
                "the model under another `name`"
            )
        return job
    sections = planner.config.sections_of(AttentionSection)
    of_this_model = [section for section in sections if model in section.models]
    section = [*of_this_model, *sections, AttentionSection(models=[model])][0]
    whole = section.model_copy(update={"sample": None, "layers": None})
    return _add_without_fine_tuning(planner, whole, planned, language, variant)


def plan(planner: Planner, section: AttentionSection) -> None:
    languages = planner.treebanks.languages(section.languages, "attention.languages")
    for model in planner.models_of(section, section.layers):
        for language in languages:
            for variant in section.weights:
                _add_without_fine_tuning(planner, section, model, language, variant)
            if section.prefix_alignment or section.published_fit:
                by_words = _add_without_fine_tuning(planner, section, model, language, PRETRAINED)
                add_prefix_alignment(planner, model, "prefix", by_words, section.published_fit)


_HEAD_TARGET = re.compile(r"heads/(?P<name>(?P<system>.+)/L(?P<layer>\d+)-H(?P<head>\d+))\.(?P<kind>conllu|parquet)")


def head_job(graph: Graph, path: str) -> Job[HeadSettings] | None:
    """The job for `path`, if that is one head of a planned system."""
    target = _HEAD_TARGET.fullmatch(path)
    if target is None:
        return None
    system = f"systems/attention/{target['system']}"
    if f"{system}/scores.parquet" not in graph:
        return None
    settings = HeadSettings(int(target["layer"]), int(target["head"]))
    if target["kind"] == "parquet":
        return new_job(HEAD_SCORES, target["name"], settings, {"scores": f"{system}/scores.parquet"})
    decode = graph[f"{system}/trees.parquet"]
    inputs = {"trees": decode.path, "treebank": decode.inputs["treebank"]}
    return new_job(HEAD_TREES, target["name"], settings, inputs)
