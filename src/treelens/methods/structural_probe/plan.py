"""The jobs for structural probes: the model's states, once, and then each variation's training and scoring."""

from dataclasses import replace

from treelens.core.system import RANDOM_WEIGHTS, SystemId
from treelens.methods.structural_probe import (
    HIDDEN_STATES,
    METHOD,
    TRAIN_STRUCTURAL_PROBE,
    StatesSettings,
    StructuralProbeSection,
    StructuralProbeSettings,
)
from treelens.plan.graph import folder_name
from treelens.plan.job import Job
from treelens.plan.models import PlannedModel
from treelens.plan.planner import Planner
from treelens.plan.settings import ScoreSettings, TrainedId
from treelens.plan.steps import SCORE_LIGHT
from treelens.plan.training import Variation, check_selection_set, positions_left_out, variations


def _stored_states(
    planner: Planner, section: StructuralProbeSection, model: PlannedModel, language: str, variant: str
) -> Job[StatesSettings]:
    """Every variation asks for the same job. A language that is not evaluated needs only its selection set."""
    seed = section.seed if variant == RANDOM_WEIGHTS else None
    is_evaluated = language in planner.treebanks.languages(section.languages, f"{METHOD}.languages")
    settings = StatesSettings(
        system=SystemId(language, METHOD, model.name, variant, seed=seed, precision=planner.general.precision),
        selection=planner.selection(),
        layers=tuple(sorted(section.layers)) if section.layers else None,
        last_position=None if is_evaluated else section.selection_positions,
        input_format=model.input_format,
    )
    name = f"{model.slug}/{variant}/{folder_name(language)}"
    inputs = {"treebank": planner.treebanks.path(language), "model": model.pin}
    return planner.add(HIDDEN_STATES, name, settings, inputs, temporary=not planner.general.keep_matrices)


def _add_training(planner: Planner, section: StructuralProbeSection, model: PlannedModel, variation: Variation) -> str:
    inputs = planner.treebanks.as_inputs("train", variation.selected_on, f"{METHOD}.selection_languages")
    for language in sorted(variation.selected_on):
        inputs[f"states/{language}"] = _stored_states(planner, section, model, language, variation.variant).path
    read = dict.fromkeys(variation.selected_on, planner.selection())
    check_selection_set(planner, section, METHOD, read, variation.gold_trees or 2)  # one chooses the layer
    inputs["model"] = model.pin
    named = TrainedId(METHOD, model.name, variation.variant, variation.trained_probe)
    settings = StructuralProbeSettings.taken_from(section, named=named, gold_trees=variation.gold_trees)
    name = f"{model.slug}/{variation.folder}"
    return planner.train(TRAIN_STRUCTURAL_PROBE, name, settings, inputs, section.checkpoint_seconds)


def _add_variation(
    planner: Planner, section: StructuralProbeSection, model: PlannedModel, variation: Variation
) -> None:
    inputs = {"model": model.pin, "weights": _add_training(planner, section, model, variation)}
    for language in variation.evaluated_on:
        states = _stored_states(planner, section, model, language, variation.variant)
        settings = ScoreSettings(
            replace(states.settings.system, probe=variation.probe),
            replace(states.settings.selection, after=positions_left_out(planner, section, METHOD, language)),
            allow_overlap=section.allow_overlap,
        )
        name = f"{METHOD}/{model.slug}/{variation.folder}/{folder_name(language)}"
        scores = planner.score(SCORE_LIGHT, name, settings, inputs | {"stored": states.path})
        planner.decode(scores, section.decodings())


def plan(planner: Planner, section: StructuralProbeSection) -> None:
    for model in planner.models_of(section, section.layers):
        for variation in variations(planner, section, METHOD):
            _add_variation(planner, section, model, variation)
