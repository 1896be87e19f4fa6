"""What the last release stored is adopted: it loads and passes the audit, and no model runs again."""

import json
import os
import shutil
import sys

import pytest
from support import (
    MODEL_RULES,
    ROOT,
    Study,
    assert_same_tables,
    cli,
    command,
    rules,
    run_stale_jobs,
    stored,
    why,
)
from wide_study import wide_config

import treelens

RUN_ITS_JOBS = """
import json, sys
from pathlib import Path
from treelens.config import load_config
from treelens.workflow.plan import Plan
config = json.loads(sys.argv[1])
for job in Plan(load_config(config)).graph.jobs():
    if job.rule != "report":
        job.execute(Path(config["results"]))
"""


@pytest.fixture
def released_run(release):
    def run(config):
        command(
            sys.executable,
            "-c",
            RUN_ITS_JOBS,
            json.dumps(config),
            env=os.environ | {"PYTHONPATH": str(release / "src")},
        )
        return config

    return run


def test_a_study_with_every_section_is_adopted_and_gives_today_s_tables(released_run, wide, model, tmp_path):
    config = released_run(wide_config(wide.parent, model("tiny")) | {"results": str(tmp_path / "out")})
    results = tmp_path / "out"
    cli("audit", results)
    assert_same_tables(results, wide)
    for folder in {path.parent for path in results.rglob("trees.parquet")}:
        assert len(treelens.load_scores(folder)) == treelens.load_trees(folder)["position"].nunique()
    assert {job.step.name for job in run_stale_jobs(config)} == {"evaluate", "aggregate"}
    assert_same_tables(results, wide)
    cli("audit", results)
    config["attention"][0]["decoders"] = ["projective"]
    assert not {job.step.name for job in run_stale_jobs(config)} & MODEL_RULES


def test_a_treebank_that_the_release_misread_is_not_adopted(released_run, tmp_path):
    files = {
        name: str(ROOT / "tests/cases" / file)
        for name, file in [("wrong", "stanford.conllx"), ("right", "sud-labels.conllu")]
    }
    config = released_run({"results": str(tmp_path), "treebanks": {"files": files}})
    reasons = why(config)
    assert "treebanks/wrong/treebank.parquet" in reasons and "treebanks/right/treebank.parquet" not in reasons
    run_stale_jobs(config)
    assert "(" in treelens.load_table(tmp_path / "treebanks/wrong/treebank.parquet")["words"][0]
    assert stored(tmp_path, "relations").query("language == 'right' and relation == 'subj'")["total"].max() == 2


def test_a_parser_that_was_trained_on_translations_of_its_held_out_sentences_is_not_adopted(
    released_run, shared, model, tmp_path
):
    treebanks = {"release": "2.7", "languages": ["is"], "mirror": str(shared / "ud"), "sample": 20}
    section = {"model": str(model("tiny")), "train_languages": "is", "steps": 1, "variants": "frozen"}
    reasons = why(released_run({"results": str(tmp_path), "treebanks": treebanks, "finetune": section}))
    assert "PUD ids" in reasons["models/tiny/frozen/weights.safetensors"]
    assert "systems/attention/tiny/pretrained/is/scores.parquet" not in reasons


@pytest.mark.slow
@pytest.mark.parametrize("profile", [[], ["--workflow-profile", "none"]])
def test_its_workflow_s_folder_is_taken_over_with_its_matrices_dropped(release, finished, model, tmp_path, profile):
    study = Study.create(tmp_path, model("tiny"))
    study.config["keep_matrices"] = False
    study.run(env=os.environ | {"PYTHONPATH": str(release / "src")})
    assert not list(study.results.glob("systems/att*/**/scores.parquet"))
    study.audit()
    before = shutil.copytree(study.results, tmp_path / "before")
    assert rules(study.run(*profile)) == {"evaluate", "aggregate", "report"}
    assert_same_tables(study.results, before)
    assert_same_tables(study.results, finished.results)
    study.audit()
    assert study.run(*profile) == set()


@pytest.mark.parametrize("by_the_release", [True, False])
def test_swapping_training_and_validation_data_retrains(released_run, wide, model, tmp_path, by_the_release):
    every = wide_config(wide.parent, model("tiny"))
    config = {"results": str(tmp_path), "treebanks": every["treebanks"], "lstm": every["lstm"] | {"models": "lstm"}}
    (released_run if by_the_release else run_stale_jobs)(config)
    assert "trained/lstm/lstm/weights.safetensors" not in why(config)
    config["lstm"] |= {"train": "dev", "validation": "train"}
    assert "trained/lstm/lstm/weights.safetensors" in why(config)
