"""Against the plain definition. The authors' own matrices are in test_reference.py."""

import itertools

import numpy as np
import plain
import pytest
from support import SAMPLE, cli, sample, sentence, stored

import treelens
from treelens.core.readings import Decoding
from treelens.decoding.trees import decode

WORDS = ["The", "unbelievable", "ferry", "doesn't", "sink", "."]


@pytest.mark.parametrize("family", ["tiny", "roberta", "distilbert", "relu-bert", "bart"])
def test_the_impacts_are_those_of_the_plain_definition(model, family):
    scores = treelens.score([sentence(WORDS), sentence(["a"], position=2)], "perturbed_masking", model(family))
    np.testing.assert_allclose(scores.matrices[0], plain.impacts(model(family), WORDS), atol=2e-4)
    assert scores.channels == [(1, None), (2, None)] and not scores.matrices[1].any()


def test_it_needs_no_language_model_head(model, tmp_path):
    import transformers as hf

    for loader in (hf.AutoModel, hf.AutoTokenizer):
        loader.from_pretrained(model("tiny")).save_pretrained(tmp_path)
    headless, whole = (treelens.score(sample()[:1], "perturbed_masking", each) for each in (tmp_path, model("tiny")))
    np.testing.assert_array_equal(headless.matrices[0], whole.matrices[0])


def test_a_left_to_right_model_is_refused(model):
    with pytest.raises(treelens.TreelensError, match="needs a masked language model"):
        treelens.score(sample()[:1], "perturbed_masking", model("gpt2"))


def test_the_command_announces_its_cost_and_keeps_to_its_limit(model, wide, tmp_path):
    options = ["--method", "perturbed_masking", "--model", model("tiny"), "--max-words", 8, "--out", tmp_path]
    done = cli("score", SAMPLE / "en.conllu", *options)
    assert "FLOP" in done.stderr and "best of 2 layers" in done.stdout
    assert len(treelens.load_scores(tmp_path)) == sum(len(each.words) <= 8 for each in sample()) > 0
    assert stored(wide, "uuas").query("method == 'perturbed_masking'")["head"].isna().all()


def test_wu_s_pooling_reads_first_pieces_and_keeps_the_start_token_s_row_on_the_diagonal(model):
    (matrices,) = treelens.score([sentence(WORDS)], "perturbed_masking", model("tiny"), pieces="first").matrices
    expected = plain.impacts_of_first_pieces(model("tiny"), WORDS)
    np.testing.assert_allclose(matrices, expected[:, 1:, 1:] + expected[:, :1, 1:] * np.eye(len(WORDS)), atol=2e-4)


def is_projective_tree(heads):
    """Under a node 0, which may have several dependents."""
    spans = [sorted(arc) for arc in enumerate(heads, 1)]
    ancestors = list(heads)
    for _ in heads:
        ancestors = [ancestor and heads[ancestor - 1] for ancestor in ancestors]
    return not any(ancestors) and not any(a < c < b < d for a, b in spans for c, d in spans)


@pytest.mark.parametrize("seed", range(12))
def test_wu_s_decoder_gives_the_best_projective_tree_under_their_softmax(seed):
    generator, size = np.random.default_rng(seed), 1 + seed % 4
    impacts, root = 4 * generator.random((size + 1, size + 1)), generator.integers(size) if seed % 3 else None
    impacts[:, 0] = 0
    np.fill_diagonal(impacts, 0)
    stored_matrix = impacts[1:, 1:] + np.diag(impacts[0, 1:])
    if root is not None:
        impacts[root + 1] = np.eye(size + 1)[0]
    scores = np.exp(impacts) / np.exp(impacts).sum(1)
    trees = filter(is_projective_tree, itertools.product(range(size + 1), repeat=size))
    best = max(trees, key=lambda heads: scores[range(1, size + 1), heads].sum())
    decoding = Decoding("wu2020", None, direction="dependent_to_head", root="best" if root is None else "gold")
    assert tuple(decode(stored_matrix[None], decoding, roots=root)[0]) == best
