"""The step that weighs a model's heads."""

from treelens.jobs.step import Resources, Step, Workload, training_outputs
from treelens.methods.ensemble.settings import EnsembleSettings


def _resources(settings: EnsembleSettings, workload: Workload) -> Resources:
    """At most it holds every stored matrix, at half the precision."""
    return Resources(memory_mb=1500 + workload.data_mb / 2, minutes=workload.data_mb / 50)


def _all_configured(settings: EnsembleSettings, configured: int) -> int:
    return configured


TRAIN_ENSEMBLE = Step(
    "train_ensemble",
    "treelens.methods.ensemble.train:run",
    EnsembleSettings,
    training_outputs("trained/ensembles/{name}", weights="ensemble.json"),
    resources=_resources,
    threads=_all_configured,
)
