"""Syntactic distances from dependency trees, for ON-LSTM-SYD. Du et al. (2020) took theirs from constituency trees."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

NO_DISTANCE = 0
"""For padding, and for the gaps of plain text. Real distances begin at 1."""


def gold_distances(heads: Sequence[int]) -> list[int]:
    """For each pair of neighbours, the height at which they first meet in a binary tree over the words.

    That tree joins a head to its right dependents and then to its left ones, the nearest first, so that a verb meets
    its object before its subject. The trees of several roots all meet just above the tallest.

    Example:
        >>> gold_distances([2, 3, 0, 5, 3])  # ((the cat) (saw (a dog)))
        [1, 3, 2, 1]
    """
    size = len(heads)
    dependents: list[list[int]] = [[] for _ in range(size + 1)]
    for word, head in enumerate(heads, 1):
        dependents[head].append(word)
    top_down = list(dependents[0])
    for word in top_down:  # it grows as it is read
        top_down += dependents[word]

    phrase_heads = np.arange(1, size + 1)  # for each word, the head of the largest phrase that it is in so far
    heights = [0] * (size + 1)
    distances = np.full(size - 1, NO_DISTANCE)
    for head in reversed(top_down):
        right = [word for word in dependents[head] if word > head]
        left = [word for word in reversed(dependents[head]) if word < head]
        for dependent in right + left:
            heights[head] = max(heights[head], heights[dependent]) + 1
            phrase_heads[phrase_heads == dependent] = head
            have_met = phrase_heads[:-1] == phrase_heads[1:]
            distances[have_met & (distances == NO_DISTANCE)] = heights[head]
    distances[distances == NO_DISTANCE] = max(heights) + 1
    return [int(distance) for distance in distances]


def ranking_loss(predicted: Tensor, gold: Tensor) -> Tensor:
    """The hinge loss on every pair of gaps whose gold distances differ, each sentence weighted by its gaps.

    Both are (sentences, gaps).
    """
    is_gap = gold != NO_DISTANCE
    is_higher = (gold[:, :, None] > gold[:, None]) & is_gap[:, None]
    hinges = torch.relu(1 - (predicted[:, :, None] - predicted[:, None])) * is_higher
    mean_hinges = hinges.sum((1, 2)) / is_higher.sum((1, 2)).clamp(min=1)
    return (mean_hinges * is_gap.sum(1)).sum()
