"""Against the plain definition. The authors' own matrices are in test_reference.py."""

import numpy as np
import plain
import pytest
from support import SAMPLE, cli, sample, sentence, stored

import treelens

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
