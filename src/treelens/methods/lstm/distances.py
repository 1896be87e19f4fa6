"""Syntactic distances from dependency trees, for ON-LSTM-SYD. Du et al. (2020) took theirs from constituency trees."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


def gold_distances(heads: Sequence[int]) -> list[int]:
    """For each pair of neighbours, the height at which they first meet in a binary tree over the words.

    That tree joins a head to its right dependents and then to its left ones, the nearest first, so that a verb meets
    its object before its subject.
    """
    size = len(heads)
    dependents: list[list[int]] = [[] for _ in range(size + 1)]
    for word, head in enumerate(heads, 1):
        dependents[head].append(word)
    top_down = list(dependents[0])
    for word in top_down:
        top_down += dependents[word]
    phrase, heights, distances = np.arange(1, size + 1), [0] * (size + 1), np.zeros(size - 1, int)
    for head in reversed(top_down):
        for dependent in sorted(dependents[head], key=lambda word: (word < head, abs(word - head))):
            heights[head] = max(heights[head], heights[dependent]) + 1
            phrase[phrase == dependent] = head
            distances[(distances == 0) & (phrase[:-1] == phrase[1:])] = heights[head]
    return [int(height) for height in distances]


def ranking_loss(predicted: Tensor, gold: Tensor) -> Tensor:
    """The hinge loss on every pair of gaps whose gold distances differ, each sentence weighted by its gaps.

    Both are (sentences, gaps), and a gold distance of 0 is padding.
    """
    higher = (gold[:, :, None] > gold[:, None]) & (gold[:, None] > 0)
    hinges = torch.relu(1 - (predicted[:, :, None] - predicted[:, None])) * higher
    return (hinges.sum((1, 2)) / higher.sum((1, 2)).clamp(min=1) * (gold > 0).sum(1)).sum()
