"""Its jobs. Their results lie beside the model's plain attention."""

from treelens.core.system import PRETRAINED, RANDOM_WEIGHTS, SystemId
from treelens.jobs.settings import ScoreSettings
from treelens.methods.attention.config import HeadsSection
from treelens.methods.attention.plan import add_system
from treelens.methods.baselines.config import BaselinesSection
from treelens.planning.planner import Planner


def plan(planner: Planner, section: HeadsSection) -> None:
    (baselines,) = planner.config.sections_of(BaselinesSection)
    parameters = {"layers": section.layers} if section.layers else {}
    precision = planner.general.precision
    for model in planner.models_of(section):
        for language in planner.treebanks.languages(section.languages, "weighted_attention.languages"):
            for variant in section.weights:
                seed = baselines.seed if variant == RANDOM_WEIGHTS else None
                system = SystemId(language, "weighted_attention", model.name, variant, seed=seed, precision=precision)
                settings = ScoreSettings(system, planner.selection(section.sample), parameters=parameters)
                run = "weighted" if variant == PRETRAINED else f"weighted-{variant}"
                add_system(planner, model, run, settings, section.decodings())
