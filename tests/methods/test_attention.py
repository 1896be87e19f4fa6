import numpy as np
import plain
import pytest
import torch
from small_models import CAUSAL, FAMILIES
from support import sample, sentence

import treelens
from treelens.models.devices.backend import halving
from treelens.models.devices.cards import claim_cards
from treelens.models.devices.session import Session
from treelens.models.passes.encoder import Encoder
from treelens.threads import map_ahead


def assert_close(found, expected, tolerance=2e-5):
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, atol=tolerance)


@pytest.mark.parametrize("family", ["tiny", *FAMILIES])
def test_batched_matrices_equal_the_plain_definition(model, family):
    corpus = sample("de")[:8]
    scores = treelens.score(corpus, "attention", model(family))
    assert_close(scores.matrices, [plain.attention(model(family), each) for each in corpus])
    assert scores.channels == [(1, 1), (1, 2), (2, 1), (2, 2)]
    assert treelens.decode(scores).decoding["symmetrisation"] == ("sum" if family in CAUSAL else "product")


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_a_sentence_is_scored_up_to_the_models_very_limit_and_skipped_past_it(model, family):
    corpus = [sentence(["a"] * size, position=at) for at, size in enumerate([3, 511, 510], 1)]
    scores = treelens.score(corpus, "attention", model(family))
    assert [matrix.shape[1] for matrix in scores.matrices] == [3, 510]
    assert scores.skipped == {2: "513 pieces, over the model's limit of 512"}
    assert set(treelens.evaluate(treelens.decode(scores))["skipped"]) == {1}


@pytest.mark.parametrize(("method", "step"), [("attention", "attention"), ("cpmi", "states")])
def test_running_out_of_memory_halves_the_batch(model, monkeypatch, method, step):
    expected, original, room = treelens.score(sample()[:5], method, model("tiny")), getattr(Encoder, step), [2]

    def cramped(self, groups, *rest):
        if sum(map(len, groups)) > room[0]:
            torch.empty(1 << 50)  # the allocator's real error
        return original(self, groups, *rest)

    monkeypatch.setattr(Encoder, step, cramped)
    assert_close(treelens.score(sample()[:5], method, model("tiny")).matrices, expected.matrices, 2e-4)
    room[0] = 0
    with pytest.raises(treelens.TreelensError, match="out of memory on a single sentence"):
        treelens.score(sample()[:5], method, model("tiny"))


@pytest.mark.parametrize("threads", [1, 2])
def test_a_batch_that_had_to_be_halved_is_remembered(threads):
    failures = []

    def work(batch):
        if len(batch) > 4:
            failures.append(len(batch))
            raise MemoryError
        return list(batch)

    batches = [list(range(size)) for size in (16, 15, 16, 13)]
    with Session().active():
        assert halving(work, batches[0]) == batches[0]
        assert list(map_ahead(lambda batch: halving(work, batch), batches, threads, 2)) == batches
    assert failures == [16, 8]


@pytest.mark.parametrize("method", ["attention", "cpmi"])
@pytest.mark.parametrize("family", FAMILIES)
def test_awkward_words_and_sentences_stay_aligned(model, family, method):
    corpus = [
        sentence(["100 000", "_", "#", "\u200b", "\ue000", "a\u200db", "ሰ", "[MASK]", "<s>"]),
        sentence(["one"], position=2),
        sentence(["!", "?"], tags=["PUNCT"] * 2, position=3),
        sentence(["a", "(", "b"], tags=["X", "PUNCT", "X"], position=4),
        *([sentence(["a", "x" * 473, "b"], position=5)] if method == "attention" else []),
    ]
    scores = treelens.score(corpus, method, model(family))
    assert [matrix.shape[1] for matrix in scores.matrices] == [len(each.words) for each in corpus]
    table = treelens.evaluate(treelens.decode(scores, protocol="hoover2021"))
    assert set(table["total"]) == {8 + 0 + 0 + 1 + 2 * (method == "attention")}


def test_two_jobs_never_claim_one_card(tmp_path, monkeypatch):
    monkeypatch.setenv("TREELENS_CACHE", str(tmp_path))
    claims = [claim_cards(["one", "two"]) for _ in range(2)]
    assert list(map(list, claims)) == [[0], [1]]
    monkeypatch.setattr("time.sleep", lambda _: claims[1][1].release())  # a third must wait for this
    assert list(claim_cards(["one", "two"])) == [1]
