"""Which jobs really run after a change. Each study here has also been moved to a new folder."""

import os
import shutil

import pytest
from support import ROOT, cli, command, sample_text

TABLES = "out/tables/uuas.parquet"
MODEL_RULES = {"score", "score_shard", "train", "parse"}


def rules(jobs):
    return {job.split("/")[0] for job in jobs}


def attention(*systems, start=0):
    steps = ["score/", "decode/attention/", "evaluate/attention/"][start:]
    return {f"{step}{system}" for step in steps for system in systems}


def adjacent(language):
    return {f"{step}/adjacent/{language}" for step in ("score_baseline", "decode/baselines", "evaluate/baselines")}


def test_moving_the_results_or_touching_a_treebank_reruns_nothing(study):
    os.utime(study.folder / "a.conllu")
    study.results = study.results.rename(study.folder / "elsewhere")
    study.config |= {"results": "elsewhere", "threads": 2, "device": "cpu"}
    assert study.run() == set()
    cli("audit", study.results)


def test_a_language_is_added_and_removed_on_its_own(study):
    study.config["treebanks"]["files"]["c"] = "c.conllu"
    assert study.run(TABLES) == {"fetch_treebank/c", *attention("tiny/pretrained/c"), *adjacent("c"), "aggregate"}
    assert set(study.table("best_heads")["language"]) == {"a", "b", "c"}
    del study.config["treebanks"]["files"]["c"]
    study.config["finetune"] = "off"
    assert study.run() == {"aggregate", "report"}
    for path in study.results.glob("tables/*.parquet"):
        table = study.table(path.stem)
        assert "c" not in set(table.get("language", [])) and "value" not in set(table.get("variant", []))
    assert (study.results / "systems/attention/tiny/pretrained/c/scores.parquet").exists()
    assert (study.results / "models/tiny/value/weights.safetensors").exists()
    assert [path.name for path in study.results.glob("report/figures/heads.*.png")] == [
        "heads.tiny.ravishankar2021.png"
    ]


def test_a_variant_is_added_and_one_more_language_evaluated_without_retraining(study):
    study.config["finetune"] |= {"variants": ["value", "frozen"], "languages": ["a", "b"]}
    new = attention("tiny/frozen/a", "tiny/frozen/b", "tiny/value/b")
    assert study.run(TABLES) == {"train/tiny/frozen", "parse/tiny/frozen/a", *new, "aggregate"}


def test_a_model_is_added_on_its_own_and_rerun_when_its_files_change(study, model):
    other = shutil.copytree(model("tiny"), study.folder / "other")
    study.config["attention"]["models"].append("other")
    own = {"fetch_model/other", *attention("other/pretrained/a", "other/pretrained/b"), "aggregate"}
    assert study.run(TABLES) == own
    weights = bytearray((other / "model.safetensors").read_bytes())
    weights[-4] ^= 1
    (other / "model.safetensors").write_bytes(weights)
    assert "model.json is stale" in cli("audit", study.results / "tables", check=False).stderr
    assert study.run(TABLES) == own


def test_a_new_decoder_or_protocol_reruns_no_model(study):
    study.config["attention"]["protocols"] = ["hoover2021"]
    study.config["cpmi"]["symmetrisations"] = ["max"]
    assert rules(study.run(TABLES)) == {"decode", "evaluate", "aggregate"}
    assert set(study.table("uuas")["protocol"]) == {"hoover2021"}


def test_a_treebank_s_content_and_a_setting_rerun_what_depends_on_them(study):
    (study.folder / "b.conllu").write_text(sample_text("fr", 5, 9), "utf-8")
    os.utime(study.folder / "b.conllu", (1e9, 1e9))  # older than the results
    study.config["baselines"] = {"methods": ["adjacent"], "seed": 1}  # which the adjacent baseline does not read
    expected = {"fetch_treebank/b", *attention("tiny/pretrained/b"), *adjacent("b"), "parse/tiny/value/a", "aggregate"}
    assert study.run(TABLES) == expected
    study.config["finetune"]["parser_learning_rate"] = 0.01
    assert study.run(TABLES) == {"train/tiny/value", "parse/tiny/value/a", *attention("tiny/value/a"), "aggregate"}
    cli("audit", study.results / "tables")


def test_code_reruns_the_stages_that_import_it_and_nothing_else_does(study, tmp_path):
    checkout = tmp_path / "checkout"
    for name in ("src", "rules", "scripts", "profiles", "envs"):
        shutil.copytree(ROOT / name, checkout / name)
    shutil.copy(ROOT / "Snakefile", checkout)

    def ran_after(**additions):
        for name, text in additions.items():
            with (checkout / "src/treelens" / f"{name.replace('__', '/')}.py").open("a") as file:
                file.write(text)
        return study.run(env=os.environ | {"PYTHONPATH": str(checkout / "src")})

    (checkout / "README.md").write_text("New docs.")
    for step in ("init", "add .", "-c user.name=t -c user.email=t@example.org commit -m new"):
        command("git", *step.split(), cwd=checkout)
    assert ran_after(models__encoder="# A comment.\n", report__charts="CHANGED = 1\n") == {"report"}
    ran = ran_after(models__masking="CHANGED = 1\n")
    assert rules(ran) == {"score_shard", "merge_shards", "decode", "evaluate", "aggregate", "report"}
    assert not any("attention" in job or "adjacent" in job for job in ran)


@pytest.mark.parametrize("kept_at_first", [True, False])
def test_dropped_matrices_come_back_only_for_a_new_decoding(study, kept_at_first):
    study.config |= {"keep_matrices": False, "finetune": "off", "cpmi": "off"}
    study.config["treebanks"]["files"].pop("b")
    scores = study.results / "systems/attention/tiny/pretrained/a/scores.parquet"
    if not kept_at_first:
        shutil.rmtree(scores.parent)
        assert "score" in rules(study.run(TABLES))
        assert not scores.exists()
        assert study.run(TABLES) == set()
    study.config["attention"]["decoders"] = ["projective"]
    assert rules(study.run(TABLES)) & MODEL_RULES == (set() if kept_at_first else {"score"})
    assert not scores.exists()
    assert "scores.parquet  [dropped]" in cli("audit", study.results / "tables").stdout
