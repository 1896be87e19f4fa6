import re
import sys
from collections import Counter

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, cli, command

from treelens import TreelensError
from treelens.core.section import changed_keys
from treelens.plan.config_file import check_config_file
from treelens.plan.graph import folder_name
from treelens.plan.study import Plan, config_sections, load_config
from treelens.workflow import resources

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
        ({"attention": {"models": [{"name": "m", "source": "a"}, {"name": "m", "source": "b"}]}}, "both called 'm'"),
        ({"attention": {"models": ["m", {"source": "m", "tokenizer": "t"}]}}, "give one a `name`"),
        ({"attention": {"models": [{"path": "m"}]}}, "attention.models: unknown key 'path'"),
        ({"attention": [{"models": "m"}, {"models": "m", "sample": 5}]}, "would both write"),
        ({"attention": {"models": "m", "sample": True}}, "'sample' takes a number"),
        ({"finetune": TUNING | {"seeds": [0, True]}}, "'seeds' takes a number"),
        ({"finetune": TUNING | {"encoder_learning_rate": True}}, "takes a number"),
        ({"threads": True}, "'threads' takes a number"),
        ({"limits": {"cpmi": True}}, "'limits' takes a number"),
        ({"limits": {"cmpi": 5}}, "key limits.cmpi: .*did you mean 'cpmi'"),
        ({"attention": {"models": "m", "decoders": "eisner"}}, "attention.decoders: choose from mst, projective"),
        ({"plugins": "nowhere.py"}, "nowhere.py is not a Python file"),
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
def test_every_shipped_config_plans_a_report(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The files that a user has to supply.
    (tmp_path / "en_pud-sud-test.conllu").touch()
    (tmp_path / "blimp").mkdir()
    for paradigm in ("regular_subject_verb_agreement", "distractor_agreement"):
        (tmp_path / f"blimp/{paradigm}.jsonl").write_text('{"sentence_good": "It is.", "sentence_bad": "It are."}\n')
    assert "report/index.html" in planned(name).graph


def test_the_papers_studies_plan_around_what_the_mirror_lacks(shared, monkeypatch):
    monkeypatch.setenv("TREELENS_UD_MIRROR", str(shared / "ud"))
    hoover = planned("configs/hoover2021.yaml").graph
    assert list(hoover["tables/uuas.parquet"].settings.notes["treebanks"]) == ["ja"]
    assert Counter(job.step.name for job in hoover.jobs())["merge_shards"] == 19 + 7 + 2 * 2
    ravishankar = planned("configs/ravishankar2021.yaml").graph
    assert list(ravishankar["tables/uuas.parquet"].settings.notes["parser"]) == ["ar", "hi", "ko"]
    rules = Counter(job.step.name for job in ravishankar.jobs())
    assert (rules["train"], rules["score"], rules["parse"]) == (14, 18 * 15, 15 * 14)


def test_requests_follow_the_input_and_grow_on_retry(tmp_path):
    job = plan(BASE | {"attention": {"models": ["m"]}}).job("systems/attention/m/pretrained/en/scores.parquet")
    (treebank := tmp_path / job.inputs["treebank"]).parent.mkdir(parents=True)
    for estimate in (resources.memory_mb, resources.minutes):
        treebank.write_bytes(bytes(10**5))
        small = estimate([job], tmp_path, 1)
        treebank.write_bytes(bytes(10**7))
        assert small < estimate([job], tmp_path, 1) < estimate([job], tmp_path, 2)


def keys(config):
    return [job.key for job in plan(config).graph.jobs()]


def test_all_and_empty_sections_mean_the_defaults():
    section = {"models": "m", "selection_languages": "en"}
    spelled_out = {
        "treebanks": BASE["treebanks"] | {"sample": "all"},
        "attention": {"models": "m", "languages": "all", "sample": "all"},
        "cpmi": {"models": "m", "languages": "all", "sample": "all"},
        "ensemble": section | {"gold_trees": "all", "languages": "all"},
        "finetune": TUNING | {"languages": "all"},
        "lstm": LEARNING | {"languages": "all", "sample": "all"},
        **dict.fromkeys(["baselines", "report", "cluster", "limits", "plugins", "word2vec"]),
    }
    plain = {"attention": {"models": "m"}, "cpmi": {"models": "m"}, "ensemble": section, "finetune": TUNING}
    assert keys(spelled_out) == keys(BASE | plain | {"lstm": LEARNING})


def test_a_treebank_may_still_be_called_all():
    files = dict.fromkeys(["all", "other"], str(ROOT / "tests/cases/sud-labels.conllu"))
    graph = plan({"treebanks": {"files": files}, "attention": {"models": "m", "languages": "all"}}).graph
    assert [job.settings.system.language for job in graph.jobs() if job.step.name == "score"] == ["all"]


def test_the_resolved_config_plans_the_same_study():
    config = yaml.safe_load((ROOT / "configs/hoover2021.yaml").read_text("utf-8"))
    assert keys(yaml.safe_load(yaml.safe_dump(load_config(config).resolved()))) == keys(config)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("attention: {models: a}\ncpmi: off\nattention: {models: b}\n", ":3: the key 'attention' is also on line 1"),
        ("cpmi:\n  - sample: 1\n    'sample': 2\n", ":3: the key 'sample' is also on line 2"),
        ('{"threads": 1,\n\t"threads": 2}', ":2: the key 'threads' is also on line 1"),
        ("treebanks:\n  sample: 010\n", ":2: YAML would read 010 as 8"),
        ("finetune:\n  seeds: [1, 007]\n", ":2: YAML would read 007"),
        ("finetune:\n  checkpoint_seconds: 5:00\n", ":2: YAML would read 5:00 as 300"),
        ("treebanks:\n\tsample: 1\n", ":2: YAML allows no tab"),
        ("attention:\n  models: [a, b\ncpmi: off\n", r":3: expected ',' or '\]'.*from line 2"),
        ("attention:\n  models: a\n   sample: 1\n", ":3: mapping values are not allowed"),
        ("attention: {models: *mbert}\n", ":1: found undefined alias"),
        ("# nothing\n", "holds no keys"),
    ],
)
def test_what_yaml_would_misread_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(TreelensError, match=message) as refusal:
        check_config_file(tmp_path / "c.yaml")
    assert ("tab" in str(refusal.value).replace(str(tmp_path), "")) == ("no tab" in message)


def test_anchors_merges_and_quoted_text_are_no_fault(tmp_path):
    (tmp_path / "c.yaml").write_text("a: &a {x: 0, y: 0.5}\nb: {<<: *a, x: '010'}\n")
    assert check_config_file(tmp_path / "c.yaml") is None


@pytest.mark.parametrize("start", ["treelens", "snakemake"])
def test_a_repeated_key_stops_a_run_however_it_is_started(tmp_path, start):
    cli("init", tmp_path)
    with (tmp_path / "config.yaml").open("a") as config:
        config.write("attention: {models: other}\n")
    arguments = ["plan"] if start == "treelens" else ["-n", "--configfile", "config.yaml"]
    done = command(sys.executable, "-m", start, *arguments, cwd=tmp_path, check=False)
    assert done.returncode == 1 and "the key 'attention' is also on line" in done.stderr


@pytest.mark.parametrize("declared", config_sections(), ids=lambda declared: declared.name)
def test_a_key_at_its_default_is_no_change(declared):
    """Changed keys name a variant, and decide whether a stored result still stands."""
    optional = [key for key, field in declared.keys.model_fields.items() if not field.is_required()]
    assert changed_keys(declared.keys.model_construct(), optional) == {}
