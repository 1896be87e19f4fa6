"""Fine-tunes one variant of a model under a parser, after short trials that choose its learning rate."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd
import torch

from treelens.core.columns import MODEL_RUN
from treelens.core.system import InputFormat
from treelens.core.table import names
from treelens.corpus.marks import marks
from treelens.corpus.sampling import held_out_positions, validation_positions
from treelens.errors import TreelensError, log
from treelens.methods.finetune import TRIALS, FinetuneSettings, SnapshotSettings
from treelens.methods.finetune.parser import WEIGHTS_KIND, ParserHeader, ParserModel, layout_of, training_backend
from treelens.models.devices.backend import Backend
from treelens.models.passes.states import StatesTrial
from treelens.plan.job import Task
from treelens.plan.pins import pinned_model
from treelens.store.parquet import chunks
from treelens.store.tables import read_as, write_table
from treelens.store.treebank import TreebankFile
from treelens.store.weights import save_weights
from treelens.training.data import Example, Examples, read_examples, training_system, treebanks
from treelens.training.finish import TrainingSummary, finish_training
from treelens.training.loop import DivergedError, Schedule, train
from treelens.training.optimiser import Optimiser
from treelens.training.resume import History, ResumeFile


def _until(schedule: Schedule, step: int | None) -> Schedule:
    """The learning rates are constant, so stopping early changes none of the steps before."""
    if step is None:
        return schedule
    if step > schedule.total_steps:
        raise TreelensError(f"config key finetune.snapshots: training ends at {schedule.total_steps}, before {step}")
    return replace(schedule, steps=step)


class Fitting:
    """One job's fine-tuning, step by step."""

    def __init__(self, task: Task[Any]) -> None:
        self._task = task
        self._settings: FinetuneSettings = task.settings
        assert self._settings.named.seed is not None
        self.seed = self._settings.named.seed
        self._checkpoint = pinned_model(task)
        layout_of(self._checkpoint)  # refuse an unknown architecture before anything slow
        trial = StatesTrial(self._checkpoint, Backend.select(task.options.device))
        self._aligner = trial.aligner(self._settings.input_format or InputFormat())

    def training_positions(self, treebank: TreebankFile) -> set[int]:
        positions = set(range(1, treebank.size + 1))
        if self._settings.named.data_mode == "held_out":
            positions -= held_out_positions(treebank.parallel_order, self._settings.split_seed)
        return positions

    def examples(self, treebank: TreebankFile, positions: set[int]) -> Examples:
        # In the `skipped` table, the method "parser" is for test sentences.
        system = replace(training_system(self._settings.named, treebank), method="training")
        return read_examples(treebank, positions, self._aligner, system)

    def new_model(self, examples: list[Example]) -> ParserModel:
        """The pretrained encoder under an untrained parser, whose labels are the relations in `examples`."""
        if not examples:
            raise TreelensError("config key finetune.train_languages: no sentence is left to train on")
        backend = training_backend(self._task.options.device, self._settings.mixed_precision)
        self._task.recorder.facts |= backend.facts() | {"kernel": "torch", "sentences": len(examples)}
        torch.manual_seed(self.seed)
        return ParserModel(self._checkpoint, self._settings.named.variant, examples, backend)

    def optimiser(self, model: ParserModel, encoder_rate: float) -> Optimiser:
        def learning_rate(parameter: str) -> float:
            return encoder_rate if parameter.startswith("encoder.") else self._settings.parser_learning_rate

        return Optimiser(model, learning_rate, self._settings.max_gradient_norm)

    def train(
        self, model: ParserModel, optimiser: Optimiser, examples: list[Example], last_step: int | None = None
    ) -> History:
        settings = self._settings
        piece_counts = [len(example.aligned.ids) for example in examples]
        word_counts = [len(example.sentence.words) for example in examples]
        schedule = Schedule(piece_counts, settings.batch_size, self.seed, settings.epochs, settings.steps)
        return train(examples, word_counts, model.loss, optimiser, _until(schedule, last_step), ResumeFile(self._task))


_VALIDATION_SENTENCES = 200
"""About this many in all, shared equally between the treebanks."""


def _split(task: Task[FinetuneSettings], fitting: Fitting) -> tuple[list[Example], list[Example]]:
    """The training sentences, as those to train on and those to validate on."""
    training: list[Example] = []
    validation: list[Example] = []
    every_treebank = treebanks(task, "train")
    count = math.ceil(_VALIDATION_SENTENCES / len(every_treebank))
    for treebank in every_treebank:
        set_aside = validation_positions(treebank.parallel_order, task.settings.split_seed, count)
        for example in fitting.examples(treebank, fitting.training_positions(treebank)).kept:
            (validation if example.sentence.position in set_aside else training).append(example)
    if not (training and validation):
        raise TreelensError("config key finetune.variant_learning_rates: there are too few sentences for a trial")
    return training, validation


@torch.no_grad()
def _loss_by_the_word(model: ParserModel, examples: list[Example], batch_size: int) -> float:
    model.eval()
    by_length = sorted(examples, key=lambda example: len(example.aligned.ids))
    total = sum(float(model.loss(batch)) for batch in chunks(by_length, batch_size))
    return total / sum(len(example.sentence.words) for example in examples)


def run_trial(task: Task[FinetuneSettings]) -> None:
    settings, fitting = task.settings, Fitting(task)
    rate = settings.encoder_learning_rate
    assert rate is not None
    training, validation = _split(task, fitting)
    model = fitting.new_model(training + validation)
    try:
        fitting.train(model, fitting.optimiser(model, rate), training)
        loss = _loss_by_the_word(model, validation, settings.batch_size)
    except DivergedError:
        log.warning("warning: the trial of '%s' at a learning rate of %g diverged", settings.named.variant, rate)
        loss = math.nan
    row = {name: getattr(settings.named, name) for name in names(MODEL_RUN)}
    row |= {"steps": settings.steps, "sentences": len(validation), "learning_rate": rate, "validation_loss": loss}
    write_table(task.outputs["trials"], TRIALS, [row], task.recorder)
    ResumeFile(task).remove()


def best_learning_rate(task: Task[Any]) -> float:
    """The rate of whichever input `trial/RATE` has the lowest validation loss."""
    trials = pd.concat(read_as(path, TRIALS) for path in task.inputs_in("trial").values())
    finished = trials[trials["validation_loss"] < math.inf]
    if finished.empty:
        raise TreelensError(
            f"config key finetune.variant_learning_rates: every trial of '{task.settings.named.variant}' diverged; "
            "list a lower rate"
        )
    return float(finished.nsmallest(1, "validation_loss")["learning_rate"].iloc[0])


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

    named, trained_on = settings.named, sorted({mark for example in examples.kept for mark in marks(example.sentence)})
    header = ParserHeader(named.model, named.variant, named.data_mode, fitting.seed, model.parser.relations, trained_on)
    save_weights(task.outputs["weights"], WEIGHTS_KIND, optimiser.parameters, header, task.recorder)
    return _Trained(examples, optimiser, history, encoder_rate)


def run(task: Task[FinetuneSettings]) -> None:
    trained = _train_and_store(task)
    kept = trained.examples.kept
    words = sum(len(example.sentence.words) for example in kept)
    trains_the_encoder = task.settings.named.variant != "frozen"
    summary = TrainingSummary(len(kept), words, learning_rate=trained.encoder_rate if trains_the_encoder else None)
    finish_training(task, trained.history, summary, trained.examples.skipped)


def run_to_snapshot(task: Task[SnapshotSettings]) -> None:
    trained = _train_and_store(task, task.settings.step)
    resume_file = ResumeFile(task)
    resume_file.hand_over(trained.optimiser.state_dict(), trained.history)
    resume_file.remove()
