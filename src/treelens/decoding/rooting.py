"""Gives an undirected tree a root, for formats that need one."""

from collections.abc import Container, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path


def rooted_at_centre(heads: Sequence[int], unfit: Container[int] = ()) -> list[int]:
    """The same edges, hung from the word with the least total distance to the others, the earliest on a tie.

    Words in `unfit`, counted from 0, are the root only if no other can be. A head of -1 stays as it is.
    """
    kept = [word for word, head in enumerate(heads) if head >= 0]
    if not kept:
        return list(heads)
    edges = np.array([(word, head - 1) for word, head in enumerate(heads) if head > 0], np.int32).reshape(-1, 2)
    graph = coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(len(heads),) * 2)
    distances, parents = shortest_path(graph.tocsr(), directed=False, return_predecessors=True)
    root = min(kept, key=lambda word: (word in unfit, distances[word, kept].sum()))
    return [-1 if head < 0 else max(0, int(parents[root, word]) + 1) for word, head in enumerate(heads)]
