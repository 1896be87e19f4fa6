"""Trains one part-of-speech probe on a masked model's last layer."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from treelens.core.input_format import InputFormat
from treelens.errors import TreelensError
from treelens.jobs.pins import pinned_model
from treelens.jobs.task import Task
from treelens.methods.pos_cpmi.objective import TaggedStates, TaggingObjective
from treelens.methods.pos_cpmi.probe import WEIGHTS_KIND, Probe, ProbeHeader, gold_tags
from treelens.methods.pos_cpmi.settings import ProbeSettings
from treelens.models.alignment import Aligned, Aligner
from treelens.models.backend import Backend, halving
from treelens.models.batching import by_length
from treelens.models.families import family
from treelens.models.predictions import PredictionTrial
from treelens.models.predictors import Predictor
from treelens.runtime import progress
from treelens.store.weights import save_weights
from treelens.training.data import Role, marks_of_treebanks, treebanks
from treelens.training.examples import Example, Examples, read_examples, training_system
from treelens.training.finish import TrainingSummary, finish_training
from treelens.training.loop import train
from treelens.training.optimiser import Optimiser
from treelens.training.resume import ResumeFile
from treelens.training.schedule import Schedule
from treelens.training.stopping import EarlyStopping

_MAX_GRADIENT_NORM = 5.0


def _tagged_examples(task: Task[ProbeSettings], role: Role, aligner: Aligner) -> Examples:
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


def run(task: Task[ProbeSettings]) -> None:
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
    probe = Probe(settings.probe, width, len(tags)).to(backend.device)
    objective = TaggingObjective(probe, tags, settings.beta)
    word_counts = [len(sentence.tags) for sentence in training]
    optimiser = Optimiser(probe, lambda _: settings.learning_rate, _MAX_GRADIENT_NORM)
    schedule = Schedule(word_counts, settings.batch_size, settings.seed, settings.epochs, decay=True)
    stopping = EarlyStopping(lambda: objective.validate(validation).loss, settings.patience)
    history = train(training, word_counts, objective.loss, optimiser, schedule, ResumeFile(task), stopping)

    header = ProbeHeader(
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
