"""A gold tree under a protocol: which words are decoded, which edges count, and what the count is divided by."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from treelens.corpus.sentence import Sentence, counted_relations
from treelens.evaluation.protocols import PROTOCOLS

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


def gold_heads(sentence: Sentence, kept: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each kept word, the word id of its nearest ancestor that is kept too, or 0 if it has none."""
    word_ids = {0, *(kept + 1).tolist()}
    heads = []
    for word in kept.tolist():
        head = sentence.heads[word]
        while head not in word_ids:
            head = sentence.heads[head - 1]
        heads.append(head)
    return np.array(heads, np.intp)


def gold_distances(heads: Sequence[int]) -> NDArray[np.float32]:
    """(words, words) numbers of edges. Several roots are taken to hang from one node above them."""
    is_above = np.zeros((len(heads), len(heads)), np.float32)
    for word in range(len(heads)):
        ancestor = word + 1
        while ancestor:
            is_above[word, ancestor - 1] = 1
            ancestor = heads[ancestor - 1]
    depths = is_above.sum(1)
    distances: NDArray[np.float32] = depths[:, None] + depths - 2 * is_above @ is_above.T
    return distances


def _bridges(sentence: Sentence, kept: list[int], edges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The edges that reconnect each gold tree where dropped words held it together. Separate trees stay separate.

    This is Kruskal's algorithm on gold path distance, with ties to the earlier pair.
    """
    path_to_root = {}
    for word in kept:
        path = [word]
        while sentence.heads[path[-1]]:
            path.append(sentence.heads[path[-1]] - 1)
        path_to_root[word] = set(path)
    in_one_tree = [pair for pair in combinations(kept, 2) if path_to_root[pair[0]] & path_to_root[pair[1]]]
    by_distance = sorted(in_one_tree, key=lambda pair: len(path_to_root[pair[0]] ^ path_to_root[pair[1]]))
    component = np.arange(len(sentence.words))
    joined = []
    for first, second in edges + by_distance:
        if component[first] != component[second]:
            component[component == component[first]] = component[second]
            joined.append((first, second))
    return joined[len(edges) :]


def gold_tree(sentence: Sentence, protocol: str, keep_subtypes: bool = False) -> Gold:
    """The gold edges between the words that the protocol keeps. A root gives no edge, so several give a forest."""
    kept = kept_words(sentence, protocol)
    words = kept.tolist()
    present = set(words)
    edges = [(word, sentence.heads[word] - 1) for word in words if sentence.heads[word] - 1 in present]
    relation_of = counted_relations(sentence, keep_subtypes)
    relations = [relation_of[word] for word, _ in edges]
    kept_roots = sum(sentence.heads[word] == 0 for word in words)
    some_head_was_dropped = len(edges) + kept_roots < len(words)
    if some_head_was_dropped:
        bridges = _bridges(sentence, words, edges)
        edges += bridges
        relations += [BRIDGED] * len(bridges)
    dependents, heads = np.array(edges, np.intp).reshape(-1, 2).T
    return Gold(kept, dependents, heads, relations, len(words) if PROTOCOLS[protocol].divides_by_words else len(edges))
