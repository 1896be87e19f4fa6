from functools import cache
from itertools import combinations, product

import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree
from support import edges, sentence
from ufal.chu_liu_edmonds import chu_liu_edmonds as ufal

from treelens import TreelensError
from treelens.cli.check import describe
from treelens.core.readings import Decoding
from treelens.decoding.arborescence import chu_liu_edmonds
from treelens.decoding.eisner import eisner
from treelens.decoding.spanning import maximum_spanning_tree
from treelens.decoding.trees import decode, symmetrise


def is_tree(heads):
    ancestors = np.array([0, *heads])
    for _ in heads:
        ancestors = ancestors[ancestors]
    return list(heads).count(0) == 1 and not ancestors.any()


def is_projective(heads):
    spans = [sorted(arc) for arc in enumerate(heads, 1)]
    return not any(a < c < b < d or c < a < d < b for (a, b), (c, d) in combinations(spans, 2))


@cache
def all_trees(size, projective):
    candidates = product(range(size + 1), repeat=size)
    return np.array([heads for heads in candidates if is_tree(heads) and (not projective or is_projective(heads))])


def total(scores, trees):
    words = np.arange(len(scores))
    return scores[words, np.where(trees == 0, words, trees - 1)].sum(-1)


@pytest.mark.parametrize("size", range(1, 6))
@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("decoder", [maximum_spanning_tree, eisner, chu_liu_edmonds])
def test_no_enumerated_tree_is_better(decoder, size, ties):
    scores = np.random.default_rng(size).normal(size=(150, size, size))
    scores = np.round(scores) if ties else scores
    if decoder is maximum_spanning_tree:
        scores = symmetrise(scores, Decoding())
    original, allowed = scores.copy(), all_trees(size, decoder is eisner)
    for matrix, heads in zip(original, decoder(scores), strict=True):
        assert (allowed == heads).all(1).any()
        assert total(matrix, heads) == pytest.approx(total(matrix, allowed).max())
    assert np.array_equal(scores, original)


@pytest.mark.parametrize("size", [7, 23, 60])
def test_larger_trees_agree_with_other_implementations(size):
    scores = np.random.default_rng(size).random((20, size, size))
    for matrix, heads in zip(scores, chu_liu_edmonds(scores), strict=True):
        rooted = np.full((size + 1, size + 1), np.nan)
        rooted[1:, 1:], rooted[1:, 0] = matrix, np.diag(matrix) - 1000  # so that the root is used once
        np.fill_diagonal(rooted, np.nan)
        assert heads.tolist() == ufal(rooted)[0][1:]
    symmetric = symmetrise(scores, Decoding())
    both = zip(maximum_spanning_tree(symmetric), chu_liu_edmonds(symmetric), strict=True)
    for matrix, (undirected, directed) in zip(symmetric, both, strict=True):
        expected = {frozenset(pair + 1) for pair in np.argwhere(minimum_spanning_tree(-matrix).toarray())}
        assert edges(undirected) == edges(directed) == expected


@pytest.mark.parametrize("decoder", [maximum_spanning_tree, eisner, chu_liu_edmonds])
def test_a_very_deep_tree_needs_no_recursion(decoder):
    places = np.arange(1100.0)
    assert edges(decoder(-np.abs(places[:, None] - places)[None])[0]) == edges(range(1100))


def test_the_product_of_sharp_attention_does_not_underflow():
    sharp = np.float32([[[0, 1e-40, 1e-30], [1e-40, 0, 1e-30], [1e-30, 1e-30, 0]]])
    assert edges(decode(sharp, Decoding("mst", "product"))[0]) == edges([3, 3, 0])


@pytest.mark.parametrize(
    ("how", "signed", "absolute"), [("sum", -1, 5), ("triu", -3, 3), ("tril", 2, 2), ("max", 2, 3), ("product", -6, 6)]
)
def test_absolute_values_come_before_symmetry(how, signed, absolute):
    for flag, value in [(False, signed), (True, absolute)]:
        found = symmetrise(np.array([[[9.0, -3], [2, 9]]]), Decoding("mst", how, flag))
        assert found.tolist() == [[[0, value], [value, 0]]]


def test_a_causal_model_has_no_upper_triangle():
    lower = np.array([[[0.0, 0], [-2, 0]]])
    assert symmetrise(lower, Decoding("mst", "max"), causal=True)[0, 0, 1] == -2
    with pytest.raises(TreelensError, match="left-to-right"):
        decode(lower, Decoding("mst", "triu"), causal=True)


@pytest.mark.parametrize("bad", [np.full((1, 2, 2), np.nan), np.full((1, 2, 2), np.inf), np.zeros((1, 2, 3))])
def test_unusable_matrices_are_refused(bad):
    with pytest.raises(TreelensError):
        decode(bad, Decoding())


def test_the_statistics_count_exactly_the_non_projective_trees():
    for heads in all_trees(5, False).tolist():
        assert describe([sentence(list("abcde"), heads)])["non-projective sentences"] == (not is_projective(heads))
