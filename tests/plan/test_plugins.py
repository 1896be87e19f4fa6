"""Methods from outside the package. They load in other processes, so that this one's registries stay as they are."""

import json
import os
import re
import sys

import numpy as np
import plain
import pytest
import torch
import transformers as hf
from support import ROOT, SAMPLE, Study, cli_process, command, edit, record, rules, sample, sample_text

import treelens

MANUAL = (ROOT / "docs/plugins.md").read_text("utf-8")
EXAMPLE = re.search(r"```python\n(# similarity.py\n.*?)```", MANUAL, re.S)[1]
NEARNESS = """
import numpy as np
from treelens.plugins import Method, register
from shaping import shaped

def nearness(sentence):
    places = np.arange(len(sentence.words))
    return shaped(np.abs(places[:, None] - places))

METHOD = register(Method(name="nearness", label="nearness", scorer=nearness))
"""
SHAPING = "def shaped(distances):\n    return -distances\n"


@pytest.mark.slow
def test_the_manual_s_method_gets_all_that_a_built_in_one_has(model, tmp_path):
    (tmp_path / "similarity.py").write_text(EXAMPLE)
    study = Study.small(tmp_path, plugins=["similarity.py"], similarity={"models": str(model("tiny"))})
    study.config["cluster"] = {"gpu_partition": "fast"}
    study.run("--dry-run", "--quiet", "host")
    asked = dict(re.findall(r"rule (\w+):\n(?:    .*\n)*?    resources: (.*)", study.last.stdout + study.last.stderr))
    assert "gpu=1" in asked["score"] and "slurm_partition=fast" in asked["score"]
    assert "score/similarity/tiny/pretrained/a" in study.run()

    folder = study.results / "systems/similarity/tiny/pretrained/a"
    ids, spans = plain.encode(model("tiny"), sample()[0].words)
    states = hf.AutoModel.from_pretrained(model("tiny"))(torch.tensor([ids]), output_hidden_states=True).hidden_states
    words = np.array([states[2][0, span].mean(0).tolist() for span in spans])
    words = (words - words.mean(0)) / np.linalg.norm(words - words.mean(0), axis=1, keepdims=True)
    np.testing.assert_allclose(treelens.load_scores(folder, layer=2)[0][0], words @ words.T, atol=1e-4)
    (row,) = study.table("systems").query("method == 'similarity'").itertuples()
    assert row.layer in (1, 2) and np.isnan(row.head) and 0 < row.p <= 1
    assert "tiny hidden-state similarity" in study.last.stdout
    assert "tiny hidden-state similarity" in (study.results / "report/index.html").read_text("utf-8")
    made = record(folder / "scores.parquet")
    assert made["settings"]["parameters"] == {"centre": True} and made["facts"]["plugin"]["file"].endswith(
        "similarity.py"
    )
    study.audit("out/tables/systems.parquet", "--language", "a", "--where", "method=similarity")

    edit(tmp_path / "similarity.py", "# (layers, n, n)", "# reworded")
    assert "Nothing to run" in study.plan()
    edit(tmp_path / "similarity.py", "return words @", "return -words @")
    study.config["similarity"] = [study.config["similarity"], study.config["similarity"] | {"centre": False}]
    assert "the code has changed: method similarity" in study.plan()
    assert {job for job in study.run("out/tables/uuas.parquet") if job.startswith("score")} == {
        "score/similarity/tiny/pretrained/a",
        "score/similarity/tiny/centre-False/a",
    }
    np.testing.assert_allclose(treelens.load_scores(folder, layer=2)[0][0], -words @ words.T, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["file", "entry point"])
def test_a_plain_function_is_a_method_and_reruns_with_the_modules_that_it_imports(tmp_path, how):
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab/nearness.py").write_text(NEARNESS)
    (tmp_path / "lab/shaping.py").write_text(SHAPING)
    study, options = Study.small(tmp_path, nearness={}), {}
    if how == "file":
        study.config["plugins"] = ["lab/nearness.py"]
    else:
        (installed := tmp_path / "lab/lab-1.dist-info").mkdir()
        (installed / "METADATA").write_text("Name: lab\nVersion: 1\n")
        (installed / "entry_points.txt").write_text("[treelens.methods]\nnearness = nearness:METHOD\n")
        options = {"env": os.environ | {"PYTHONPATH": str(tmp_path / "lab")}}
        assert "nearness" in cli_process("score", "--help", **options).stdout
    assert "score_light" in rules(study.run("out/tables/uuas.parquet", **options))
    (row,) = study.table("systems").query("method == 'nearness'").itertuples()
    assert row.uuas == row.adjacent and row.p == 1
    edit(tmp_path / "lab/shaping.py", "-distances", "-distances % 3")
    assert "score_light: 1 job" in study.plan(**options)


OTHERS = """
import numpy as np
from treelens.plugins import Decoder, Protocol, Table, columns, register

def chain(scores):
    return np.tile(np.arange(scores.shape[1]), (len(scores), 1))

def sizes(comparison):
    yield [{"language": comparison.language, "systems": len(comparison.systems)}]

register(Decoder("chain", chain))
register(Protocol("nouns_too", keeps=lambda tag: tag not in ("PUNCT", "DET")))
register(Table("sizes", columns("text", "language") + columns("int", "systems"), sizes))
"""


@pytest.mark.slow
def test_decoders_protocols_and_tables_register_in_the_same_way(model, tmp_path):
    (tmp_path / "others.py").write_text(OTHERS)
    attention = {"models": str(model("tiny")), "decoders": "chain", "protocols": "nouns_too"}
    study = Study.small(tmp_path, plugins="others.py", attention=attention)
    study.run()
    table = study.table("uuas")
    kept = sum(tag not in ("PUNCT", "DET") for each in sample()[:6] for tag in each.upos)
    assert table["correct"].nunique() == 1 and set(table["total"]) == {kept - 6} and len(table) == 5
    assert study.table("sizes").to_numpy().tolist() == [["a", 2]]
    edit(tmp_path / "others.py", '"systems": len', '"sistems": len')
    study.run("out/tables/uuas.parquet", check=False)
    assert re.search("error: .*sizes.*sistems", study.last.stderr)


WITH_ARGUMENTS = """
from functools import partial
from treelens.plugins import Method, Parameters, Table, columns, register
from shaping import powered

class Keys(Parameters):
    tags: set[str] = set()

register(Method(name="powered", label="first", scorer=partial(powered, power=1), parameters=Keys))
register(Table("nothing", columns("text", "language")))
"""
POWERED = """
def powered(sentence, power):
    return [[-abs(i - j) ** power for i in range(len(sentence.words))] for j in range(len(sentence.words))]
"""
STALE_RULES = """
import json, sys
from support import run_stale_jobs
print(*sorted({job.step.name for job in run_stale_jobs(json.loads(sys.argv[1]))}))
"""


@pytest.mark.slow
def test_a_plug_in_reruns_for_what_decides_its_numbers_and_for_nothing_else(tmp_path):
    (tmp_path / "mine.py").write_text(WITH_ARGUMENTS)
    (tmp_path / "shaping.py").write_text(POWERED)
    study = Study.small(tmp_path, plugins="mine.py", powered=None)
    hash_seeds = iter(range(10))

    def ran():
        paths = os.pathsep.join([str(ROOT / "tests"), str(ROOT / "src")])
        environment = os.environ | {"PYTHONPATH": paths, "PYTHONHASHSEED": str(next(hash_seeds))}
        return command(
            sys.executable, "-c", STALE_RULES, json.dumps(study.config), cwd=tmp_path, env=environment
        ).stdout.split()

    assert "score_light" in ran()
    study.config["powered"] = {"tags": list("abcdefg")}
    assert "score_light" in ran()
    edit(tmp_path / "mine.py", '"first"', '"second"')
    assert ran() == []
    edit(tmp_path / "mine.py", "power=1", "power=2")
    assert "score_light" in ran()
    del study.config["plugins"], study.config["powered"]
    # With no method left to choose a protocol, the baseline is decoded under both.
    assert ran() == ["aggregate", "decode", "evaluate"] and not list(study.results.glob("tables/nothing*"))
    study.audit()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = 1", "adds nothing"),
        ("\nimport nowhere", r"mine.py:2 does not load: ModuleNotFoundError"),
        ("def f(:", "does not load: SyntaxError"),
        ("register(Method(name='cpmi', label='x', scorer=len))", "already a method named 'cpmi'"),
        ("register(Method(name='My method', label='x', scorer=len))", "lower-case letters"),
        ("register(Table('count', ()))", "means something else"),
        ("columns('string', 'x')", "unknown column type 'string'"),
        ("register(Decoder('mine', lambda scores: scores[:, 0] * 0))", "each row a tree"),
    ],
)
def test_a_faulty_plug_in_is_one_line(tmp_path, code, message):
    (tmp_path / "mine.py").write_text(
        f"from treelens.plugins import Decoder, Method, Table, columns, register\n{code.strip()}\n"
    )
    options = ["--plugin", tmp_path / "mine.py", "--method", "adjacent", "--decoder", "mine", "--out", tmp_path / "out"]
    done = cli_process("score", SAMPLE / "en.conllu", *options, check=False)
    assert done.returncode == 1 and re.fullmatch(f"error: .*{message}.*\n", done.stderr), done.stderr


def test_the_manual_names_all_that_a_plug_in_can_import():
    from treelens import plugins

    assert [name for name in plugins.__all__ if f"`{name}" not in MANUAL or not getattr(plugins, name)] == []


AWKWARD = """
from pydantic import create_model, field_validator
from treelens.plugins import Method, Parameters, SentenceScorer, register

class Counted(Parameters):
    layer: int = 1
    _from_zero = field_validator("layer")(lambda layer: layer - 1)

names = ["after", "set", "plugin", "help", "lambda", "differences"]
Keys = create_model("Keys", __base__=Counted, **dict.fromkeys(names, (int, 3)))

class Scorer(SentenceScorer):
    def matrices(self, sentence):
        return [[self.setup.parameters.layer] * len(sentence.words)] * len(sentence.words)

register(Method(name="with_model", label="", scorer=Scorer, parameters=Keys, model="transformer"))
register(Method(name="plain", label="", scorer=Scorer, parameters=Keys))
"""
WITH_AWKWARD = """
import awkward, sys, treelens
from treelens.cli.app import app
from treelens.plan.study import Plan, load_config
config = {"treebanks": {"bundled": "en"}, "with_model": {"models": "lab/model"}}
settings = Plan(load_config(config)).job("systems/with_model/lab--model/pretrained/en/scores.parquet").settings
assert settings.selection.after == 0 and set(settings.parameters.values()) == {1, 3}
assert treelens.score(treelens.read_treebank(sys.argv[1])[:1], "plain", layer=6).matrices[0].max() == 5
app(["score", sys.argv[1], "--sentences", "en-1", "--method", "plain", "--set", "set=2", "--out", "out"])
"""


def test_a_plug_in_s_parameters_may_have_any_name_and_reach_its_scorer_as_given(tmp_path):
    (tmp_path / "awkward.py").write_text(AWKWARD)
    command(sys.executable, "-c", WITH_AWKWARD, SAMPLE / "en.conllu", cwd=tmp_path)
    assert record(tmp_path / "out/scores.parquet")["settings"]["system"]["variant"] == "set-2"


TRAINING_A_PROBE = """
import json, sys
from pathlib import Path
import numpy as np, pytest, torch, treelens, head_probe
from support import record, run_stale_jobs, sample, stored, why
from treelens.audit.lineage import Lineage

config, model = json.loads(sys.argv[1]), sys.argv[2]
results, loss, calls = Path(config["results"]), head_probe.HeadProbe.loss, []

def killed_midway(self, sentence):
    calls.append(sentence)
    if len(calls) == 60:
        raise KeyboardInterrupt
    return loss(self, sentence)

head_probe.HeadProbe.loss = killed_midway
with pytest.raises(KeyboardInterrupt):
    run_stale_jobs(config)
run_stale_jobs(config)
weights = results / "trained/plug_ins/head_probe/tiny/pretrained.from-train/weights.safetensors"
assert record(weights)["facts"]["resumed_after_step"] > 1 and not Lineage(results).faults()
(row,) = stored(results, "systems").query("method == 'head_probe'").itertuples()
assert (row.sentences, row.skipped, row.gold_trees, row.data_mode) == (10, 2, 16, "held_out")
by_epoch = stored(results, "loss").groupby("epoch")["loss"].mean()
assert by_epoch.iloc[-1] < by_epoch.iloc[0] / 2

given = {"train": sample()[:16], "validation": sample()[16:20], "batch_size": 4, "epochs": 4, "patience": 9}
probe = treelens.train("head_probe", model, **given)
scores = treelens.score(sample()[20:], "head_probe", model, probe=probe)
in_study = treelens.load_scores(results / "systems/head_probe/tiny/pretrained.from-train/test")
np.testing.assert_allclose(scores.matrices[0], in_study[0], atol=1e-4)
for sentences, options, cause in [
    (sample(), {"probe": probe}, "selection set"),
    (sample()[20:], {"probe": probe, "layer": 1}, "trained with `layer: 2`"),
    (sample()[20:], {}, "needs a probe"),
]:
    with pytest.raises(treelens.TreelensError, match=cause):
        treelens.score(sentences, "head_probe", model, **options)

config["head_probe"]["languages"] = ["test", "fr"]
assert not any(path.startswith("trained") for path in why(config))
"""


@pytest.mark.slow
def test_the_manual_s_probe_trains_resumes_and_is_held_out(model, tmp_path):
    (tmp_path / "head_probe.py").write_text(re.search(r"```python\n(# head_probe.py\n.*?)```", MANUAL, re.S)[1])
    parts = {"train": ("en", 0, 16), "dev": ("en", 16, 20), "test": ("en", 18, 30), "fr": ("fr", 0, 3)}
    for name, part in parts.items():
        (tmp_path / name).write_text(sample_text(*part), "utf-8")
    section = {"models": str(model("tiny")), "train": "train", "validation": "dev", "languages": "test"}
    section |= {"batch_size": 4, "epochs": 4, "patience": 9, "checkpoint_seconds": 0}
    study = Study.small(tmp_path, plugins=["head_probe.py"], head_probe=section)
    study.config["treebanks"] = {"files": {name: name for name in parts}}
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT / "tests")])}
    command(
        sys.executable, "-c", TRAINING_A_PROBE, json.dumps(study.config), model("tiny"), cwd=tmp_path, env=environment
    )
    edit(tmp_path / "head_probe.py", "2 * 32", "2 * 16")
    assert "train_plug_in/head_probe/tiny/pretrained.from-train" in study.run(
        "out/trained/plug_ins/head_probe/tiny/pretrained.from-train/weights.safetensors"
    )
