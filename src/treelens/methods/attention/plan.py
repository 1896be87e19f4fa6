"""The jobs for attention heads, with their control and their diagnostic. Other methods build on them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from treelens.config.sections import InheritedInputKeys
from treelens.core.decoding import GOLD_ROOT, HEAD_TO_DEPENDENT, Decoding
from treelens.core.input_format import InputFormat
from treelens.core.model_ref import ModelRef
from treelens.core.system import PRETRAINED, RANDOM_WEIGHTS, SystemId
from treelens.decoding.combinations import every_decoding
from treelens.decoding.decoders import DECODERS, Decoder
from treelens.errors import TreelensError
from treelens.jobs.job import Job
from treelens.jobs.settings import DecodeSettings, ScoreSettings
from treelens.jobs.steps import SCORE
from treelens.methods.attention.config import AttentionSection
from treelens.methods.attention.steps import DECODE_LOWER_TRIANGLE
from treelens.methods.baselines.config import BaselinesSection
from treelens.planning.graph import folder_name
from treelens.planning.models import PlannedModel
from treelens.planning.planner import Planner

_FIT_DECODER = DECODERS.add(
    Decoder("published_fit", "treelens.methods.attention.published_fit:decode", directed=True, max_words=2000)
)
PUBLISHED_FIT = Decoding(
    _FIT_DECODER.name, None, protocol="ravishankar2021", headline=False, direction=HEAD_TO_DEPENDENT, root=GOLD_ROOT
)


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
    parameters = {"layers": section.layers} if section.layers else {}
    settings = ScoreSettings(system, planner.selection(section.sample), parameters=parameters)
    scores = add_system(planner, model, variant, settings, section.decodings())
    if variant == PRETRAINED and _may_be_compared(planner, language):
        planner.analyse(
            DECODE_LOWER_TRIANGLE, scores, DecodeSettings(every_decoding(section.protocols, ["mst"], ["tril"]))
        )
    return scores


def fed_as_for_attention(planner: Planner, model: ModelRef, keys: InheritedInputKeys) -> PlannedModel:
    """The model, for a section that builds on its attention, and so must feed it alike."""
    own_sections = [section for section in planner.config.sections_of(AttentionSection) if model in section.models]
    inherited = own_sections[0].input_format() if own_sections else InputFormat()
    input_format = keys.input_format(inherited)
    if own_sections and (changed := input_format.differences(inherited)):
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
    for model in planner.models_of(section):
        for language in languages:
            for variant in section.weights:
                _add_without_fine_tuning(planner, section, model, language, variant)
            if section.prefix_alignment or section.published_fit:
                by_words = _add_without_fine_tuning(planner, section, model, language, PRETRAINED)
                add_prefix_alignment(planner, model, "prefix", by_words, section.published_fit)
