"""Trains a probe for each layer from stored states, and chooses the layer on validation sentences."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from treelens.core.decoding import Decoding
from treelens.decoding.trees import decode
from treelens.jobs.pins import pinned_model
from treelens.jobs.task import Task
from treelens.methods.structural_probe.distances import gold_distances
from treelens.methods.structural_probe.examples import GoldTree, mean_and_spread, training_and_validation
from treelens.methods.structural_probe.network import ROOT, Probe, squared_distances
from treelens.methods.structural_probe.outputs import PROBE_VALIDATION
from treelens.methods.structural_probe.settings import StructuralProbeSettings
from treelens.methods.structural_probe.stored import WEIGHTS_KIND, ProbeHeader
from treelens.store.tables import write_table
from treelens.store.weights import save_weights
from treelens.training.finish import TrainingSummary, finish_training
from treelens.training.history import History
from treelens.training.loop import train
from treelens.training.optimiser import Optimiser
from treelens.training.resume import ResumeFile
from treelens.training.schedule import Schedule

_MIN_STEPS = 300
"""A few epochs over a few trees would be too few steps to learn anything."""


class _Objective:
    """The L1 loss on distances, in which every sentence weighs the same, plus the cross-entropy of the labels."""

    def __init__(self, probe: Probe, dropout: float, mean_words: float) -> None:
        self._probe = probe
        self._dropout = dropout
        self._mean_words = mean_words
        self._classes = {relation: index for index, relation in enumerate(probe.relations.tolist(), ROOT + 1)}

    def _true_classes(self, tree: GoldTree) -> list[int]:
        return [self._classes[name] if head else ROOT for head, name in zip(tree.heads, tree.relations, strict=True)]

    def __call__(self, batch: Sequence[GoldTree]) -> Tensor:
        """Summed over the batch's words, and averaged over the layers."""
        states = self._probe.standardised(torch.cat([tree.states() for tree in batch], 1))
        if self._dropout:  # one mask for all the layers, so that none depends on which others there are
            states *= torch.nn.functional.dropout(torch.ones(states.shape[1:]), self._dropout)
        points, log_probabilities = self._probe.forward(states)
        errors = [
            (squared_distances(of_tree) - torch.from_numpy(gold_distances(tree.heads))).abs().mean()
            for tree, of_tree in zip(batch, points.split([len(tree.heads) for tree in batch], 1), strict=True)
        ]
        true_classes = [index for tree in batch for index in self._true_classes(tree)]
        of_true_classes = log_probabilities[:, range(len(true_classes)), true_classes]
        return self._mean_words * torch.stack(errors).sum() - of_true_classes.mean(0).sum()


def _fit(probe: Probe, trees: Sequence[GoldTree], task: Task[StructuralProbeSettings]) -> History:
    settings, word_counts = task.settings, [len(tree.heads) for tree in trees]
    probe.mean, probe.spread = mean_and_spread(trees)
    # Nothing is padded, so batches need not be of like lengths. Clipping would tie the layers together.
    schedule = Schedule([0] * len(trees), settings.batch_size, settings.seed, settings.epochs, decay=True)
    schedule = replace(schedule, steps=max(_MIN_STEPS, schedule.total_steps))
    optimiser = Optimiser(probe, lambda _: settings.learning_rate, max_norm=math.inf)
    objective = _Objective(probe, settings.dropout, sum(word_counts) / len(trees))
    return train(trees, word_counts, objective, optimiser, schedule, ResumeFile(task))


def _edges_found(probe: Probe, tree: GoldTree) -> NDArray[np.int64]:
    """For each layer, how many gold edges its spanning tree over all the words has."""
    matrices, _ = probe.predict(tree.states())
    heads = decode(matrices, Decoding("mst", "sum"))
    is_edge = gold_distances(tree.heads) == 1
    found: NDArray[np.int64] = (is_edge[np.arange(len(tree.heads)), heads - 1] & (heads > 0)).sum(1)
    return found


def run(task: Task[StructuralProbeSettings]) -> None:
    settings = task.settings
    training, validation = training_and_validation(task)
    states = training[0].file.header
    relations = {name for tree in training for head, name in zip(tree.heads, tree.relations, strict=True) if head}
    probe = Probe(states.layers, states.width, settings.rank, sorted(relations) or ["dep"], settings.seed)
    history = _fit(probe, training, task)

    found = np.sum([_edges_found(probe, tree) for tree in validation], 0)
    edges = sum(head > 0 for tree in validation for head in tree.heads)
    header = ProbeHeader(
        model=states.system.model,
        variant=states.system.variant,
        seed=states.system.seed,
        model_sha256=pinned_model(task).weights_sha256(),
        layers=list(states.layers),
        validated_layer=states.layers[found.argmax()],
        relations=probe.relations.tolist(),
        gold_trees=len(training) + len(validation),
        trained_on=sorted({mark for tree in [*training, *validation] for mark in tree.marks}),
        fed=states.system.fed,
    )
    save_weights(task.outputs["weights"], WEIGHTS_KIND, probe.state_dict(), header, task.recorder)
    rows = [
        asdict(settings.named) | {"layer": layer, "sentences": len(validation), "correct": correct, "total": edges}
        for layer, correct in zip(states.layers, found, strict=True)
    ]
    write_table(task.outputs["probe_validation"], PROBE_VALIDATION, rows, task.recorder)
    words = sum(len(tree.heads) for tree in training)
    finish_training(task, history, TrainingSummary(len(training), words, learning_rate=settings.learning_rate))
