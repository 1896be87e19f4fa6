"""The selection set, split for training and validation. Its states stay on disk, and are read a batch at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from treelens.corpus.marks import marks
from treelens.corpus.sampling import rank
from treelens.corpus.sentence import counted_relations
from treelens.errors import TreelensError
from treelens.jobs.task import Task
from treelens.methods.structural_probe.settings import StructuralProbeSettings
from treelens.results.treebank import TreebankFile
from treelens.store.states import StatesFile
from treelens.training.selection_set import selection_set

_VALIDATION_SHARE = 0.1


@dataclass(frozen=True, slots=True)
class GoldTree:
    file: StatesFile
    position: int
    heads: Sequence[int]
    relations: Sequence[str]
    marks: set[str]

    def states(self) -> Tensor:
        """(layers, words, width)"""
        return self.file.states(self.position)


def training_and_validation(task: Task[StructuralProbeSettings]) -> tuple[list[GoldTree], list[GoldTree]]:
    """The split goes by position, so that in parallel treebanks a sentence stays with its translations."""
    settings = task.settings
    files = {language: StatesFile(path) for language, path in task.inputs_in("states").items()}
    available = {
        language: [position for position, sentence in file.sentences.items() if not sentence.skipped]
        for language, file in files.items()
    }
    chosen = selection_set(
        available, settings.selection_positions, settings.gold_trees, settings.seed, "structural_probe"
    )
    trees = [
        GoldTree(files[language], sentence.position, sentence.heads, counted_relations(sentence), marks(sentence))
        for language, path in task.inputs_in("train").items()
        for sentence in TreebankFile(path).sentences(chosen[language])
    ]
    if len(trees) < 2:
        raise TreelensError("config key structural_probe: the selection set has one tree, and a probe needs two")
    trees.sort(key=lambda tree: rank(settings.seed, tree.position))
    for_validation = max(1, round(_VALIDATION_SHARE * len(trees)))
    return trees[for_validation:], trees[:for_validation]


def mean_and_spread(trees: Sequence[GoldTree]) -> tuple[Tensor, Tensor]:
    """Of each dimension over all their words, as (layers, 1, width)."""
    total = squares = torch.zeros((), dtype=torch.float64)
    for tree in trees:
        states = tree.states().double()
        total = total + states.sum(1, keepdim=True)
        squares = squares + states.square().sum(1, keepdim=True)
    words = sum(len(tree.heads) for tree in trees)
    mean = total / words
    spread = (squares / words - mean**2).clamp(min=0).sqrt()
    return mean.float(), torch.where(spread > 1e-6, spread, 1).float()
