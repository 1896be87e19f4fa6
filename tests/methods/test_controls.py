"""Random weights, prefix alignment, and attention in today's architectures."""

import numpy as np
import plain
import pytest
import torch
import transformers as hf
from small_models import built
from support import sample, sentence, stored

import treelens
from treelens.models.loading import library
from treelens.models.loading.checkpoint import locate
from treelens.models.passes.network import random_weights
from treelens.models.passes.verdict import Verdict

SIZE = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 24}
GROUPED = SIZE | {"num_key_value_heads": 2, "head_dim": 4}
ARCHITECTURES = {
    "qwen3": (GROUPED, True),
    "gemma2": (GROUPED | {"sliding_window": 4}, True),
    "gpt_neox": (SIZE, True),
    "bloom": ({"hidden_size": 16, "n_layer": 2, "n_head": 4}, True),
    "electra": (SIZE | {"embedding_size": 8}, False),
    "deberta-v2": (SIZE, False),
    "modernbert": (SIZE | dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id"], 0), False),
    "t5": ({"d_model": 16, "num_layers": 2, "num_heads": 4, "d_kv": 4, "d_ff": 24}, False),
}


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_other_architectures_give_every_query_head_s_plain_attention(model, kind, tmp_path):
    size, causal = ARCHITECTURES[kind]
    folder, corpus = built(kind, size, model("tiny"), tmp_path), sample()[:3]
    scores = treelens.score(corpus, "attention", folder)
    assert (len(scores.channels), scores.causal) == (8, causal)
    for found, each in zip(scores.matrices, corpus, strict=True):
        np.testing.assert_allclose(found, plain.attention(folder, each), atol=2e-5)
        assert found.sum((1, 2)).min() > 0


def test_a_model_that_keeps_its_fused_kernel_whatever_it_is_asked_is_an_error(model, monkeypatch):
    original = library.load_model
    monkeypatch.setattr(library, "load_model", lambda *a, **k: original(*a, **k | {"attn_implementation": "sdpa"}))
    with pytest.raises(treelens.TreelensError, match="does not expose"):
        treelens.score(sample()[:1], "attention", model("llama"))


@pytest.mark.parametrize("family", ["tiny", "roberta", "distilbert", "gpt2", "bart"])
def test_the_control_keeps_nothing_of_the_pretrained_weights(model, family):
    fresh = random_weights(locate(str(model(family))), Verdict("AutoModel"), 3)
    pretrained = dict(hf.AutoModel.from_pretrained(model(family)).named_parameters())
    assert not any(torch.equal(own, fresh[name]) for name, own in pretrained.items() if "pooler" not in name)
    found, other = (
        treelens.score(sample()[:1], "attention", model(family), random_weights=True, seed=s) for s in (3, 4)
    )
    np.testing.assert_allclose(found.matrices[0], plain.attention(model(family), sample()[0], fresh), atol=1e-6)
    assert not np.array_equal(found.matrices[0], other.matrices[0]) and found.system["variant"] == "random"


def test_prefix_alignment_slips_after_a_word_that_the_tokenizer_splits(model):
    slipped = treelens.score([sentence(["l'", "oversleeping", "well-known", "x"])], "prefix_attention", model("tiny"))
    as_split = plain.attention(model("tiny"), ["l", "'", "oversleeping", "well", "-", "known", "x"])
    np.testing.assert_allclose(slipped.matrices[0], as_split[:, :4, :4], atol=2e-5)
    with pytest.raises(treelens.TreelensError, match="does not use WordPiece"):
        treelens.score(sample()[:1], "prefix_attention", model("roberta"))


def test_the_workflow_s_diagnostic_equals_a_fresh_one_and_is_never_a_best_head(wide, model):
    by_words, by_prefixes = (
        treelens.load_scores(wide / f"systems/attention/tiny/{run}/fr") for run in ("pretrained", "prefix")
    )
    for found, fresh in zip(
        by_prefixes, treelens.score(sample("fr")[:12], "prefix_attention", model("tiny")).matrices, strict=True
    ):
        np.testing.assert_allclose(found, fresh, atol=2e-5)
    assert {np.array_equal(*pair) for pair in zip(by_words, by_prefixes, strict=True)} == {True, False}
    assert set(stored(wide, "best_heads")["method"]) == {"attention"}
    assert "random" not in set(stored(wide, "finetune")["variant"])
