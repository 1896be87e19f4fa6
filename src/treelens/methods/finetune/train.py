"""Fine-tunes one variant of a model under a biaffine parser."""

from typing import Any, NamedTuple

from treelens.corpus.marks import text_mark
from treelens.jobs.task import Task
from treelens.methods.finetune.fitting import Fitting
from treelens.methods.finetune.parser import WEIGHTS_KIND, ParserHeader
from treelens.methods.finetune.settings import FinetuneSettings, SnapshotSettings
from treelens.methods.finetune.trial import best_learning_rate
from treelens.store.weights import save_weights
from treelens.training.data import treebanks
from treelens.training.examples import Examples
from treelens.training.finish import TrainingSummary, finish_training
from treelens.training.history import History
from treelens.training.optimiser import Optimiser
from treelens.training.resume import ResumeFile


class _Trained(NamedTuple):
    examples: Examples
    optimiser: Optimiser
    history: History
    encoder_rate: float


def _train_and_store(task: Task[Any], last_step: int | None = None) -> _Trained:
    settings: FinetuneSettings = task.settings
    encoder_rate = settings.encoder_learning_rate or best_learning_rate(task)
    fitting, examples = Fitting(task), Examples()
    for treebank in treebanks(task, "train"):
        examples.extend(fitting.examples(treebank, fitting.training_positions(treebank)))
    model = fitting.new_model(examples.kept)
    optimiser = fitting.optimiser(model, encoder_rate)
    history = fitting.train(model, optimiser, examples.kept, last_step)

    named, trained_on = settings.named, sorted({text_mark(example.sentence) for example in examples.kept})
    header = ParserHeader(named.model, named.variant, named.data_mode, fitting.seed, model.parser.relations, trained_on)
    save_weights(task.outputs["weights"], WEIGHTS_KIND, optimiser.parameters, header, task.recorder)
    return _Trained(examples, optimiser, history, encoder_rate)


def run(task: Task[FinetuneSettings]) -> None:
    trained = _train_and_store(task)
    kept = trained.examples.kept
    words = sum(len(example.sentence.words) for example in kept)
    summary = TrainingSummary(len(kept), words, learning_rate=trained.encoder_rate)
    finish_training(task, trained.history, summary, trained.examples.skipped)


def run_to_snapshot(task: Task[SnapshotSettings]) -> None:
    trained = _train_and_store(task, task.settings.step)
    resume_file = ResumeFile(task)
    resume_file.hand_over(trained.optimiser.state_dict(), trained.history)
    resume_file.remove()
