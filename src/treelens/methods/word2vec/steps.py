"""The step that trains Word2Vec."""

from treelens.jobs.step import Resources, Step, Workload, training_outputs
from treelens.methods.word2vec.settings import Word2VecSettings


def _resources(settings: Word2VecSettings, workload: Workload) -> Resources:
    return Resources(memory_mb=1500 + workload.data_mb, minutes=workload.data_mb * settings.epochs / 10)


def _one_for_each_worker(settings: Word2VecSettings, configured: int) -> int:
    return settings.workers


TRAIN_WORD2VEC = Step(
    "train_word2vec",
    "treelens.methods.word2vec.train:run",
    Word2VecSettings,
    training_outputs("trained/word2vec/{name}"),
    resources=_resources,
    threads=_one_for_each_worker,
)
