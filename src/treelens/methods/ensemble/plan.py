"""The jobs for ensembles of heads, and for the variations that show how much of their score is the supervision's."""

from collections.abc import Iterable
from dataclasses import replace

from treelens.core.system import ModelRef
from treelens.methods.attention.plan import stored_attention
from treelens.methods.ensemble import TRAIN_ENSEMBLE, EnsembleSection, EnsembleSettings
from treelens.plan.graph import folder_name
from treelens.plan.planner import Planner
from treelens.plan.settings import ScoreSettings, TrainedId
from treelens.plan.steps import SCORE_LIGHT
from treelens.plan.training import Variation, positions_left_out, variations


def _variations(planner: Planner, section: EnsembleSection) -> Iterable[Variation]:
    if section.selection_languages:
        return variations(planner, section, "ensemble")
    languages = planner.treebanks.languages(section.languages, "ensemble.languages")
    return [Variation("bundled", "bundled", [], languages, None)]


def _add_training(planner: Planner, section: EnsembleSection, model: ModelRef, variation: Variation) -> str:
    planned = planner.model(model)
    inputs = planner.treebanks.as_inputs("train", variation.selected_on, "ensemble.selection_languages")
    for language in sorted(variation.selected_on):
        inputs[f"attention/{language}"] = stored_attention(planner, model, section, language, variation.variant).path
    inputs["model"] = planned.pin
    named = TrainedId("ensemble", planned.name, variation.variant, variation.trained_probe)
    settings = EnsembleSettings.taken_from(section, named=named, gold_trees=variation.gold_trees)
    name = f"{planned.slug}/{variation.folder}"
    return planner.train(TRAIN_ENSEMBLE, name, settings, inputs, section.checkpoint_seconds)


def _add_variation(planner: Planner, section: EnsembleSection, model: ModelRef, variation: Variation) -> None:
    planned = planner.model(model)
    inputs = {"model": planned.pin}
    if variation.selected_on:
        inputs["weights"] = _add_training(planner, section, model, variation)
    for language in variation.evaluated_on:
        attention = stored_attention(planner, model, section, language, variation.variant)
        settings = ScoreSettings(
            replace(attention.settings.system, method="ensemble", probe=variation.probe),
            replace(attention.settings.selection, after=positions_left_out(planner, section, "ensemble", language)),
            allow_overlap=section.allow_overlap,
        )
        name = f"ensemble/{planned.slug}/{variation.folder}/{folder_name(language)}"
        scores = planner.score(SCORE_LIGHT, name, settings, inputs | {"stored": attention.path})
        planner.decode(scores, section.decodings(with_direction=planner.has_matrices(scores)))


def plan(planner: Planner, section: EnsembleSection) -> None:
    for model in section.models:
        for variation in _variations(planner, section):
            _add_variation(planner, section, model, variation)
