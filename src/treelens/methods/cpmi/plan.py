"""CPMI's jobs. It is costly, so each system is scored in shards."""

from dataclasses import dataclass

from treelens.core.system import SystemId
from treelens.jobs.settings import ScoreSettings
from treelens.methods.cpmi.config import CpmiSection
from treelens.planning.graph import folder_name
from treelens.planning.models import PlannedModel
from treelens.planning.planner import Planner

MAX_WORDS = 250
"""The work grows with the cube of a sentence's length: with mBERT, this many words take hours on a laptop."""


@dataclass(frozen=True)
class PlannedProbe:
    """For a `method` that reads the same passes through a probe, whose training job writes `weights`."""

    method: str
    name: str
    weights: str


def add_system(
    planner: Planner, section: CpmiSection, model: PlannedModel, language: str, probe: PlannedProbe | None = None
) -> None:
    precision = section.precision or planner.general.precision
    system = SystemId(
        language,
        method=probe.method if probe else "cpmi",
        model=model.name,
        probe=probe.name if probe else None,
        context_words=section.context_words,
        precision=precision,
    )
    run = f"context-{section.context_words}"
    inputs = {"model": model.pin}
    if precision != "float32":
        run = f"{run}.{precision}"
    if probe:
        run = f"{probe.name}.{run}"
        inputs["weights"] = probe.weights
    name = f"cpmi/{model.slug}/{run}/{folder_name(language)}"
    selection = planner.selection(section.sample, after=section.after)
    settings = ScoreSettings(system, selection, input_format=model.input_format)
    planner.decode(planner.score_in_shards(name, settings, inputs, section.shard_sentences), section.decodings())


def plan(planner: Planner, section: CpmiSection) -> None:
    languages = planner.treebanks.languages(section.languages, "cpmi.languages")
    for model in planner.models_of(section):
        for language in languages:
            add_system(planner, section, model, language)
