"""The step that trains a probe."""

from treelens.jobs.step import Resources, Step, Workload, running_a_model, training_outputs
from treelens.methods.pos_cpmi.settings import ProbeSettings


def _holding_every_state(settings: ProbeSettings, workload: Workload) -> Resources:
    return Resources(
        memory_mb=1500 + 2.5 * workload.model_mb + 500 * workload.data_mb,
        minutes=running_a_model(settings, workload).minutes,
    )


TRAIN_PROBE = Step(
    "train_probe",
    "treelens.methods.pos_cpmi.train:run",
    ProbeSettings,
    training_outputs("trained/probes/{name}"),
    resources=_holding_every_state,
    gpu=True,
)
