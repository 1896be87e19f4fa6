"""Against values that were computed independently, with published weights on real treebanks."""

import json
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import plain
import pytest
from support import MBERT, cli, edges, run_jobs, sentence

import treelens
from treelens.core.readings import Decoding
from treelens.corpus.catalogue import identify
from treelens.corpus.fetch import fetch
from treelens.evaluation.decode import decode_sentence
from treelens.methods.cpmi import CpmiParameters
from treelens.methods.cpmi.scorer import CpmiScorer
from treelens.models.loading.checkpoint import locate
from treelens.scoring.scorer import ScorerSetup


def reference(shared, name):
    return pd.read_csv(shared / "reference" / f"{name}.tsv", sep="\t")


def pud(shared, language, release):
    return treelens.read_treebank(*fetch(identify(language, release), shared / "ud"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "release", "protocol", "count"),
    [("attention_best", "2.4", "ravishankar2021", 18), ("cpmi_published", "2.7", "hoover2021", 19)],
)
def test_the_adjacent_baseline_is_exact_in_every_language(shared, name, release, protocol, count):
    rows = [row for row in reference(shared, name).itertuples() if (row.language, release) != ("ja", "2.7")]
    assert len(rows) == count
    for row in rows:
        scores = treelens.score(pud(shared, row.language, release), "adjacent")
        found = treelens.evaluate(treelens.decode(scores, protocol=protocol)).iloc[0]
        assert (found["correct"], found["total"]) == (row.adjacent_correct, row.total), row.language


@pytest.mark.slow
def test_every_head_and_relation_of_a_whole_language(shared, tmp_path):
    treebanks = {"release": "2.4", "languages": ["en"], "mirror": str(shared / "ud")}
    tables = run_jobs({"results": str(tmp_path), "treebanks": treebanks, "attention": {"models": [MBERT]}}) / "tables"
    for theirs, ours, keys, count, tolerance in [
        ("attention_heads", "uuas", [], 144, 0.001),
        ("attention_best", "best_heads", [], 1, 0.001),
        ("attention_relations", "relations", ["relation"], 5, 0.003),
    ]:
        found = treelens.load_table(tables / f"{ours}.parquet").dropna(subset="layer")
        both = reference(shared, theirs).merge(found, on=["language", "layer", "head", "total", *keys])
        assert len(both) == count
        assert ((both["correct_x"] - both["correct_y"]).abs() / both["total"]).max() <= tolerance


@pytest.mark.slow
@pytest.mark.parametrize("model", [MBERT, "openai-community/gpt2"])
def test_directed_accuracy_is_within_one_arc(shared, tmp_path, model):
    (tmp_path / "en.conllu").write_text(
        "".join(f"{each.conllu}\n\n" for each in pud(shared, "en", "2.4")[:200]), "utf-8"
    )
    cli(
        "score",
        tmp_path / "en.conllu",
        "--method",
        "attention",
        "--model",
        model,
        "--spacing",
        "words",
        "--out",
        tmp_path / "out",
    )
    expected = reference(shared, "attention_directed")
    found = treelens.load_table(tmp_path / "out/directed.parquet")
    both = expected.merge(found, on=["model", "relation", "direction", "layer", "head", "total"])
    assert len(both) == 8 and (both["correct_x"] - both["correct_y"]).abs().max() <= 1


@pytest.mark.slow
def test_cpmi_equals_the_output_of_the_authors_code(shared):
    rows = [json.loads(line) for line in (shared / "reference/cpmi_matrices.jsonl").read_text("utf-8").splitlines()]
    assert len(rows) == 12
    for row in rows:
        corpus = pud(shared, row["language"], "2.7")
        (chosen,) = [each for each in corpus if each.sent_id == row["sent_id"]]
        scorer = CpmiScorer(
            ScorerSetup(locate(row["model"]), parameters=CpmiParameters(context_words=row["context_words"]))
        )
        (scored,) = scorer.score(corpus, {chosen.position})
        np.testing.assert_allclose(scored.matrices[0], row["cpmi"], atol=0.002)
        assert scored.pseudo_log_likelihood == pytest.approx(row["pseudo_log_likelihood"], abs=0.002)
        for decoder, values in product(["mst", "projective"], ["signed", "abs"]):
            heads = decode_sentence(chosen, scored.matrices, Decoding(decoder, "sum", values == "abs"))
            assert edges(heads[0]) == set(map(frozenset, row["edges"][f"{decoder}_{values}"]))


@pytest.mark.slow
def test_perturbed_masking_equals_the_output_of_the_authors_code(shared):
    lines = (shared / "reference/perturbed_masking.jsonl").read_text("utf-8").splitlines()
    rows, run = list(map(json.loads, lines)), treelens.scorer("perturbed_masking", "google-bert/bert-base-uncased")
    assert len(rows) == 4
    for row in rows:
        (by_layer,) = run([sentence(row["words"])]).matrices
        for layer in (6, 12):
            np.testing.assert_allclose(by_layer[layer - 1], row["impact"][str(layer)], atol=0.005, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base", "openai-community/gpt2"])
def test_other_published_checkpoints_give_the_plain_definition(name):
    words, folder = ["Ferrymen", "never", "sleep", "."], locate(name).folder
    attention, cpmi = (treelens.score([sentence(words)], method, name).matrices[0] for method in ("attention", "cpmi"))
    np.testing.assert_allclose(attention, plain.attention(folder, words), atol=1e-4)
    np.testing.assert_allclose(cpmi[0], plain.cpmi(folder, words)[0], atol=0.002)
    plain._model.cache_clear()


@pytest.mark.slow
def test_prefix_alignment_gives_the_reference_s_french_head(shared):
    corpus, run = pud(shared, "fr", "2.4"), treelens.scorer("prefix_attention", MBERT)
    tables = [treelens.evaluate(treelens.decode(run(corpus[start : start + 250]))) for start in range(0, 1000, 250)]
    correct, (row,) = (
        pd.concat(tables).groupby(["layer", "head"])["correct"].sum(),
        reference(shared, "attention_best").query("language == 'fr'").itertuples(),
    )
    assert correct.idxmax() == (row.prefix_layer, row.prefix_head) and abs(correct.max() - row.prefix_correct) <= 5


@pytest.mark.slow
def test_the_bundled_ensemble_is_far_above_the_best_head_on_sentences_that_it_never_saw(shared):
    corpus = [each for language in ("de", "fr", "ja", "tr") for each in pud(shared, language, "2.4")[500:530]]
    corpus = [replace(each, position=at) for at, each in enumerate(corpus, 1)]
    heads, ensemble = (
        treelens.evaluate(treelens.decode(treelens.score(corpus, method, MBERT), protocol="ravishankar2021"))[
            "uuas"
        ].max()
        for method in ("attention", "ensemble")
    )
    assert ensemble > max(0.64, heads + 0.08)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["openai-community/gpt2", "google-bert/bert-base-cased"])
def test_pairs_have_the_reference_s_log_probabilities_with_and_without_heads(shared, name):
    lines = (shared / "reference/pairs.jsonl").read_text().splitlines()
    reference = pd.DataFrame(map(json.loads, lines)).query("model == @name")
    assert len(reference) == 30
    for _, rows in reference.groupby(reference["zeroed"].map(str)):
        pairs = [treelens.read_pairs(shared / f"blimp/{row.paradigm}.jsonl")[row.pair] for row in rows.itertuples()]
        found = treelens.judge(pairs, name, zero=rows["zeroed"].iloc[0])
        np.testing.assert_allclose(found[["good", "bad"]], rows[["good", "bad"]], rtol=0, atol=0.002)
