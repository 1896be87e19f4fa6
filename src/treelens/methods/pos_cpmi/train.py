"""Trains one part-of-speech probe on a masked model's last layer, over unmasked sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from treelens.core.system import InputFormat
from treelens.errors import TreelensError
from treelens.methods.pos_cpmi import TagProbeSettings
from treelens.methods.pos_cpmi.probe import WEIGHTS_KIND, ProbeOutput, TagProbe, TagProbeHeader, gold_tags
from treelens.models.devices.backend import Backend, halving
from treelens.models.loading.families import family
from treelens.models.passes.batching import by_length
from treelens.models.passes.predictions import PredictionTrial
from treelens.models.passes.predictors import Predictor
from treelens.models.text.alignment import Aligned, Aligner
from treelens.plan.job import Task
from treelens.plan.pins import pinned_model
from treelens.runtime import progress
from treelens.store.weights import save_weights
from treelens.training.data import (
    Example,
    Examples,
    Role,
    marks_of_treebanks,
    read_examples,
    training_system,
    treebanks,
)
from treelens.training.finish import TrainingSummary, finish_training
from treelens.training.loop import EarlyStopping, Schedule, train
from treelens.training.optimiser import Optimiser
from treelens.training.resume import ResumeFile

_UNSEEN_TAG = -1


@dataclass(frozen=True)
class TaggedStates:
    """One sentence's (pieces, width) states, with each word's number of pieces and its tag."""

    states: Tensor
    piece_counts: Sequence[int]
    tags: Sequence[str]


class Validation(NamedTuple):
    """A probe's loss and accuracy on the validation set, both by the word."""

    loss: float
    accuracy: float


class _Batch(NamedTuple):
    """Several sentences end to end: `states` has a row for each piece, and the others an entry for each word."""

    states: Tensor
    piece_counts: Tensor
    tag_ids: Tensor


class TaggingObjective:
    """`tags` are in the order of the probe's outputs, and `beta` weighs a bottleneck's divergence."""

    def __init__(self, probe: TagProbe, tags: Sequence[str], beta: float) -> None:
        self._probe = probe
        self._tag_ids = {tag: index for index, tag in enumerate(tags)}
        self._beta = beta
        self._device = probe.output.weight.device

    def _batch(self, sentences: Sequence[TaggedStates]) -> _Batch:
        piece_counts = [count for sentence in sentences for count in sentence.piece_counts]
        tag_ids = [self._tag_ids.get(tag, _UNSEEN_TAG) for sentence in sentences for tag in sentence.tags]
        return _Batch(
            torch.cat([sentence.states for sentence in sentences]).to(self._device),
            torch.tensor(piece_counts, device=self._device),
            torch.tensor(tag_ids, device=self._device),
        )

    def _summed_loss(self, output: ProbeOutput, batch: _Batch) -> Tensor:
        """Each piece learns its word's tag, and each word counts once."""
        targets = batch.tag_ids.repeat_interleave(batch.piece_counts)
        surprisals = functional.nll_loss(output.log_probabilities, targets, ignore_index=_UNSEEN_TAG, reduction="none")
        pieces_in_word = batch.piece_counts.repeat_interleave(batch.piece_counts)
        return ((surprisals + self._beta * output.divergence) / pieces_in_word).sum()

    def loss(self, sentences: Sequence[TaggedStates]) -> Tensor:
        batch = self._batch(sentences)
        return self._summed_loss(self._probe(batch.states), batch)

    @torch.no_grad()
    def validate(self, sentences: Sequence[TaggedStates]) -> Validation:
        """A word's distribution over the tags is the mean of its pieces'."""
        batch = self._batch(sentences)
        self._probe.eval()
        output = self._probe(batch.states)
        self._probe.train()
        by_word = torch.segment_reduce(output.log_probabilities.exp(), "mean", lengths=batch.piece_counts)
        return Validation(
            loss=float(self._summed_loss(output, batch)) / len(batch.tag_ids),
            accuracy=float((by_word.argmax(1) == batch.tag_ids).cpu().double().mean()),
        )


_MAX_GRADIENT_NORM = 5.0


def _tagged_examples(task: Task[TagProbeSettings], role: Role, aligner: Aligner) -> Examples:
    column, examples = task.settings.column, Examples()
    for treebank in treebanks(task, role):
        system = training_system(task.settings.named, treebank)
        of_treebank = read_examples(treebank, range(1, treebank.size + 1), aligner, system)
        if all(tag == "_" for example in of_treebank.kept for tag in gold_tags(example.sentence, column)):
            raise TreelensError(f"treebank {treebank.header.name} has no {column.upper()} tags for the probe")
        examples.extend(of_treebank)
    return examples


@torch.no_grad()
def _with_states(
    examples: Sequence[Example], role: Role, column: str, predictor: Predictor, backend: Backend
) -> list[TaggedStates]:
    """The model runs once, here: training changes only the probe."""
    with progress(f"reading the {role} set", len(examples)) as bar:

        def last_states(batch: Sequence[Aligned]) -> list[Tensor]:
            on_cpu = [states.cpu() for states in predictor.unmasked(batch)]
            bar.update(len(batch))
            return on_cpu

        inputs = [example.aligned for example in examples]
        by_sentence = by_length(inputs, backend.token_budget, lambda batch: halving(last_states, batch))
    return [
        TaggedStates(states, np.diff(example.aligned.bounds).tolist(), gold_tags(example.sentence, column))
        for states, example in zip(by_sentence, examples, strict=True)
    ]


def run(task: Task[TagProbeSettings]) -> None:
    settings, checkpoint = task.settings, pinned_model(task)
    if family(checkpoint) == "causal":
        raise TreelensError(f"model '{checkpoint.name}' reads left to right, and POS-CPMI needs a masked model")
    backend = Backend.select(task.options.device)
    trial = PredictionTrial(checkpoint, backend)
    aligner = trial.aligner(settings.input_format or InputFormat())
    training_examples = _tagged_examples(task, "train", aligner)
    validation_examples = _tagged_examples(task, "validation", aligner)

    task.recorder.facts |= trial.facts()
    predictor = trial.load(aligner.mask)
    training = _with_states(training_examples.kept, "train", settings.column, predictor, backend)
    validation = _with_states(validation_examples.kept, "validation", settings.column, predictor, backend)

    tags = sorted({tag for sentence in training for tag in sentence.tags})
    width = training[0].states.shape[1]
    torch.manual_seed(settings.seed)
    probe = TagProbe(settings.probe, width, len(tags)).to(backend.device)
    objective = TaggingObjective(probe, tags, settings.beta)
    word_counts = [len(sentence.tags) for sentence in training]
    optimiser = Optimiser(probe, lambda _: settings.learning_rate, _MAX_GRADIENT_NORM)
    schedule = Schedule(word_counts, settings.batch_size, settings.seed, settings.epochs, decay=True)
    stopping = EarlyStopping(lambda: objective.validate(validation).loss, settings.patience)
    history = train(training, word_counts, objective.loss, optimiser, schedule, ResumeFile(task), stopping)

    header = TagProbeHeader(
        model=checkpoint.name,
        model_sha256=checkpoint.weights_sha256(),
        width=width,
        probe=settings.probe,
        column=settings.column,
        tags=tags,
        trained_on=marks_of_treebanks(task),
        fed=aligner.fed,
    )
    save_weights(task.outputs["weights"], WEIGHTS_KIND, optimiser.parameters, header, task.recorder)
    summary = TrainingSummary(
        sentences=len(training),
        words=sum(word_counts),
        learning_rate=settings.learning_rate,
        accuracy=objective.validate(validation).accuracy,
    )
    finish_training(task, history, summary, training_examples.skipped + validation_examples.skipped)
