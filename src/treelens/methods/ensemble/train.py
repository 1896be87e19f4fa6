"""Weighs a model's heads on the selection set's gold trees, from stored matrices."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from treelens.corpus.marks import marks
from treelens.corpus.sentence import Sentence
from treelens.methods.ensemble import EnsembleSettings
from treelens.methods.ensemble.network import Ensemble, EnsembleHeader, SelectionTreebank, as_json
from treelens.plan.job import Task
from treelens.plan.pins import pinned_model
from treelens.store.scores import Scored, ScoresFile
from treelens.store.treebank import TreebankFile
from treelens.training.data import selection_set
from treelens.training.finish import TrainingSummary, finish_training
from treelens.training.loop import Schedule, train
from treelens.training.optimiser import Optimiser
from treelens.training.resume import ResumeFile

_MIN_STEPS = 200
"""A few epochs over a few trees would be too few steps to learn anything."""
_MAX_GRADIENT_NORM = 5.0


@dataclass(frozen=True)
class _GoldTree:
    """`head_columns` has the index of each word's head. A root has its own, since the diagonal stands for the root."""

    sqrt_attention: Tensor
    head_columns: Tensor
    marks: set[str]


def _gold_tree(sentence: Sentence, attention: Scored) -> _GoldTree:
    head_columns = [head - 1 if head else index for index, head in enumerate(sentence.heads)]
    return _GoldTree(torch.from_numpy(attention.matrices).sqrt().half(), torch.tensor(head_columns), marks(sentence))


def _selection_set(attention: dict[str, ScoresFile], settings: EnsembleSettings) -> dict[str, set[int]]:
    available = {
        language: [sentence.position for sentence in file.read(channels=[]) if not sentence.skipped]
        for language, file in attention.items()
    }
    return selection_set(available, settings.selection_positions, settings.gold_trees, settings.seed, "ensemble")


def _schedule(tree_count: int, settings: EnsembleSettings) -> Schedule:
    # Nothing is padded here, so batches need not be of like lengths, and are better mixed.
    schedule = Schedule([0] * tree_count, settings.batch_size, settings.seed, settings.epochs, decay=True)
    return replace(schedule, steps=max(_MIN_STEPS, schedule.total_steps))


def run(task: Task[EnsembleSettings]) -> None:
    settings, checkpoint = task.settings, pinned_model(task)
    treebanks = {language: TreebankFile(path) for language, path in task.inputs_in("train").items()}
    attention = {language: ScoresFile(path) for language, path in task.inputs_in("attention").items()}
    trees = [
        _gold_tree(sentence, matrices)
        for language, positions in _selection_set(attention, settings).items()
        for sentence, matrices in treebanks[language].pair(attention[language].read(positions=positions))
    ]
    attention_header = next(iter(attention.values())).header
    ensemble = Ensemble(len(attention_header.channels))

    def loss(batch: Sequence[_GoldTree]) -> Tensor:
        of_gold_heads = [ensemble(tree.sqrt_attention.float()).gather(1, tree.head_columns[:, None]) for tree in batch]
        return -torch.cat(of_gold_heads).sum()

    word_counts = [len(tree.head_columns) for tree in trees]
    optimiser = Optimiser(ensemble, lambda _: settings.learning_rate, _MAX_GRADIENT_NORM)
    history = train(trees, word_counts, loss, optimiser, _schedule(len(trees), settings), ResumeFile(task))

    header = EnsembleHeader(
        model=attention_header.system.model,
        variant=attention_header.system.variant,
        seed=attention_header.system.seed,
        revision=checkpoint.revision,
        model_sha256=checkpoint.weights_sha256(),
        treebanks=[
            SelectionTreebank(treebank.header.name, treebank.header.release, treebank.header.licence)
            for treebank in treebanks.values()
        ],
        selection_positions=settings.selection_positions,
        gold_trees=len(trees),
        channels=len(attention_header.channels),
        trained_on=sorted({mark for tree in trees for mark in tree.marks}),
        fed=attention_header.system.fed,
    )
    task.recorder.write_text(task.outputs["weights"], [as_json(ensemble, header)])
    finish_training(task, history, TrainingSummary(len(trees), sum(word_counts), learning_rate=settings.learning_rate))
