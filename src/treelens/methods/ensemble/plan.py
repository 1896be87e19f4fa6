"""Ensembles of heads, and the variations that show how much of their score is the supervision's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from treelens.config import Ensemble
from treelens.errors import TreelensError
from treelens.workflow.builder import Builder
from treelens.workflow.graph import folder_name
from treelens.workflow.sections import attention
from treelens.workflow.sources import Model
from treelens.workflow.systems import decodings, system

_SETTINGS = {"selection_positions", "epochs", "batch_size", "learning_rate", "seed", "checkpoint_seconds"}


@dataclass(frozen=True)
class _Variation:
    """`run` is its folder, and `probe` its name in the tables."""

    run: str
    probe: str
    selected_on: Sequence[str]
    evaluated_on: Sequence[str]
    gold_trees: int | None
    variant: str = "pretrained"


def _variations(study: Builder, section: Ensemble) -> Iterator[_Variation]:
    languages = study.sources.languages(section.languages, "ensemble.languages")
    if not section.selection_languages:
        yield _Variation("bundled", "bundled", [], languages, None)
        return
    chosen = study.sources.languages(section.selection_languages, "ensemble.selection_languages")
    own = [language for language in languages if language in chosen] or languages
    yield _Variation("selected", "selected", chosen, languages, section.gold_trees)
    for count in section.curve:
        yield _Variation(f"trees-{count}", f"trees-{count}", chosen, own, count)
    if section.unseen_folds > len(chosen):
        raise TreelensError(f"config key ensemble.unseen_folds: there are only {len(chosen)} selection languages")
    for fold in range(section.unseen_folds):
        unseen = chosen[fold :: section.unseen_folds]
        seen = [language for language in chosen if language not in unseen]
        if evaluated := [language for language in unseen if language in languages]:
            yield _Variation(f"unseen-{fold + 1}", "unseen-language", seen, evaluated, section.gold_trees)
    if section.random_weights:
        yield _Variation("random", "selected", chosen, own, section.gold_trees, "random")


def _train(study: Builder, section: Ensemble, model: Model, variation: _Variation) -> str:
    inputs = study.treebanks("train", variation.selected_on, "ensemble.selection_languages")
    for language in sorted(variation.selected_on):
        inputs[f"attention/{language}"] = attention.needed(study, model, language, variation.variant).path
    named = {"method": "ensemble", "model": model.name, "variant": variation.variant}
    named["probe"] = variation.run if variation.variant == "pretrained" else variation.probe
    settings = section.model_dump(include=_SETTINGS) | {"named": named, "gold_trees": variation.gold_trees}
    path = f"trained/ensembles/{model.slug}/{variation.run}/ensemble.json"
    return study.train("train_ensemble", path, inputs, settings, model)


def _after(study: Builder, section: Ensemble, language: str) -> int:
    """How many of a treebank's first sentences may have been selected on, in this language or in translation."""
    parallel = [study.sources.parallel(language, other) for other in section.selection_languages]
    if section.allow_overlap or not any(parallel or [study.sources.is_pud(language)]):
        return 0
    if study.sources.size(language) <= section.selection_positions:
        raise TreelensError(
            f"config key ensemble.selection_positions: selecting on the first {section.selection_positions} "
            f"sentences leaves none of '{language}' to evaluate; lower it, or evaluate other `languages`"
        )
    return section.selection_positions


def add(study: Builder) -> None:
    if not (section := study.config.ensemble):
        return
    for model in map(study.sources.model, section.models):
        for variation in _variations(study, section):
            weights = {"weights": _train(study, section, model, variation)} if variation.selected_on else {}
            for language in variation.evaluated_on:
                heads = attention.needed(study, model, language, variation.variant)
                folder = f"systems/ensemble/{model.slug}/{variation.run}/{folder_name(language)}"
                shared = {name: heads.settings["system"][name] for name in ("model", "variant", "seed", "precision")}
                settings = {
                    "system": system(language, "ensemble", **shared, probe=variation.probe),
                    "selection": heads.settings["selection"] | {"after": _after(study, section, language)},
                    "allow_overlap": section.allow_overlap,
                }
                study.score("score_light", folder, settings, {"stored": heads.path, **weights}, model)
                study.finish(folder, language, decodings(section.protocols, section.decoders))
