"""Sentences without gold trees: they are scored like any others, and never evaluated."""

import re

import numpy as np
import pandas as pd
import pytest
from support import SAMPLE, cli, run_jobs, sample

import treelens
from treelens import TreelensError

WORDS = ["The", "ferry", ",", "we", "hear", ",", "is", "late", "."]


@pytest.fixture
def headless(tmp_path):
    """The English sample, less its HEAD and DEPREL."""
    text = re.sub(r"(?m)^((?:[^\t\n]+\t){6})\d+\t[^\t]+", r"\1_\t_", (SAMPLE / "en.conllu").read_text("utf-8"))
    (tmp_path / "en.conllu").write_text(text, "utf-8")
    return tmp_path / "en.conllu"


@pytest.mark.parametrize("method", ["attention", "cpmi", "perturbed_masking"])
def test_every_kind_of_sentence_gets_the_scores_of_the_treebank_s(model, headless, method):
    gold, text = sample()[0], "The old ferry crosses the river every morning."
    given = [gold, text, list(gold.words), np.array(gold.words), treelens.read_treebank(headless)[0]]
    scores = treelens.score(given, method, model("tiny"))
    assert [list(each.words) for each in scores.sentences] == [gold.words] * 5
    assert [each.has_tree for each in scores.sentences] == [True, False, False, False, False]
    for matrices in scores.matrices[1:]:
        np.testing.assert_allclose(matrices, scores.matrices[0], atol=1e-4)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("The ferry, we hear, is late.", [WORDS]),
        ("Yes, sir\n\nNo", [["Yes", ",", "sir"], ["No"]]),
        (["Yes,\nsir"], [["Yes", ",", "sir"]]),
        (pd.Series(["a b", "c"]), [["a", "b"], ["c"]]),
        ([("New York", "is", "U.S.", "e\u0301")], [["New York", "is", "U.S.", "é"]]),
    ],
)
def test_texts_are_split_and_lists_of_words_are_not(model, given, words):
    assert [each.words for each in treelens.score(given, "adjacent").sentences] == words
    assert treelens.surprisal(given, model("gpt2")).groupby("sentence")["form"].agg(list).tolist() == words


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("my/sentences.txt", "looks like a file"),
        (SAMPLE / "en.conllu", "read_treebank"),
        (sample()[0].conllu, "is CoNLL-U"),
        (pd.DataFrame({"text": ["a b"]}), "not a DataFrame"),
        (["a b", " "], "sentence 2 is empty"),
        (["a b", []], "sentence 2 is empty"),
        (["a b", None], "sentence 2 is not a text"),
        ([{"text": "a b"}], "sentence 1 is not a text"),
        ([[101, 102]], "sentence 1 is not a text"),
        ([["a", ""]], "word 2 is blank"),
        ([["a", "b\tc"]], "word 2 .* tab"),
    ],
)
def test_what_is_no_sentence_is_refused_before_a_model_is_sought(given, message):
    for call in (treelens.score, treelens.parse):
        with pytest.raises(TreelensError, match=message):
            call(given, "cpmi", "./nowhere")


@pytest.mark.parametrize(("given", "warning"), [(WORDS, "one word each"), ("渡し船は毎朝川を渡ります", "by spaces")])
def test_words_that_are_unlikely_to_be_meant_are_warned_of(caplog, given, warning):
    treelens.score(given, "adjacent")
    assert warning in caplog.text


def decoded(sentences, **options):
    return treelens.decode(treelens.score(sentences, "adjacent"), **options)


@pytest.mark.parametrize(
    "call",
    [
        lambda sentences: treelens.evaluate(decoded(sentences)),
        lambda sentences: treelens.evaluate(decoded(sentences), by="upos"),
        lambda sentences: treelens.compare(decoded(sentences), decoded(sentences)),
        lambda sentences: decoded(sentences, decoder="arborescence", root="gold"),
        lambda sentences: treelens.score(sentences, "length_matched"),
        lambda sentences: treelens.score(sentences, lambda each: [list(each.heads) for _ in each.words]),
        lambda sentences: treelens.score(sentences, lambda each: np.eye(len(each.words)) * np.equal(each.heads, 0)),
        lambda sentences: treelens.train("structural_probe", "./nowhere", train=sentences),
    ],
)
def test_whatever_needs_a_gold_tree_says_that_there_is_none(headless, call):
    for sentences in (["Yes"], [WORDS], treelens.read_treebank(headless), [sample()[0], "One without."]):
        with pytest.raises(TreelensError, match="has no gold tree"):
            call(sentences)


def test_the_command_scores_conllu_without_heads_and_leaves_no_earlier_figures(model, headless, tmp_path):
    out, options = tmp_path / "out", ["--method", "attention", "--model", model("tiny"), "--out"]
    cli("score", SAMPLE / "en.conllu", *options, out)
    with_heads = treelens.load_trees(out)
    assert "nothing was evaluated" in cli("score", headless, *options, out).stdout
    pd.testing.assert_frame_equal(treelens.load_trees(out), with_heads)
    assert {file.stem for file in out.glob("*.parquet")} == {"treebank", "scores", "trees", "sentences"}
    cli("audit", out / "trees.parquet")
    for arguments in (
        ["compare", out, out],
        ["errors", out],
        ["draw", out, "--position", 1, "--out", tmp_path / "tree.svg"],
        ["score", headless, "--method", "length_matched", "--out", out],
        ["check", headless],
    ):
        assert "need a treebank with heads" in cli(*arguments, check=False).stderr


def test_a_study_refuses_conllu_without_heads_as_it_reads_it(headless, tmp_path):
    with pytest.raises(TreelensError, match=r"en\.conllu:1: no word has a head"):
        run_jobs({"results": str(tmp_path), "treebanks": {"files": {"en": str(headless)}}}, rules={"fetch_treebank"})


def test_a_layout_may_lack_the_column_of_heads(tmp_path):
    (tmp_path / "x").write_text("# global.columns = ID FORM\n1\tRain\n2\t!\n\n")
    (read,) = treelens.read_treebank(tmp_path / "x")
    assert (read.words, read.upos, read.has_tree) == (["Rain", "!"], ["_", "PUNCT"], False)
