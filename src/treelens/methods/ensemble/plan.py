"""The jobs for ensembles of heads, and for the variations that show how much of their score is the supervision's."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePath

from treelens.core.system import ModelRef
from treelens.errors import TreelensError
from treelens.methods.attention.plan import stored_attention
from treelens.methods.ensemble import BUNDLED, BUNDLED_PROBE, TRAIN_ENSEMBLE, EnsembleSection, EnsembleSettings
from treelens.plan.graph import folder_name
from treelens.plan.models import PlannedModel
from treelens.plan.planner import Planner
from treelens.plan.settings import ScoreSettings, TrainedId
from treelens.plan.steps import SCORE_LIGHT
from treelens.plan.training import Variation, check_selection_set, positions_left_out, variations


def _variations(planner: Planner, section: EnsembleSection) -> Iterable[Variation]:
    if section.selection_languages:
        return variations(planner, section, "ensemble")
    languages = planner.treebanks.languages(section.languages, "ensemble.languages")
    return [Variation(BUNDLED_PROBE, BUNDLED_PROBE, [], languages, None)]


def _add_training(planner: Planner, section: EnsembleSection, model: ModelRef, variation: Variation) -> str:
    planned = planner.model(model)
    inputs = planner.treebanks.as_inputs("train", variation.selected_on, "ensemble.selection_languages")
    read = {}
    for language in sorted(variation.selected_on):
        attention = stored_attention(planner, model, section, language, variation.variant)
        inputs[f"attention/{language}"], read[language] = attention.path, attention.settings.selection
    check_selection_set(planner, section, "ensemble", read, variation.gold_trees or 1, attention.settings.max_words)
    inputs["model"] = planned.pin
    named = TrainedId("ensemble", planned.name, variation.variant, variation.trained_probe)
    settings = EnsembleSettings.taken_from(section, named=named, gold_trees=variation.gold_trees)
    name = f"{planned.slug}/{variation.folder}"
    return planner.train(TRAIN_ENSEMBLE, name, settings, inputs, section.checkpoint_seconds)


def _check_suits_the_bundled(planner: Planner, model: PlannedModel) -> None:
    """A folder is known by its weights. Those of a model on the hub are checked once they are here."""
    header, pinned = json.loads(BUNDLED.read_bytes()), planner.graph[model.pin].settings
    if pinned.sha256:
        suits = set(header["model_sha256"]) <= set(pinned.sha256.values())
    else:
        suits = PurePath(pinned.model.partition("@")[0]).name == PurePath(header["model"]).name
    if not suits:
        raise TreelensError(
            f"config key ensemble.models: the bundled ensemble is for the pretrained weights of {header['model']}. "
            f"For '{model.name}', give `selection_languages` to select one on"
        )


def _add_variation(planner: Planner, section: EnsembleSection, model: ModelRef, variation: Variation) -> None:
    planned = planner.model(model)
    inputs = {"model": planned.pin}
    if variation.selected_on:
        inputs["weights"] = _add_training(planner, section, model, variation)
    else:
        _check_suits_the_bundled(planner, planned)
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
