"""The steps that train a recurrent language model and score with it."""

from treelens.jobs.settings import ScoreSettings
from treelens.jobs.step import Resources, Step, Workload, holding_its_input, training_outputs
from treelens.jobs.steps import RUN_SCORER
from treelens.methods.lstm.settings import LstmSettings


def _training(settings: LstmSettings, workload: Workload) -> Resources:
    return Resources(
        memory_mb=1500 + 20 * workload.data_mb,
        minutes=workload.data_mb * settings.epochs * settings.layers * settings.hidden_size**2 / 5e5,
    )


TRAIN_LSTM = Step(
    "train_lstm",
    "treelens.methods.lstm.train:run",
    LstmSettings,
    training_outputs("trained/lstm/{name}"),
    resources=_training,
    gpu=True,
)
SCORE_LSTM = Step(
    "score_lstm",
    RUN_SCORER,
    ScoreSettings,
    {"scores": "systems/lstm/{name}/scores.parquet"},
    resources=holding_its_input,
    gpu=True,
)
