"""Which words are decoded, which gold edges count, and what the count is divided by."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from treelens.corpus.sentence import Sentence, universal
from treelens.evaluation.protocol_registry import PROTOCOLS

BRIDGED = "via_punct"
"""The relation of an edge that stands in for a path through dropped punctuation."""


@dataclass(frozen=True)
class Gold:
    """A gold tree under a protocol. Words are indices from 0 into the whole sentence."""

    kept: NDArray[np.intp]
    dependents: NDArray[np.intp]
    heads: NDArray[np.intp]
    relations: list[str]
    total: int

    @property
    def offsets(self) -> NDArray[np.intp]:
        """Each dependent's place minus its head's, among the kept words: -1 is just left of the head."""
        return np.searchsorted(self.kept, self.dependents) - np.searchsorted(self.kept, self.heads)

    def found(self, predicted: NDArray[np.int16]) -> NDArray[np.bool_]:
        """From (readings, words) heads to (readings, gold edges): is the edge there, in either direction?"""
        forward = predicted[:, self.dependents] == self.heads + 1
        found: NDArray[np.bool_] = forward | (predicted[:, self.heads] == self.dependents + 1)
        return found


def kept_words(sentence: Sentence, protocol: str) -> NDArray[np.intp]:
    keeps = PROTOCOLS[protocol].keeps
    return np.flatnonzero([keeps(tag) for tag in sentence.upos])


def _bridges(sentence: Sentence, kept: list[int], edges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Reconnect the tree by Kruskal's algorithm on gold path distance, with ties to the earlier pair."""
    ancestors = {}
    for word in kept:
        chain = [word]
        while sentence.heads[chain[-1]]:
            chain.append(sentence.heads[chain[-1]] - 1)
        ancestors[word] = set(chain)
    by_distance = sorted(combinations(kept, 2), key=lambda pair: len(ancestors[pair[0]] ^ ancestors[pair[1]]))
    component = np.arange(len(sentence.words))
    joined = []
    for first, second in edges + by_distance:
        if component[first] != component[second]:
            component[component == component[first]] = component[second]
            joined.append((first, second))
    return joined[len(edges) :]


def gold_tree(sentence: Sentence, protocol: str) -> Gold:
    kept = kept_words(sentence, protocol)
    words = kept.tolist()
    present = set(words)
    edges = [(word, sentence.heads[word] - 1) for word in words if sentence.heads[word] - 1 in present]
    relations = [universal(sentence.relations[word]) for word, _ in edges]
    if len(edges) < len(words) - 1:
        edges += _bridges(sentence, words, edges)
        relations += [BRIDGED] * (len(edges) - len(relations))
    dependents, heads = np.array(edges, np.intp).reshape(-1, 2).T
    return Gold(kept, dependents, heads, relations, len(words) if PROTOCOLS[protocol].divides_by_words else len(edges))
