"""What `treelens plan` says, and that the run then does just that."""

import re
import shutil
from collections import Counter

import pytest
import yaml
from support import MODEL_RULES, Study, rules, run_stale_jobs, stored, why

import treelens
from treelens.planning.plan import Plan, load_config


def counts(said):
    found = Counter()
    for rule, count in re.findall(r"(?m)^(\w+): (\d+) job", said):
        found[rule] += int(count)
    return found


def test_it_names_each_cause_with_a_cost_and_the_run_agrees(study):
    assert study.plan() == "Nothing to run: out is up to date.\n"
    study.config["attention"]["decoders"] = ["projective"]
    study.config["treebanks"]["files"]["c"] = "c.conllu"
    said = study.plan()
    assert re.search(r"decode: 3 jobs, \d+ s \(decoder: mst → projective", said)
    assert re.search(r"score: 1 job, \d+ s \(new\)\n    systems/attention/tiny/pretrained/c", said)
    assert "`p_adjusted` changes" in said and "1 of them with a network" in said
    assert counts(said) == Counter(job.split("/")[0] for job in study.run())


def test_it_warns_that_a_new_system_s_skipped_sentences_would_move_the_others(study):
    study.config["cpmi"]["languages"] = ["a", "b"]
    assert "Every system of b moves" in study.plan()
    study.config["cpmi"]["languages"] = ["a"]
    study.config["report"] = {"sentences": 1}
    assert "moves" not in study.plan() and "p_adjusted" not in study.plan()


def test_the_results_keep_the_resolved_config(finished):
    kept = yaml.safe_load((finished.results / "config.resolved.yaml").read_text("utf-8"))
    assert kept["cpmi"][0]["decoders"] == ["projective", "mst"] and kept["finetune"]["steps"] == 4


@pytest.fixture
def checkpoints(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for run, family in [("run1", "tiny"), ("run2", "distilbert")]:
        shutil.copytree(model(family), tmp_path / run / "checkpoint-100")
    return Study.small(tmp_path, attention={"models": ["run1/checkpoint-100"]})


def scored(jobs):
    return [job.path.split("/")[2] for job in jobs if job.step.name == "score"]


def test_checkpoints_of_one_name_stand_side_by_side_and_neither_moves_the_other(checkpoints):
    config = checkpoints.config
    assert scored(run_stale_jobs(config)) == ["checkpoint-100"]
    config["attention"]["models"].insert(0, "run2/checkpoint-100")
    assert scored(run_stale_jobs(config)) == ["run2--checkpoint-100"]
    assert stored(checkpoints.results, "best_heads")["model"].tolist() == config["attention"]["models"]
    assert scored(run_stale_jobs(config | {"results": "fresh"})) == ["run2--checkpoint-100", "run1--checkpoint-100"]
    config["attention"]["models"].pop()
    assert scored(run_stale_jobs(config)) == []


def test_revisions_of_one_model_stand_side_by_side():
    def systems(*models):
        graph = Plan(load_config({"treebanks": {"bundled": "en"}, "attention": {"models": list(models)}})).graph
        return {job.path.split("/")[2]: job.settings.system.model for job in graph.jobs() if job.step.name == "score"}

    assert systems("a/b@one") == {"a--b": "a/b"}
    assert systems("a/b@one", "a/b@two", "a/b") == {"a--b+40one": "a/b@one", "a--b+40two": "a/b@two", "a--b": "a/b"}


def test_a_model_can_be_named_given_another_s_tokenizer_and_found_from_home(checkpoints, model, monkeypatch):
    monkeypatch.setenv("HOME", str(checkpoints.folder))
    for file in (checkpoints.folder / "run1/checkpoint-100").glob("tokenizer*"):
        file.unlink()
    tokenizer = shutil.copytree(model("tiny"), checkpoints.folder / "pieces")
    entry = {"name": "mine", "source": "~/run1/checkpoint-100", "tokenizer": "~/pieces"}
    config = checkpoints.config | {"attention": {"models": [entry, str(model("tiny"))]}}
    assert scored(run_stale_jobs(config)) == ["mine", "tiny"]
    best = stored(checkpoints.results, "best_heads")
    assert best["model"][0] == "mine" and best["correct"].nunique() == 1
    (tokenizer / "tokenizer.json").write_text((tokenizer / "tokenizer.json").read_text("utf-8") + "\n", "utf-8")
    assert why(config)["models/mine/model.json"] == "its files have changed"


def test_a_scored_checkpoint_that_the_trainer_deleted_stays_usable(checkpoints):
    run_stale_jobs(checkpoints.config)
    shutil.rmtree(checkpoints.folder / "run1")
    checkpoints.config["attention"]["decoders"] = ["projective"]
    assert not rules(checkpoints.run()) & {*MODEL_RULES, "fetch_model"}
    assert "run1/checkpoint-100 is gone" in checkpoints.last.stderr
    assert "not on this machine" in checkpoints.audit().stdout
    checkpoints.config["treebanks"]["bundled"] = ["fr"]
    with pytest.raises(treelens.TreelensError, match="no longer exists"):
        run_stale_jobs(checkpoints.config)
