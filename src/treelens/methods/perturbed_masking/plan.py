"""Its jobs. It is costly, so each system is scored in shards."""

from treelens.core.system import PRETRAINED, SystemId
from treelens.jobs.settings import ScoreSettings
from treelens.methods.perturbed_masking.config import PerturbedMaskingSection
from treelens.planning.graph import folder_name
from treelens.planning.planner import Planner


def plan(planner: Planner, section: PerturbedMaskingSection) -> None:
    languages = planner.treebanks.languages(section.languages, "perturbed_masking.languages")
    precision = section.precision or planner.general.precision
    run = PRETRAINED if precision == "float32" else f"{PRETRAINED}.{precision}"
    for model in planner.models_of(section):
        for language in languages:
            system = SystemId(language, "perturbed_masking", model.name, precision=precision)
            name = f"perturbed_masking/{model.slug}/{run}/{folder_name(language)}"
            selection = planner.selection(section.sample, after=section.after)
            settings = ScoreSettings(system, selection, input_format=model.input_format)
            scores = planner.score_in_shards(name, settings, {"model": model.pin}, section.shard_sentences)
            planner.decode(scores, section.decodings())
