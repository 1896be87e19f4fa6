"""Fine-tunes one variant of a model under a biaffine parser."""

from dataclasses import replace
from typing import Any, NamedTuple

import torch

from treelens.corpus.marks import text_mark
from treelens.corpus.sampling import held_out_positions
from treelens.errors import TreelensError
from treelens.jobs.pins import pinned_model
from treelens.jobs.task import Task
from treelens.methods.finetune.parser import WEIGHTS_KIND, ParserHeader, ParserModel, training_backend
from treelens.methods.finetune.settings import FinetuneSettings, SnapshotSettings
from treelens.methods.finetune.variants import layout_of
from treelens.models.alignment import Aligner
from treelens.store.weights import save_weights
from treelens.training.data import treebanks
from treelens.training.examples import Examples, read_examples, training_system
from treelens.training.finish import TrainingSummary, finish_training
from treelens.training.history import History
from treelens.training.loop import train
from treelens.training.optimiser import Optimiser
from treelens.training.resume import ResumeFile
from treelens.training.schedule import Schedule


def _training_examples(task: Task[FinetuneSettings], aligner: Aligner) -> Examples:
    settings, examples = task.settings, Examples()
    for treebank in treebanks(task, "train"):
        positions = set(range(1, treebank.size + 1))
        if settings.named.data_mode == "held_out":
            positions -= held_out_positions(treebank.parallel_order, settings.split_seed)
        # In the `skipped` table, the method "parser" is for test sentences.
        system = replace(training_system(settings.named, treebank), method="training")
        examples.extend(read_examples(treebank, positions, aligner, system))
    if not examples.kept:
        raise TreelensError("config key finetune.train_languages: no sentence is left to train on")
    return examples


class _Trained(NamedTuple):
    examples: Examples
    optimiser: Optimiser
    history: History


def _until(schedule: Schedule, step: int | None) -> Schedule:
    """The learning rates are constant, so stopping early changes none of the steps before."""
    if step is None:
        return schedule
    if step > schedule.total_steps:
        raise TreelensError(f"config key finetune.snapshots: training ends at {schedule.total_steps}, before {step}")
    return replace(schedule, steps=step)


def _train_and_store(task: Task[Any], last_step: int | None = None) -> _Trained:
    settings: FinetuneSettings = task.settings
    named, checkpoint = settings.named, pinned_model(task)
    assert named.seed is not None
    layout_of(checkpoint)  # refuse an unknown architecture before anything slow
    examples = _training_examples(task, Aligner(checkpoint))

    def learning_rate(parameter: str) -> float:
        return settings.encoder_learning_rate if parameter.startswith("encoder.") else settings.parser_learning_rate

    backend = training_backend(task.options.device, settings.mixed_precision)
    task.recorder.facts |= backend.facts() | {"kernel": "torch", "sentences": len(examples.kept)}
    torch.manual_seed(named.seed)
    model = ParserModel(checkpoint, named.variant, examples.kept, backend)
    optimiser = Optimiser(model, learning_rate, settings.max_gradient_norm)
    piece_counts = [len(example.aligned.ids) for example in examples.kept]
    word_counts = [len(example.sentence.words) for example in examples.kept]
    schedule = Schedule(piece_counts, settings.batch_size, named.seed, settings.epochs, settings.steps)
    schedule = _until(schedule, last_step)
    history = train(examples.kept, word_counts, model.loss, optimiser, schedule, ResumeFile(task))

    trained_on = sorted({text_mark(example.sentence) for example in examples.kept})
    header = ParserHeader(named.model, named.variant, named.data_mode, named.seed, model.parser.relations, trained_on)
    save_weights(task.outputs["weights"], WEIGHTS_KIND, optimiser.parameters, header, task.recorder)
    return _Trained(examples, optimiser, history)


def run(task: Task[FinetuneSettings]) -> None:
    examples, _, history = _train_and_store(task)
    words = sum(len(example.sentence.words) for example in examples.kept)
    summary = TrainingSummary(len(examples.kept), words, learning_rate=task.settings.encoder_learning_rate)
    finish_training(task, history, summary, examples.skipped)


def run_to_snapshot(task: Task[SnapshotSettings]) -> None:
    _, optimiser, history = _train_and_store(task, task.settings.step)
    resume_file = ResumeFile(task)
    resume_file.hand_over(optimiser.state_dict(), history)
    resume_file.remove()
