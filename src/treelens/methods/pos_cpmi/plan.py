"""POS-CPMI's jobs: each probe's training, and then CPMI's own jobs with that probe."""

from itertools import product

from treelens.jobs.settings import TrainedId
from treelens.methods.cpmi.plan import PlannedProbe, add_system
from treelens.methods.pos_cpmi.config import PosCpmiSection
from treelens.methods.pos_cpmi.settings import ProbeSettings
from treelens.methods.pos_cpmi.steps import TRAIN_PROBE
from treelens.planning.models import PlannedModel
from treelens.planning.planner import Planner
from treelens.training.plan import validation_inputs


def _add_probe(
    planner: Planner, section: PosCpmiSection, model: PlannedModel, architecture: str, column: str, data: dict[str, str]
) -> PlannedProbe:
    name = f"{architecture}-{column}"
    settings = ProbeSettings(
        named=TrainedId("pos_cpmi", model.name, probe=name),
        probe=architecture,
        column=column,
        seed=section.seed,
        epochs=section.epochs,
        patience=section.patience,
        batch_size=section.batch_size,
        learning_rate=section.learning_rate,
        beta=section.beta,
        input_format=model.input_format,
    )
    inputs = data | {"model": model.pin}
    weights = planner.train(TRAIN_PROBE, f"{model.slug}/{name}", settings, inputs, section.checkpoint_seconds)
    return PlannedProbe("pos_cpmi", name, weights)


def plan(planner: Planner, section: PosCpmiSection) -> None:
    data = planner.treebanks.as_inputs("train", section.train, "pos_cpmi.train")
    data |= validation_inputs(planner, section, "pos_cpmi")
    learnt_from = section.train + section.validation
    languages = planner.treebanks.not_trained_on(section.languages, learnt_from, "pos_cpmi.languages")
    for model, architecture, column in product(planner.models_of(section), section.probes, section.tags):
        probe = _add_probe(planner, section, model, architecture, column, data)
        for language in languages:
            add_system(planner, section, model, language, probe)
