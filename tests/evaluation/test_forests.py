"""Sentences with several roots, against a plain count."""

from collections import Counter
from itertools import combinations

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from support import conllu, edges, read_notes, sentence

from treelens import decode, read_treebank, score
from treelens.cli.check import describe
from treelens.evaluation.gold import gold_tree


@st.composite
def forests(draw):
    """Each word, in a random order, becomes a root or hangs from one that came before it."""
    size = draw(st.integers(1, 8))
    order = draw(st.permutations(range(1, size + 1)))
    heads = [0] * size
    for count, word in enumerate(order):
        heads[word - 1] = draw(st.sampled_from([0, *order[:count]]))
    tags = draw(st.lists(st.sampled_from(["X", "X", "PUNCT"]), min_size=size, max_size=size))
    return sentence(list("abcdefgh"[:size]), heads, tags)


def gold_edges(gold):
    return [frozenset(pair) for pair in zip((gold.dependents + 1).tolist(), (gold.heads + 1).tolist(), strict=True)]


def plain_edges_without_punctuation(forest):
    """Kruskal's algorithm on shortest paths, which are infinite between separate trees."""
    size = len(forest.words)
    distance = np.full((size + 1, size + 1), np.inf)
    for one, other in edges(forest.heads):
        distance[one, other] = distance[other, one] = 1
    for via in range(1, size + 1):
        distance = np.minimum(distance, distance[:, [via]] + distance[[via]])
    kept = [word for word in range(1, size + 1) if forest.upos[word - 1] != "PUNCT"]
    group_of, chosen = {word: {word} for word in kept}, set()
    for one, other in sorted(combinations(kept, 2), key=lambda pair: distance[pair]):
        if distance[one, other] < np.inf and other not in group_of[one]:
            merged = group_of[one] | group_of[other]
            group_of.update(dict.fromkeys(merged, merged))
            chosen.add(frozenset((one, other)))
    return chosen


@settings(max_examples=200)
@given(forests())
def test_roots_give_no_edge_and_separate_trees_are_not_joined(forest):
    with_punctuation = gold_tree(forest, "ravishankar2021")
    assert set(gold_edges(with_punctuation)) == edges(forest.heads)
    assert with_punctuation.total == len(forest.words)
    without = gold_tree(forest, "hoover2021")
    expected = plain_edges_without_punctuation(forest)
    assert set(gold_edges(without)) == expected
    assert without.total == len(without.relations) == len(expected)


@given(forests())
def test_a_chain_scores_the_gold_edges_between_neighbours(forest):
    chain = np.arange(len(forest.words), dtype=np.int16)
    found = gold_tree(forest, "ravishankar2021").found(chain[None])
    assert found.sum() == len(edges(forest.heads) & edges(chain))


@given(forests())
def test_a_forest_is_read_noted_and_described(tmp_path_factory, forest):
    path = tmp_path_factory.getbasetemp() / "forest.conllu"
    path.write_text(conllu(forest.words, forest.heads, forest.upos))
    assert read_treebank(path)[0].heads == forest.heads
    assert read_notes([path]).sentences_with_several_roots == (forest.heads.count(0) > 1)
    arcs = [sorted(arc) for arc in enumerate(forest.heads, 1)]
    crossing = any(start < inner < end < outer for start, end in arcs for inner, outer in arcs)
    assert describe([forest])["non-projective sentences"] == crossing


@given(forests(), st.sampled_from(["ravishankar2021", "hoover2021"]))
def test_the_length_matched_tree_has_the_forests_lengths(forest, protocol):
    trees = decode(score([forest], "length_matched", protocol=protocol), protocol=protocol)
    gold = gold_tree(forest, protocol)
    place = {word + 1: index for index, word in enumerate(gold.kept.tolist())}
    lengths = Counter(abs(place[one] - place[other]) for one, other in edges(trees.heads[0][0]))
    assert Counter(np.abs(gold.offsets).tolist()) <= lengths
