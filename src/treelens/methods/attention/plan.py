"""The jobs for attention heads, with their control and their diagnostic. Other methods build on them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from treelens.core.decoding import Decoding
from treelens.core.model_ref import ModelRef
from treelens.core.system import PRETRAINED, RANDOM_WEIGHTS, SystemId
from treelens.errors import TreelensError
from treelens.jobs.job import Job
from treelens.jobs.settings import ScoreSettings
from treelens.jobs.steps import SCORE
from treelens.methods.attention.config import AttentionSection
from treelens.methods.baselines.config import BaselinesSection
from treelens.planning.graph import folder_name
from treelens.planning.models import PlannedModel
from treelens.planning.planner import Planner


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
    scores = planner.score(SCORE, name, settings, {**(inputs or {}), "model": model.pin})
    planner.decode(scores, decodings)
    return scores


def _add_without_fine_tuning(
    planner: Planner, section: AttentionSection, model: PlannedModel, language: str, variant: str
) -> Job[ScoreSettings]:
    (baselines,) = planner.config.sections_of(BaselinesSection)
    seed = baselines.seed if variant == RANDOM_WEIGHTS else None
    system = SystemId(language, "attention", model.name, variant, seed=seed, precision=planner.general.precision)
    parameters = {"layers": section.layers} if section.layers else {}
    settings = ScoreSettings(system, planner.selection(section.sample), parameters=parameters)
    return add_system(planner, model, variant, settings, section.decodings())


def stored_attention(planner: Planner, model: ModelRef, language: str, variant: str = PRETRAINED) -> Job[ScoreSettings]:
    """The job that scores all layers of this attention. If no section asks for it, it is added for the whole treebank.

    It is then decoded as the model's first section says, or else the study's first.
    """
    planned = planner.model(model)
    path = SCORE.outputs["scores"].format(name=_system_name(planned, variant, language))
    if path in planner.graph:
        job: Job[ScoreSettings] = planner.graph[path]
        if layers := job.settings.parameters.get("layers"):
            raise TreelensError(
                f"config key attention.layers: ensembles and fine-tuning need every layer of '{planned.name}' on "
                f"'{language}', but only {layers} would be stored; remove the key, or give them the model under "
                "another `name`"
            )
        return job
    sections = planner.config.sections_of(AttentionSection)
    of_this_model = [section for section in sections if model in section.models]
    section = [*of_this_model, *sections, AttentionSection(models=[model])][0]
    whole = section.model_copy(update={"sample": None, "layers": None})
    return _add_without_fine_tuning(planner, whole, planned, language, variant)


def plan(planner: Planner, section: AttentionSection) -> None:
    languages = planner.treebanks.languages(section.languages, "attention.languages")
    for model in map(planner.model, section.models):
        for language in languages:
            for variant in section.weights:
                _add_without_fine_tuning(planner, section, model, language, variant)
            if section.prefix_alignment:
                by_words = _add_without_fine_tuning(planner, section, model, language, PRETRAINED)
                system = replace(by_words.settings.system, method="prefix_attention")
                settings = replace(by_words.settings, system=system)
                add_system(planner, model, "prefix", settings, section.decodings(), {"stored": by_words.path})
