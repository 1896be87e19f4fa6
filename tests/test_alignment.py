from functools import cache

import plain
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_models import CAUSAL, FAMILIES
from support import sample, sentence

from treelens.models.alignment import Aligner
from treelens.models.checkpoint import locate
from treelens.models.context import in_context, surroundings


@cache
def aligner(folder):
    return Aligner(locate(str(folder)), start_token=folder.name in CAUSAL)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_model_sees_what_its_tokenizer_makes_of_the_running_text(model, family):
    for each in sample("en")[:10] + sample("fr")[:10]:
        aligned = aligner(model(family)).align(each.words)
        spans = [list(aligned.span(word)) for word in range(len(each.words))]
        assert (aligned.ids, spans) == plain.encode(model(family), each.words)


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=40)
@given(st.lists(st.text(st.characters(codec="utf-8"), min_size=1, max_size=6), min_size=1, max_size=6))
def test_every_word_has_pieces_of_its_own_whatever_its_neighbours(model, family, words):
    own = aligner(model(family))
    together = own.align(words)
    for index, word in enumerate(words):
        alone = own.align([word])
        assert [together.ids[at] for at in together.span(index)] == [alone.ids[at] for at in alone.span(0)] != []
    assert len(together.ids) - together.bounds[-1] == len(alone.ids) - alone.bounds[-1]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_word_spelled_like_a_special_token_is_text(model, family):
    own, tokenizer = aligner(model(family)), plain.tokenizer_of(model(family))
    for word in tokenizer.all_special_tokens:
        assert not set(own.pieces(word)) & (set(tokenizer.all_special_ids) - {own.unknown}), word
        assert own.pieces(word) != [own.unknown]


def test_a_word_with_no_pieces_or_in_an_unknown_script_is_unknown(model):
    own = aligner(model("bert"))
    aligned = own.align(["a", "\u200b", "ሰላም", "\ue000"])
    assert aligned.ids[2:-1] == [own.unknown] * 3
    assert aligned.unknown_words == 3


def test_context_alternates_from_the_left_and_cuts_each_sentence():
    before, after = [list("ab"), list("cdefghijkl")], [list("mn"), list("op")]
    assert surroundings(3, before, after, 3) == ([], [])
    assert surroundings(3, before, after, 5) == (list("ab"), [])
    assert surroundings(3, before, after, 8) == (list("cdefghijab"), list("mn"))
    assert surroundings(3, [], after, 99) == ([], list("mnop"))


@pytest.mark.parametrize(
    ("family", "first", "second"),
    [("bert", "[CLS] a b [SEP]", "[CLS] a [SEP] b [SEP]"), ("roberta", "<s> Ġa Ġb </s>", "<s> Ġa Ġb </s>")],
)
def test_only_bert_separates_the_left_context(model, family, first, second):
    corpus = [sentence(["a"]), sentence(["b"], position=2)]
    inputs = [aligned.ids for _, aligned in in_context(corpus, {1, 2}, aligner(model(family)), 5)]
    assert [" ".join(map(plain.tokenizer_of(model(family)).convert_ids_to_tokens, ids)) for ids in inputs] == [
        first,
        second,
    ]


def test_context_shrinks_before_a_sentence_is_given_up(model):
    own = aligner(model("bert"))
    corpus = [sentence(["a"] * size, position=at) for at, size in enumerate([300, 500, 300, 510, 511], 1)]
    inputs = [aligned for _, aligned in in_context(corpus, {2, 4, 5}, own, 2000)]
    assert [len(aligned.ids) for aligned in inputs] == [512, 512, 513]
    assert [bool(own.too_long(aligned)) for aligned in inputs] == [False, False, True]
