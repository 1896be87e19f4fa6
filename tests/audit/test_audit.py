import json
import os
import re
import shutil

import pyarrow.parquet as pq
import pytest
import torch
from safetensors.torch import load_file
from small_models import SMALL_ON_HUB
from support import cli, cli_process, record, run_jobs, sample_text

from treelens.models.loading.checkpoint import locate
from treelens.store.files import sha256
from treelens.store.provenance import record_path, seal

TABLE = "out/tables/best_heads.parquet"
SYSTEM = "out/systems/attention/tiny/value/a"


def audit(study, *arguments):
    return cli("audit", *arguments, cwd=study.folder, check=False)


def test_the_lineage_reaches_treebanks_and_models_as_a_tree_and_as_json(study, model):
    done = audit(study, "out/report/index.html", "--tree")
    assert done.returncode == 0
    assert all(part in done.stdout for part in ("weights.safetensors", "a.conllu", "shards/1.parquet  [dropped]"))
    found = json.loads(audit(study, TABLE, "--json").stdout)
    leaves = {path for path, node in found["files"].items() if not node["inputs"]}
    assert found["verified"] and {str(study.folder / "b.conllu"), str(model("tiny") / "model.safetensors")} <= leaves


def test_by_default_it_prints_a_summary(study):
    lines = audit(study, "out").stdout.splitlines()
    assert len(lines) < 8 and "from treebank a" in lines and re.fullmatch(r"\d+ files: \d+ ok, 2 dropped", lines[-1])


def append(path):
    path.write_bytes(path.read_bytes() + b"\n")


def edit_record(path):
    record_path(path).write_text(record_path(path).read_text().replace('"float32"', '"bfloat16"'))


@pytest.mark.parametrize(
    ("name", "damage", "verdict"),
    [
        (TABLE, append, "best_heads.parquet is edited"),
        (f"{SYSTEM}/scores.parquet", append, "scores.parquet is edited"),
        (f"{SYSTEM}/scores.parquet", edit_record, "scores.parquet is edited: its record"),
        (f"{SYSTEM}/scores.parquet", lambda path: path.unlink(), "scores.parquet is missing"),
        (f"{SYSTEM}/trees.parquet", lambda path: record_path(path).unlink(), "trees.parquet is unrecorded"),
        (f"{SYSTEM}/trees.parquet", lambda path: record_path(path).write_text("{"), "trees.parquet is edited"),
        ("out/models/tiny/value/weights.safetensors", append, "weights.safetensors is edited"),
        (f"{SYSTEM}/trees.parquet", lambda path: record_path(path).write_text("[]"), "trees.parquet is edited"),
        ("b.conllu", lambda path: path.write_text(sample_text("fr", 0, 3)), "b.conllu, has changed"),
    ],
)
def test_any_damage_in_the_chain_fails_and_names_the_file(study, name, damage, verdict):
    damage(study.folder / name)
    done = audit(study, TABLE)
    assert done.returncode == 1 and verdict in done.stderr and done.stderr.count("error:") == 1


def reseal(path):
    record = json.loads(record_path(path).read_text()) | {"sha256": sha256(path)}
    record_path(path).write_text(json.dumps(record | {"seal": seal(record)}))


def test_a_file_made_again_leaves_its_dependents_stale(study):
    append(path := study.folder / SYSTEM / "scores.parquet")
    reseal(path)
    assert "value/a/trees.parquet is stale" in audit(study, TABLE).stderr


@pytest.mark.parametrize("name", [TABLE, "out/models/tiny/value/weights.safetensors"])
def test_a_file_copied_elsewhere_still_says_where_it_came_from(study, name):
    done = audit(study, shutil.copy(study.folder / name, study.folder))
    assert done.returncode == 1 and "cannot be verified" in done.stderr
    assert "treebank a" in done.stdout and "tiny" in done.stdout


def test_one_number_is_recounted_with_its_sentences(study):
    (row,) = study.table("uuas").query("language == 'b' and layer == 2 and head == 1").itertuples()
    for table in ("out/tables/uuas.parquet", "out/systems/attention/tiny/pretrained/b/uuas.parquet"):
        done = audit(study, table, "--language", "b", "--model", row.model, "--head", "2-1")
        assert done.returncode == 0 and done.stdout.rstrip().endswith(f": {row.correct}/{row.total}")
        assert "Le vieux bac traverse" in done.stdout
    assert "tell them apart with --where" in audit(study, TABLE, "--language", "a").stderr
    assert audit(study, TABLE, "--language", "a", "--where", "variant=value").returncode == 0


def test_a_wrong_number_fails_the_recount_though_its_checksums_hold(study):
    stored = pq.ParquetFile(path := study.folder / TABLE)
    table = stored.read()
    table = table.set_column(table.column_names.index("correct"), "correct", table["total"])
    pq.write_table(table.replace_schema_metadata(stored.metadata.metadata), path)
    reseal(path)
    assert audit(study, TABLE).returncode == 0
    assert "the recount differs" in audit(study, TABLE, "--language", "b").stderr


@pytest.mark.parametrize("name", ["tables/uuas.parquet", "report/index.html", "report/figures/*.pdf"])
@pytest.mark.parametrize("lost", ["file", "record", "both"])
def test_a_folder_s_audit_misses_nothing_that_was_deleted(study, name, lost):
    file = sorted(study.results.glob(name))[0]
    for path in {"file": [file], "record": [record_path(file)], "both": [file, record_path(file)]}[lost]:
        path.unlink()
    done = audit(study, "out")
    assert done.returncode == 1 and f"{file.name} is " in done.stderr and "run the command" in done.stderr


def statuses(folder, **options):
    files = json.loads((cli_process if options else cli)("audit", "out", "--json", cwd=folder, **options).stdout)[
        "files"
    ]
    return {path: node["status"] for path, node in files.items() if not node["record"]}


@pytest.fixture
def original(model, tmp_path, monkeypatch):
    """A study with a treebank and a model folder of its own."""
    shutil.copytree(model("tiny"), tmp_path / "original/mine")
    monkeypatch.chdir(tmp_path / "original")
    (tmp_path / "original/a.conllu").write_text(sample_text("en", 0, 3), "utf-8")
    run_jobs({"results": "out", "treebanks": {"files": {"a": "a.conllu"}}, "attention": {"models": "mine"}})
    return tmp_path / "original"


def test_a_copy_checks_its_own_model_folder_and_not_the_original_s(original):
    copy = shutil.copytree(original, original.with_name("copy"))
    append(original / "mine/model.safetensors")
    assert all(path.startswith(str(copy)) and status == "ok" for path, status in statuses(copy).items())
    shutil.copy(copy / "mine/model.safetensors", original / "mine")
    append(copy / "mine/model.safetensors")
    assert "copy/mine/model.safetensors, has changed" in cli("audit", copy / "out", check=False).stderr
    (copy / "mine/model.safetensors").unlink()
    assert "is gone from its folder" in cli("audit", copy / "out", check=False).stderr


@pytest.mark.parametrize("added", ["model.safetensors", "adapter_config.json", "added_tokens.json"])
def test_a_file_that_would_now_be_loaded_with_the_model_makes_its_results_stale(original, added):
    weights = original / "mine/model.safetensors"
    torch.save(load_file(weights), original / "mine/pytorch_model.bin")
    weights.unlink()
    run_jobs(
        {"results": "pinned", "treebanks": {"files": {"a": "a.conllu"}}, "attention": {"models": "mine"}},
        ["fetch_model"],
    )
    (original / "mine/notes.md").write_text("which nothing loads")
    cli("audit", original / "pinned")
    (original / "mine" / added).write_text("{}")
    said = cli("audit", original / "pinned", check=False).stderr
    assert "another model would be loaded now" in said and added in said


def test_a_source_that_is_not_on_this_machine_is_reported_and_is_no_broken_link(original):
    shutil.copytree(original / "out", original.with_name("coauthor") / "out")
    shutil.rmtree(original)
    folder = original.with_name("coauthor")
    os.chdir(folder)
    assert set(statuses(folder).values()) == {"elsewhere"}
    assert "not on this machine" in cli("audit", "out").stdout


@pytest.mark.slow
def test_sources_are_found_by_revision_and_checksum_in_another_user_s_caches(shared, tmp_path):
    """The study is made from a cache and a mirror that the audit then cannot see."""
    snapshot = locate(SMALL_ON_HUB).folder
    shutil.copytree(snapshot.parents[1], tmp_path / "hub" / snapshot.parents[1].name, symlinks=True)
    # The cache may hold several commits, and its main branch may have moved on from the one that was fetched.
    (tmp_path / "hub" / snapshot.parents[1].name / "refs").mkdir(exist_ok=True)
    (tmp_path / "hub" / snapshot.parents[1].name / "refs/main").write_text(snapshot.name)
    shutil.copytree(
        shared / "ud/r2.4/UD_English-PUD", tmp_path / "ud/r2.4/UD_English-PUD", copy_function=shutil.copyfile
    )
    config = {"results": "out", "treebanks": {"release": "2.4", "languages": "en", "sample": 2, "bundled": "de"}}
    (tmp_path / "config.yaml").write_text(
        json.dumps(config | {"attention": {"models": SMALL_ON_HUB, "languages": "en"}})
    )
    theirs = {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1", "TREELENS_UD_MIRROR": str(tmp_path / "ud")}
    targets = ["out/systems/attention/sentence-transformers--all-MiniLM-L6-v2/pretrained/en/scores.parquet"]
    cli_process("run", *targets, cwd=tmp_path, env=os.environ | theirs)
    assert str(tmp_path / "hub") in record(tmp_path / targets[0])["sources"][1]["folder"]
    (tmp_path / "hub").rename(tmp_path / "gone")
    (tmp_path / "ud").rename(tmp_path / "gone too")
    found = statuses(tmp_path, env=os.environ | {"TREELENS_UD_MIRROR": str(shared / "ud")})
    assert set(found.values()) == {"ok"} and str(snapshot / "config.json") in found
