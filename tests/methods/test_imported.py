import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import SAMPLE, cli, run_jobs, sample, sample_text, stored

import treelens

CORPUS = sample()[:3]


def gold(each):
    matrix = np.zeros((len(each.words),) * 2)
    for word, head in enumerate(each.heads):
        matrix[word, (head or word + 1) - 1] = 1
    return matrix


def archive(path, matrices=None, **more):
    np.savez(path / "m.npz", **{each.sent_id: (matrices or gold)(each) for each in CORPUS} | more)
    return path / "m.npz"


def table(path, **columns):
    rows = {"sent_id": [each.sent_id for each in CORPUS], "scores": [gold(each).tolist() for each in CORPUS]}
    frame = pd.DataFrame({name: values for name, values in (rows | columns).items() if values is not None})
    frame[::-1].to_parquet(path / "m.parquet", row_group_size=2)
    return path / "m.parquet"


def in_order(path):
    np.savez_compressed(path / "m.npz", *map(gold, CORPUS))
    return path / "m.npz"


def written(path, content):
    (path / "m").write_bytes(content)
    return path / "m"


@pytest.mark.parametrize(
    "write",
    [
        archive,
        in_order,
        table,
        lambda path: table(path, sent_id=None, position=[1, 2, 3], scores=[gold(each).ravel() for each in CORPUS]),
        lambda path: table(path, words=[each.words for each in CORPUS]),
        lambda path: archive(path, lambda each: gold(each) + np.diag([np.nan] * len(each.words))),
    ],
)
def test_gold_matrices_in_any_layout_decode_to_the_gold_trees(tmp_path, write):
    found = treelens.evaluate(treelens.decode(treelens.score(CORPUS, "imported", write(tmp_path))))
    assert found["uuas"].tolist() == [1]


def test_a_stack_becomes_layers_and_heads(tmp_path):
    path = archive(tmp_path, lambda each: gold(each) * np.array([[-1, -1, -1], [-1, 1, -1]])[..., None, None])
    found = treelens.evaluate(treelens.decode(treelens.score(CORPUS, "imported", path)))
    assert found.query("uuas == 1")[["layer", "head"]].to_numpy().tolist() == [[2, 2]] and len(found) == 6


@pytest.mark.parametrize(
    ("options", "channels"), [({}, [(1, 1), (1, 2)]), ({"axis": "layers"}, [(1, None), (2, None)])]
)
def test_one_axis_counts_heads_unless_the_user_says_layers(tmp_path, options, channels):
    path = archive(tmp_path, lambda each: np.stack([-gold(each), gold(each)]))
    assert treelens.score(CORPUS, "imported", path, **options).channels == channels
    (tmp_path / "x").write_text(sample_text("en", 0, 3), "utf-8")
    section = {"name": "theirs", "files": {"x": str(path)}, **options}
    results = run_jobs(
        {"results": str(tmp_path), "treebanks": {"files": {"x": str(tmp_path / "x")}}, "imported": section}
    )
    (best,) = stored(results, "systems").query("method == 'imported'").itertuples()
    assert (best.layer, None if pd.isna(best.head) else best.head, best.uuas) == (*channels[1], 1)


def test_the_command_line_can_say_that_the_axis_is_layers(tmp_path):
    path = archive(tmp_path, lambda each: np.stack([-gold(each), gold(each)]))
    options = ["--method", "imported", "--model", path, "--sentences", "en-1,en-2", "--out", tmp_path / "out"]
    assert "layer 2" in cli("score", SAMPLE / "en.conllu", *options, "--axis", "layers").stdout
    assert len(treelens.load_scores(tmp_path / "out", layer=2)[0]) == 1
    assert "not 'layer'" in cli("score", SAMPLE / "en.conllu", *options, "--set", "axis=layer", check=False).stderr


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (
            lambda path: archive(path, lambda each: np.pad(gold(each), (1, 0))),
            "en-1 .* none to a root or special token",
        ),
        (lambda path: archive(path, lambda each: gold(each) - np.inf), "NaN, infinite"),
        (lambda path: archive(path, lambda each: gold(each) * 1e60), "too large for float32"),
        (lambda path: archive(path, lambda each: gold(each).astype(object)), "is a pickle"),
        (lambda path: archive(path, lambda each: gold(each).astype(str)), "not real numbers"),
        (lambda path: written(path, pickle.dumps([1])), "pickles are never read"),
        (lambda path: written(path, archive(path).read_bytes()[:200]), "is cut off"),
        (lambda path: written(path, table(path).read_bytes()[:200]), "not a whole Parquet file"),
        (lambda path: table(path, sent_id=["en-1", "en-2", "other"]), "no matrix for the sentence with sent_id en-3"),
        (lambda path: table(path, sent_id=["en-1", "en-2", "en-2"]), "two matrices for sent_id en-2"),
        (lambda path: table(path, position=[2, 1, 3]), "is called 'en-2' there"),
        (lambda path: table(path, words=[each.words[::-1] for each in CORPUS]), "has other words there"),
        (lambda path: table(path, scores=None), "needs a column 'scores'"),
    ],
)
def test_matrices_that_do_not_fit_are_refused_with_the_cause(tmp_path, write, message):
    with pytest.raises(treelens.TreelensError, match=message):
        treelens.score(CORPUS, "imported", write(tmp_path))


def test_an_id_that_the_treebank_repeats_is_ambiguous(tmp_path):
    with pytest.raises(treelens.TreelensError, match="repeats the id 'en-1'"):
        treelens.score([CORPUS[0], replace(CORPUS[0], position=2)], "imported", archive(tmp_path))


def test_our_own_scores_come_back_unchanged_and_can_be_audited(tmp_path):
    ours, again = tmp_path / "ours", tmp_path / "again"
    cli("score", SAMPLE / "en.conllu", "--method", "random", "--out", ours)
    cli("score", SAMPLE / "en.conllu", "--method", "imported", "--model", ours / "scores.parquet", "--out", again)
    assert all(np.array_equal(*pair) for pair in zip(*map(treelens.load_scores, (ours, again)), strict=True))
    cli("audit", again)
