"""What the docs tell a user to type."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from support import ROOT, SAMPLE, cli, command, stored

from treelens.cli import app

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- needs .* -->\n)? *```(sh|python)\n((?s:.*?)) *```")


def test_every_link_leads_to_a_file_and_a_heading():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            assert (target := page.parent / (path or page.name)).exists(), (page, path)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
                assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], page


def test_every_command_and_page_is_listed():
    listed = (ROOT / "docs/api.md").read_text("utf-8")
    assert [each for each in app.registered_commands if f"`treelens {each.callback.__name__} " not in listed] == []
    assert [page for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text("utf-8")] == []


def test_the_example_scorer_works_in_a_command_and_in_a_study(tmp_path):
    blocks = [code for _, kind, code in BLOCK.findall((ROOT / "docs/architecture.md").read_text("utf-8"))]
    (module,), (line,) = ([code for code in blocks if mark in code] for mark in ("class Scorer", "in METHODS"))
    shutil.copytree(ROOT / "src", tmp_path / "src")
    (tmp_path / module.split()[1]).write_text(module)
    registry = tmp_path / "src/treelens/scorers/__init__.py"
    registry.write_text(registry.read_text().replace("METHODS = {\n", f"METHODS = {{\n{line}", 1))
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": f"{tmp_path}/src:{ROOT}/tests"}}
    alone = cli("score", SAMPLE / "en.conllu", "--method", "contrast", "--out", "out", **options).stdout
    config = {"results": "results", "treebanks": {"bundled": "en"}, "baselines": {"methods": ["contrast"]}}
    command(sys.executable, "-c", f"import support; support.run_jobs({config})", **options)
    (row,) = (
        stored(tmp_path / "results", "uuas").query("method == 'contrast' and protocol == 'hoover2021'").itertuples()
    )
    assert f"({row.correct}/{row.total} in 30 sentences" in alone


@pytest.mark.slow
def test_the_quick_commands_run_as_written(shared, tmp_path):
    """In page order, in one folder. A block is left out only if a comment before it says what it needs."""
    shutil.copy(SAMPLE / "en.conllu", tmp_path / "my.conllu")
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": path, "TREELENS_UD_MIRROR": str(shared / "ud")}}
    cli("run", **options)  # what `make run` does, once it has installed
    ran = 0
    for page in PAGES:
        for needs, kind, code in BLOCK.findall(page.read_text("utf-8")):
            if not needs and not code.startswith(("make ", "# ")):
                command(*(["bash", "-ec"] if kind == "sh" else [sys.executable, "-c"]), code, **options)
                ran += 1
    assert ran > 12 and (tmp_path / "tree.svg").exists() and (tmp_path / "study/results/report/index.html").exists()
