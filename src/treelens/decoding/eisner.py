"""The best projective tree with one root, in O(n³) (Eisner 1996)."""

import numpy as np
from numpy.typing import NDArray

from treelens.decoding.compiled import BATCH_SIGNATURE, compiled


@compiled(BATCH_SIGNATURE)
def eisner(scores: NDArray[np.float64]) -> NDArray[np.int16]:
    """From (channels, n, n) scores of [dependent, head], with root scores on the diagonal, to (channels, n) heads."""
    channels, size, _ = scores.shape
    heads = np.zeros((channels, size), np.int16)
    # Spans are indexed [head, far end]. An arc span holds the arc between its ends; a whole span is finished.
    whole, arc = np.zeros((size, size)), np.zeros((size, size))
    whole_split, arc_split = np.zeros((size, size), np.int64), np.zeros((size, size), np.int64)
    for channel in range(channels):
        for width in range(1, size):
            for left in range(size - width):
                right = left + width
                top, split = -np.inf, left
                for middle in range(left, right):
                    if whole[left, middle] + whole[right, middle + 1] > top:
                        top, split = whole[left, middle] + whole[right, middle + 1], middle
                for head, end, first in ((left, right, left + 1), (right, left, left)):
                    arc[head, end], arc_split[head, end] = top + scores[channel, end, head], split
                    whole[head, end], whole_split[head, end] = -np.inf, first
                    for middle in range(first, first + width):
                        if arc[head, middle] + whole[middle, end] > whole[head, end]:
                            whole[head, end], whole_split[head, end] = arc[head, middle] + whole[middle, end], middle
        root = int(np.argmax(whole[:, 0] + whole[:, size - 1] + np.diag(scores[channel])))
        unfinished = [(root, 0), (root, size - 1)]
        while unfinished:
            head, end = unfinished.pop()
            if head != end:
                dependent = whole_split[head, end]
                heads[channel, dependent] = head + 1
                split = arc_split[head, dependent]
                unfinished.append((dependent, end))
                unfinished.append((min(head, dependent), split))
                unfinished.append((max(head, dependent), split + 1))
    return heads
