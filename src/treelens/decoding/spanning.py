"""The undirected maximum spanning tree, by Prim's algorithm in O(n²)."""

import numpy as np
from numpy.typing import NDArray

from treelens.decoding.compiled import compiled_when_it_pays


@compiled_when_it_pays
def maximum_spanning_tree(scores: NDArray[np.float64]) -> NDArray[np.int16]:
    """From symmetric (channels, n, n) scores to (channels, n) heads, rooted at word 1. Earlier words win ties."""
    channels, size, _ = scores.shape
    heads = np.zeros((channels, size), np.int16)
    best = np.empty(size)
    outside = np.empty(size, np.int64)
    for channel in range(channels):
        for word in range(1, size):
            outside[word - 1] = word
            best[word] = -np.inf
            heads[channel, word] = 1
        newest = 0
        for remaining in range(size - 1, 0, -1):
            pick, top = 0, -np.inf
            for slot in range(remaining):
                word = outside[slot]
                if scores[channel, newest, word] > best[word]:
                    best[word] = scores[channel, newest, word]
                    heads[channel, word] = newest + 1
                if best[word] > top:
                    pick, top = slot, best[word]
            newest = outside[pick]
            for slot in range(pick, remaining - 1):
                outside[slot] = outside[slot + 1]
    return heads
