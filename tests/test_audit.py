import json
import shutil

import pyarrow.parquet as pq
import pytest
from support import cli, sample_text

from treelens.store.files import sha256
from treelens.store.provenance import record_path, seal

TABLE = "out/tables/best_heads.parquet"
SYSTEM = "out/systems/attention/tiny/value/a"


def audit(study, *arguments):
    return cli("audit", *arguments, cwd=study.folder, check=False)


def test_the_lineage_reaches_treebanks_and_models_as_a_tree_and_as_json(study, model):
    done = audit(study, "out/report/index.html")
    assert done.returncode == 0
    assert all(part in done.stdout for part in ("weights.safetensors", "a.conllu", "shards/1.parquet  [dropped]"))
    found = json.loads(audit(study, TABLE, "--json").stdout)
    leaves = {path for path, node in found["files"].items() if not node["inputs"]}
    assert found["verified"] and {str(study.folder / "b.conllu"), str(model("tiny") / "model.safetensors")} <= leaves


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
