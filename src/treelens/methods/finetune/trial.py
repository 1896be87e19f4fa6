"""A short training at one learning rate, judged by the parser's loss. It sees no held-out sentence and no attention."""

import math
from typing import Any

import pandas as pd
import torch

from treelens.core.columns import MODEL_RUN
from treelens.core.table import names
from treelens.corpus.sampling import validation_positions
from treelens.errors import TreelensError, log
from treelens.jobs.task import Task
from treelens.methods.finetune.fitting import Fitting
from treelens.methods.finetune.outputs import TRIALS
from treelens.methods.finetune.parser import ParserModel
from treelens.methods.finetune.settings import FinetuneSettings
from treelens.store.parquet import chunks
from treelens.store.tables import read_as, write_table
from treelens.training.data import treebanks
from treelens.training.examples import Example
from treelens.training.loop import DivergedError
from treelens.training.resume import ResumeFile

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


def run(task: Task[FinetuneSettings]) -> None:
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
    """That of the input `trial/RATE` with the lowest validation loss."""
    trials = pd.concat(read_as(path, TRIALS) for path in task.inputs_in("trial").values())
    finished = trials[trials["validation_loss"] < math.inf]
    if finished.empty:
        raise TreelensError(
            f"config key finetune.variant_learning_rates: every trial of '{task.settings.named.variant}' diverged; "
            "list a lower rate"
        )
    return float(finished.nsmallest(1, "validation_loss")["learning_rate"].iloc[0])
