import re
from collections import Counter
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT

from treelens import TreelensError, config
from treelens.config import load_config
from treelens.workflow import resources
from treelens.workflow.graph import folder_name
from treelens.workflow.plan import Plan

BASE = {"treebanks": {"release": "2.4", "languages": ["en"]}}
TUNING = {"model": "m", "train_languages": ["en"]}
LEARNING = {"train": "en_gum:train", "validation": "en_ewt:dev"}


def plan(given):
    return Plan(load_config(given))


def planned(name, **more):
    return plan(yaml.safe_load((ROOT / name).read_text("utf-8")) | more)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"atention": {}}, "unknown key 'atention'; did you mean 'attention'"),
        ({"attention": {"model": "m"}}, "key attention: unknown key 'model'; did you mean 'models'"),
        ({"attention": {"models": ["m"], "languages": ["fr"]}}, "attention.languages: 'fr' is not under treebanks"),
        ({"cpmi": {"models": ["m"], "context_words": -1}}, "key cpmi.context_words: .*not -1"),
        ({"finetune": TUNING | {"variants": ["keys"]}}, "key finetune.variants: .*not 'keys'"),
        ({"finetune": TUNING | {"test_sets": {"en": "en"}}}, "test_sets: .* is also trained on"),
        ({"attention": {"models": ["a/b@one", "a/b@two"]}}, "would both write models/a--b"),
        ({"baselines": {"methods": ["randon"]}}, "baselines.methods: .*did you mean 'random'"),
        ({"word2vec": {}}, "key word2vec: give either a `model`"),
        ({"word2vec": {"text": "nowhere"}}, "key word2vec.text: nowhere is not a file"),
        ({"word2vec": {"train": "en"}}, "word2vec.languages: every treebank is used in training"),
        ({"lstm": LEARNING | {"languages": "en", "train": "en"}}, "lstm.languages: 'en' is used in training"),
        ({"lstm": LEARNING | {"models": "onlstm", "hidden_size": 15}}, "`chunk_size` must divide"),
        ({"lstm": LEARNING | {"models": "onlstm_syd", "train": [], "text": "x"}}, "give treebanks under `train`"),
        ({"pos_cpmi": LEARNING | {"models": "m", "languages": "en", "validation": "en"}}, "is used in training"),
        ({"lstm": LEARNING | {"validation": "en_gum:train"}}, "under both `train` and `validation`"),
        ({"pos_cpmi": LEARNING | {"models": "m", "train": "en_ewt:dev"}}, "under both `train` and `validation`"),
        ({"ensemble": {"models": "m", "curve": [10]}}, "without `selection_languages`"),
        (
            {"ensemble": {"models": "m", "selection_languages": "en", "selection_positions": 1000}},
            "leaves none of 'en'",
        ),
        ({"imported": {"name": "x", "files": {"fr": "x"}}}, "imported.files: 'fr' is not under treebanks"),
        ({"treebanks": {"release": 2.1, "languages": ["en"]}}, "treebanks.release: .*put it in quotes"),
        ({"treebanks": {"release": "3.4", "languages": ["en"]}}, "unknown UD release '3.4'"),
        ({"treebanks": {"release": "2.4", "languages": ["enn"]}}, "unknown language 'enn'.*did you mean 'en'"),
        ({"treebanks": {"release": "2.4", "languages": ["is"]}}, "release 2.4 lacks Icelandic PUD"),
        ({"treebanks": {"release": "2.4", "languages": ["en", "en"]}}, "lists 'en' twice"),
        ({"treebanks": {"languages": ["en"]}}, "treebanks.release: is needed"),
        ({"treebanks": {"files": {"x": "nowhere"}}}, "treebanks.files.x: nowhere is not a file"),
    ],
)
def test_a_mistake_is_one_line_that_names_the_key(change, message):
    with pytest.raises(TreelensError, match=message) as refusal:
        plan(BASE | change)
    assert "\n" not in str(refusal.value)


@given(st.text(min_size=1) | st.sampled_from(["..", ".", "../x", "/etc", "a/../..", "-rf", "{x}", "$(x)", "a" * 999]))
def test_any_name_becomes_one_harmless_folder(name):
    folder = folder_name(name)
    assert re.fullmatch(r"[\w+][\w+.-]*", folder)
    assert len(folder.encode()) <= 120


@pytest.mark.parametrize("name", ["config.yaml", *(f"configs/{file.name}" for file in (ROOT / "configs").iterdir())])
def test_every_shipped_config_plans_a_report(name):
    assert "report/index.html" in planned(name).graph


def test_the_papers_studies_plan_around_what_the_mirror_lacks(shared, monkeypatch):
    monkeypatch.setenv("TREELENS_UD_MIRROR", str(shared / "ud"))
    hoover = planned("configs/hoover2021.yaml").graph
    assert list(hoover["tables/uuas.parquet"].settings["missing"]) == ["ja"]
    assert Counter(job.rule for job in hoover.jobs())["merge_shards"] == 19 + 7 + 2 * 2
    ravishankar = planned("configs/ravishankar2021.yaml").graph
    assert list(ravishankar["tables/uuas.parquet"].settings["untested"]) == ["ar", "hi", "ko"]
    rules = Counter(job.rule for job in ravishankar.jobs())
    assert (rules["train"], rules["score"], rules["parse"]) == (14, 18 * 15, 15 * 14)


def test_requests_follow_the_input_and_grow_on_retry(tmp_path):
    job = plan(BASE | {"attention": {"models": ["m"]}}).job("systems/attention/m/pretrained/en/scores.parquet")
    (treebank := tmp_path / job.inputs["treebank"]).parent.mkdir(parents=True)
    for estimate in (resources.memory_mb, resources.minutes):
        treebank.write_bytes(bytes(10**5))
        small = estimate(job, tmp_path, 1)
        treebank.write_bytes(bytes(10**7))
        assert small < estimate(job, tmp_path, 1) < estimate(job, tmp_path, 2)


def test_every_key_is_in_the_reference():
    reference = Path(ROOT / "docs/config.md").read_text("utf-8")
    sections = [each for each in vars(config).values() if isinstance(each, type) and issubclass(each, config.Section)]
    keys = {key for section in sections for key in section.model_fields}
    assert [key for key in keys if f"`{key}`" not in reference] == []
