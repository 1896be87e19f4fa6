"""The jobs for ensembles of heads, and for the variations that show how much of their score is the supervision's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from treelens.core.model_ref import ModelRef
from treelens.core.system import PRETRAINED, RANDOM_WEIGHTS
from treelens.errors import TreelensError
from treelens.jobs.settings import ScoreSettings, TrainedId
from treelens.jobs.steps import SCORE_LIGHT
from treelens.methods.attention.plan import stored_attention
from treelens.methods.ensemble.config import EnsembleSection
from treelens.methods.ensemble.settings import EnsembleSettings
from treelens.methods.ensemble.steps import TRAIN_ENSEMBLE
from treelens.planning.graph import folder_name
from treelens.planning.planner import Planner


@dataclass(frozen=True)
class _Variation:
    """One ensemble of a model. `probe` names it in the tables; the bundled one is `selected_on` nothing here."""

    folder: str
    probe: str
    selected_on: Sequence[str]
    evaluated_on: Sequence[str]
    gold_trees: int | None
    variant: str = PRETRAINED


def _unseen_language_folds(
    planner: Planner, section: EnsembleSection, selection_languages: list[str], languages: list[str]
) -> Iterator[_Variation]:
    key, folds = "config key ensemble.unseen_folds", section.unseen_folds
    if folds > len(selection_languages):
        raise TreelensError(f"{key}: there are only {len(selection_languages)} selection languages")
    for fold in range(folds):
        unseen = selection_languages[fold::folds]
        seen = [language for language in selection_languages if language not in unseen]
        evaluated = [language for language in unseen if language in languages]
        for language, other in product(evaluated, seen):
            if planner.treebanks.overlap(language, other):
                raise TreelensError(f"{key}: '{language}' would not be unseen, since '{other}' has the same data")
        if evaluated:
            yield _Variation(f"unseen-{fold + 1}", "unseen-language", seen, evaluated, section.gold_trees)


def _variations(planner: Planner, section: EnsembleSection) -> Iterator[_Variation]:
    languages = planner.treebanks.languages(section.languages, "ensemble.languages")
    if not section.selection_languages:
        yield _Variation("bundled", "bundled", [], languages, None)
        return
    selection_languages = planner.treebanks.languages(section.selection_languages, "ensemble.selection_languages")
    control_languages = [language for language in languages if language in selection_languages] or languages
    yield _Variation("selected", "selected", selection_languages, languages, section.gold_trees)
    for count in section.curve:
        yield _Variation(f"trees-{count}", f"trees-{count}", selection_languages, control_languages, count)
    yield from _unseen_language_folds(planner, section, selection_languages, languages)
    if section.random_weights:
        yield _Variation(
            "random", "selected", selection_languages, control_languages, section.gold_trees, RANDOM_WEIGHTS
        )


def _add_training(planner: Planner, section: EnsembleSection, model: ModelRef, variation: _Variation) -> str:
    planned = planner.model(model)
    inputs = planner.treebanks.as_inputs("train", variation.selected_on, "ensemble.selection_languages")
    for language in sorted(variation.selected_on):
        inputs[f"attention/{language}"] = stored_attention(planner, model, language, variation.variant).path
    inputs["model"] = planned.pin
    # The folds share a name as systems, but each has its own rows in the training tables.
    probe = variation.folder if variation.variant == PRETRAINED else variation.probe
    settings = EnsembleSettings(
        named=TrainedId("ensemble", planned.name, variation.variant, probe),
        selection_positions=section.selection_positions,
        gold_trees=variation.gold_trees,
        seed=section.seed,
        epochs=section.epochs,
        batch_size=section.batch_size,
        learning_rate=section.learning_rate,
    )
    name = f"{planned.slug}/{variation.folder}"
    return planner.train(TRAIN_ENSEMBLE, name, settings, inputs, section.checkpoint_seconds)


def _may_be_selected_on(planner: Planner, section: EnsembleSection, language: str) -> bool:
    """Whether its first sentences may be in the selection set, under any name or in translation."""
    treebanks = planner.treebanks
    if not section.selection_languages:
        return treebanks.is_pud(language)  # which the bundled ensemble was selected on
    return any(
        treebanks.overlap(language, other) or treebanks.may_be_parallel(language, other)
        for other in section.selection_languages
    )


def _positions_left_out(planner: Planner, section: EnsembleSection, language: str) -> int:
    """How many of a treebank's first sentences are not evaluated."""
    if section.allow_overlap or not _may_be_selected_on(planner, section, language):
        return 0
    if planner.treebanks.size(language) <= section.selection_positions:
        raise TreelensError(
            f"config key ensemble.selection_positions: selecting on the first {section.selection_positions} "
            f"sentences leaves none of '{language}' to evaluate; lower it, or evaluate other `languages`"
        )
    return section.selection_positions


def _add_variation(planner: Planner, section: EnsembleSection, model: ModelRef, variation: _Variation) -> None:
    planned = planner.model(model)
    inputs = {"model": planned.pin}
    if variation.selected_on:
        inputs["weights"] = _add_training(planner, section, model, variation)
    for language in variation.evaluated_on:
        attention = stored_attention(planner, model, language, variation.variant)
        settings = ScoreSettings(
            replace(attention.settings.system, method="ensemble", probe=variation.probe),
            replace(attention.settings.selection, after=_positions_left_out(planner, section, language)),
            allow_overlap=section.allow_overlap,
        )
        name = f"ensemble/{planned.slug}/{variation.folder}/{folder_name(language)}"
        scores = planner.score(SCORE_LIGHT, name, settings, inputs | {"stored": attention.path})
        planner.decode(scores, section.decodings(with_direction=planner.has_matrices(scores)))


def plan(planner: Planner, section: EnsembleSection) -> None:
    for model in section.models:
        for variation in _variations(planner, section):
            _add_variation(planner, section, model, variation)
