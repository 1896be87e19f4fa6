"""The steps that store hidden states, train probes on them, and correlate their distances with the gold ones."""

from treelens.jobs.settings import NoSettings
from treelens.jobs.step import Resources, Step, Workload, running_a_model, streaming, training_outputs
from treelens.jobs.steps import SYSTEM
from treelens.methods.structural_probe.settings import StatesSettings, StructuralProbeSettings


def _reading_every_epoch(settings: StructuralProbeSettings, workload: Workload) -> Resources:
    """It holds one batch of states at a time."""
    return Resources(memory_mb=2000, minutes=settings.epochs * workload.data_mb / 1000)


def _all_configured(settings: StructuralProbeSettings, configured: int) -> int:
    return configured


HIDDEN_STATES = Step(
    "hidden_states",
    "treelens.methods.structural_probe.states:run",
    StatesSettings,
    {"states": "states/{name}/states.arrow"},
    resources=running_a_model,
    gpu=True,
    droppable="states",
)
TRAIN_STRUCTURAL_PROBE = Step(
    "train_structural_probe",
    "treelens.methods.structural_probe.train:run",
    StructuralProbeSettings,
    training_outputs("trained/structural_probes/{name}")
    | {"probe_validation": "trained/structural_probes/{name}/probe_validation.parquet"},
    resources=_reading_every_epoch,
    threads=_all_configured,
)
CORRELATE_DISTANCES = Step(
    "correlate_distances",
    "treelens.methods.structural_probe.correlate:run",
    NoSettings,
    {"correlations": f"{SYSTEM}/correlations.parquet"},
    resources=streaming,
)
