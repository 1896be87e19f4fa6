"""The steps that fine-tune a model and test its parser."""

from treelens.jobs.step import Resources, Step, Workload, running_a_model, training_outputs
from treelens.methods.finetune.settings import FinetuneSettings, ParseSettings, SnapshotSettings


def _fine_tuning(settings: FinetuneSettings, workload: Workload) -> Resources:
    """It holds weights, gradients, Adam's two moments, a copy that is being saved, and activations."""
    minutes_for_mbert = settings.steps / 15 if settings.steps else 4 * workload.data_mb * settings.epochs
    return Resources(
        memory_mb=2500 + 6 * workload.model_mb + 60 * workload.data_mb,
        minutes=minutes_for_mbert * workload.relative_model_size,
    )


TRAIN = Step(
    "train",
    "treelens.methods.finetune.train:run",
    FinetuneSettings,
    training_outputs("models/{name}"),
    resources=_fine_tuning,
    gpu=True,
)
TRAIN_SNAPSHOT = Step(
    "train_snapshot",
    "treelens.methods.finetune.train:run_to_snapshot",
    SnapshotSettings,
    {name: f"snapshots/{{name}}/{name}.safetensors" for name in ("weights", "state")},
    resources=_fine_tuning,
    gpu=True,
)
"""Training with snapshots is a chain of jobs, each of which takes up the `state` that the one before it left."""
TRAIN_TRIAL = Step(
    "train_trial",
    "treelens.methods.finetune.trial:run",
    FinetuneSettings,
    {"trials": "trials/{name}/trials.parquet"},
    resources=_fine_tuning,
    gpu=True,
)
PARSE = Step(
    "parse",
    "treelens.methods.finetune.parse:run",
    ParseSettings,
    {
        "parser": "parses/{name}/parser.parquet",
        "skipped": "parses/{name}/skipped.parquet",
        "parsed": "parses/{name}/parsed.conllu",
        "gold": "parses/{name}/gold.conllu",
    },
    resources=running_a_model,
    gpu=True,
)
