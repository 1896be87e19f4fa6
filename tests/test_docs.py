"""What the docs tell a user to type."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from support import ROOT, SAMPLE, cli, command

from treelens.cli.app import app

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- needs .* -->\n)? *```(sh|python|yaml)\n((?s:.*?)) *```")


def test_every_link_leads_to_a_file_and_a_heading():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            assert (target := page.parent / (path or page.name)).exists(), (page, path)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
                assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], page


def test_every_command_and_page_is_listed():
    listed = (ROOT / "docs/api.md").read_text("utf-8")
    names = [each.name or each.callback.__name__.replace("_", "-") for each in app.registered_commands]
    assert [name for name in names if not re.search(f"`treelens {name}[ `]", listed)] == []
    assert [page for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text("utf-8")] == []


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
            if file := re.match(r"# (\S+)\n", code):  # a block that begins with a file's name is that file
                (tmp_path / file[1]).parent.mkdir(exist_ok=True)
                (tmp_path / file[1]).write_text(code)
            elif kind != "yaml" and not needs and not code.startswith("make "):
                command(*(["bash", "-ec"] if kind == "sh" else [sys.executable, "-c"]), code, **options)
                ran += 1
    assert ran > 12 and (tmp_path / "tree.svg").exists() and (tmp_path / "study/results/report/index.html").exists()
    assert (tmp_path / "paper/curve.pdf").exists()
    assert "The series run1 was scored at the steps 0 and 1,000" in (tmp_path / "paper/methods.tex").read_text("utf-8")
