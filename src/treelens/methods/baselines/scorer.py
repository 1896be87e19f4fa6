"""The baselines' matrices: adjacent words, uniform random scores, and a random tree with the gold arcs' lengths."""

import numpy as np
from numpy.typing import NDArray

from treelens.corpus.sentence import Sentence
from treelens.evaluation.gold import gold_tree
from treelens.scoring.scorer import SentenceScorer


class AdjacentScorer(SentenceScorer):
    def matrices(self, sentence: Sentence) -> NDArray[np.int64]:
        """Minus the distance, so that the best tree is still a chain when a protocol drops words."""
        places = np.arange(len(sentence.words))
        distances: NDArray[np.int64] = np.abs(places[:, None] - places)
        return -distances


class RandomScorer(SentenceScorer):
    def matrices(self, sentence: Sentence) -> NDArray[np.float64]:
        return self.generator(sentence).random((len(sentence.words),) * 2)


def _try_placing(lengths: list[int], size: int, generator: np.random.Generator) -> list[tuple[int, int]] | None:
    """Longest first, each anywhere that closes no cycle. Arcs of length 1 can always finish the tree."""
    component = np.arange(size)
    edges = []
    for length in sorted(lengths, reverse=True):
        free = np.flatnonzero(component[:-length] != component[length:])
        if not len(free):
            return None
        left = int(generator.choice(free))
        component[component == component[left]] = component[left + length]
        edges.append((left, left + length))
    return edges


class LengthMatchedScorer(SentenceScorer):
    def matrices(self, sentence: Sentence) -> NDArray[np.float64]:
        gold = gold_tree(sentence, self.setup.protocol)
        generator = self.generator(sentence)
        # The gold tree is one placement, so some try succeeds; on real trees it is nearly always the first.
        while (edges := _try_placing(np.abs(gold.offsets).tolist(), len(gold.kept), generator)) is None:
            pass
        matrix = np.zeros((len(sentence.words),) * 2)
        if len(edges) < len(gold.kept) - 1:
            # A forest's lengths leave the tree unfinished. Weak random scores finish it, where ties would be biased.
            matrix += generator.random(matrix.shape) / (4 * len(matrix))
        for left, right in edges:
            matrix[gold.kept[left], gold.kept[right]] = 1
        return matrix + matrix.T
