"""The workflow as part of a user's own."""

import re
import sys

import pytest
from support import Study, cli, cli_process, command, edit

OWN_RULE = """
rule count:
    input: "out/tables/uuas.parquet"
    output: "rows.txt"
    run: print(len(treelens.load_table(input[0])), file=open(output[0], "w"))
"""
SNAKEFILES = {
    "include": f"""
import treelens
configfile: "study.yaml"
rule all:
    input: "rows.txt"
include: treelens.snakefile()
onsuccess: print("theirs")
{OWN_RULE}""",
    "module": f"""
import treelens
configfile: "study.yaml"
module lens:
    snakefile: treelens.snakefile()
    config: config["treelens"]
use rule * from lens as lens_*
rule all:
    input: "rows.txt", rules.lens_all.input
    default_target: True
onsuccess: print("theirs")
{OWN_RULE}""",
}


def snakemake(folder, *arguments, **options):
    done = command(sys.executable, "-m", "snakemake", "--cores", "2", *arguments, cwd=folder, **options)
    return done.stdout + done.stderr


@pytest.mark.parametrize("how", SNAKEFILES)
@pytest.mark.slow
def test_a_user_s_rule_runs_downstream_and_again_when_the_numbers_change(tmp_path, how):
    study = Study.small(tmp_path)
    (tmp_path / "Snakefile").write_text(SNAKEFILES[how])
    ours, study.config = study.config, {"their_key": 1, "treelens": study.config}
    study.arguments()
    assert "theirs" in snakemake(tmp_path) and (tmp_path / "rows.txt").read_text() == "2\n"
    assert "Nothing to be done" in snakemake(tmp_path)
    ours["baselines"] = {"methods": "random"}
    study.arguments()
    snakemake(tmp_path, "rows.txt")
    assert (tmp_path / "rows.txt").read_text() == "6\n"


@pytest.mark.slow
def test_plain_snakemake_runs_a_new_study_s_folder_with_the_example_rule(tmp_path):
    cli("init", tmp_path)
    (tmp_path / "config.yaml").write_text("treebanks: {bundled: [en]}\n")
    text = (tmp_path / "Snakefile").read_text()
    start, _, example = text.partition("# rule best_heads")
    example = re.sub(r"(?m)^# ", "", f"# rule best_heads{example}")
    (tmp_path / "Snakefile").write_text(start.replace("all.input,", 'all.input, "best_heads.csv"') + example)
    assert "Report: " in snakemake(tmp_path) and (tmp_path / "best_heads.csv").read_text().startswith("language,")
    (tmp_path / "other.yaml").write_text("treebanks: {files: {a: nowhere}}\n")
    assert "nowhere is not a file" in cli_process("run", "--configfile", "other.yaml", cwd=tmp_path, check=False).stderr
    edit(tmp_path / "config.yaml", "[en]}", "[en}")
    assert "config.yaml:1: expected ','" in snakemake(tmp_path, check=False)


@pytest.mark.slow
def test_rules_show_their_data_and_refuse_an_override_that_the_record_would_hide(tmp_path):
    study = Study.small(tmp_path)
    (tmp_path / "Snakefile").write_text(
        'import treelens\nconfigfile: "study.yaml"\ninclude: treelens.snakefile()\n'
        "print(list(rules.decode.input.keys()), list(rules.decode.output.keys()), list(rules.decode.params.keys()))\n"
    )
    shown = snakemake(tmp_path, "all", "-np")
    assert (
        "['treebank', 'scores', 'batch'] ['trees', 'sentences', 'excerpt', 'records'] ['run_job', 'settings']" in shown
    )
    assert re.search(r'decode .*--input out/treebanks/a/treebank.parquet .*scores.parquet .*"decoder": "mst"', shown)
    (tmp_path / "Snakefile").write_text(
        'import treelens\nconfigfile: "study.yaml"\nmodule lens:\n'
        "    snakefile: treelens.snakefile()\n    config: config\n"
        "use rule * from lens\nuse rule fetch_treebank from lens with:\n    params:\n"
        "        run_job=rules.fetch_treebank.params.run_job, settings='{}'\n"
    )
    assert "set them in the config" in snakemake(tmp_path, "all", check=False) and not list(
        study.results.rglob("*.parquet")
    )


@pytest.mark.slow
def test_two_studies_are_modules_of_one_workflow_though_only_one_has_plug_ins(tmp_path):
    config = Study.small(tmp_path).config
    (tmp_path / "mine.py").write_text(
        "from treelens.plugins import Table, columns, register\nregister(Table('nothing', columns('text', 'x')))\n"
    )
    lines = ["import treelens"]
    for name, keys in [("first", {}), ("second", {"plugins": "mine.py"}), ("third", {})]:
        lines += [
            f"module {name}:",
            "    snakefile: treelens.snakefile()",
            f"    config: {config | keys | {'results': name}}",
        ]
        lines += [f"use rule * from {name} as {name}_*"]
    (tmp_path / "Snakefile").write_text("\n".join(lines) + "\n")
    targets = [f"{name}/tables/uuas.parquet" for name in ("first", "second", "third")]
    snakemake(tmp_path, *targets)
    assert "Nothing to be done" in snakemake(tmp_path, *targets)
