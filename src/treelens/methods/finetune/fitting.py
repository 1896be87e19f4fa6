"""What a trial and a whole training share: the sentences, and the training itself."""

from dataclasses import replace
from typing import Any

import torch

from treelens.core.input_format import InputFormat
from treelens.corpus.sampling import held_out_positions
from treelens.errors import TreelensError
from treelens.jobs.pins import pinned_model
from treelens.jobs.task import Task
from treelens.methods.finetune.parser import ParserModel, training_backend
from treelens.methods.finetune.settings import FinetuneSettings
from treelens.methods.finetune.variants import layout_of
from treelens.models.backend import Backend
from treelens.models.word_states import StatesTrial
from treelens.results.treebank import TreebankFile
from treelens.training.examples import Example, Examples, read_examples, training_system
from treelens.training.history import History
from treelens.training.loop import train
from treelens.training.optimiser import Optimiser
from treelens.training.resume import ResumeFile
from treelens.training.schedule import Schedule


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
        """Its labels are the relations in `examples`."""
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
