"""The best directed tree with one root, by Chu-Liu-Edmonds in O(n²) (Tarjan 1977).

A root arc is taken only when all words have been contracted into one node. That is what the algorithm would do if
root arcs carried a vast penalty, so exactly one is used (Stanojević and Cohen 2021), and no precision is lost.
"""

import numpy as np
from numpy.typing import NDArray

from treelens.decoding.compiled import BATCH_SIGNATURE, compiled


@compiled(BATCH_SIGNATURE)
def chu_liu_edmonds(scores: NDArray[np.float64]) -> NDArray[np.int16]:
    """From finite (channels, n, n) scores of [dependent, head], with root scores on the diagonal, to heads."""
    channels, size, _ = scores.shape
    heads = np.zeros((channels, size), np.int16)
    # Nodes are the words, then the contracted cycles. Column `size` stands for the root.
    entering = np.empty((2 * size, size + 1))  # the best arc from a word into a node
    entered = np.empty((2 * size, size + 1), np.int64)  # the word at which that arc arrives
    source = np.empty(2 * size, np.int64)
    for channel in range(channels):
        for word in range(size):
            entering[word, :size] = scores[channel, word]
            entering[word, size] = scores[channel, word, word]
            entered[word] = word
        parent = np.full(2 * size, -1)
        outermost = np.arange(size)
        on_path = np.zeros(2 * size, np.bool_)
        path, nodes = [0], size
        while True:
            node = path[-1]
            on_path[node] = True
            best = size
            for word in range(size):
                if outermost[word] != node and (best == size or entering[node, word] > entering[node, best]):
                    best = word
            source[node] = best
            if best == size:
                break
            start = int(outermost[best])
            if not on_path[start]:
                path.append(start)
                continue
            entering[nodes] = -np.inf
            while parent[start] < 0:
                member = path.pop()
                parent[member] = nodes
                for word in range(size + 1):
                    gain = entering[member, word] - entering[member, source[member]]
                    if gain >= entering[nodes, word]:
                        entering[nodes, word], entered[nodes, word] = gain, entered[member, word]
            for word in range(size):
                if parent[outermost[word]] == nodes:
                    outermost[word] = nodes
            path.append(nodes)
            nodes += 1
        # From the outside in: a node's arc displaces the arcs of the nodes that it enters.
        displaced = np.zeros(nodes, np.bool_)
        for node in range(nodes - 1, -1, -1):
            if not displaced[node]:
                inner = entered[node, source[node]]
                heads[channel, inner] = (source[node] + 1) % (size + 1)
                while inner != node:
                    displaced[inner] = True
                    inner = parent[inner]
    return heads
