"""Imports point one way, and the lists of dependencies agree."""

import re
import sys
import tomllib
from graphlib import TopologicalSorter

import pytest
import yaml
from support import ROOT, command

from treelens.workflow.fingerprint import modules_behind


def modules(package):
    files = (ROOT / "src/treelens" / package).glob("[!_]*.py")
    return [f"treelens.{package}.{file.stem}" for file in files]


@pytest.mark.parametrize("package", ["corpus", "decoding", "store"])
def test_the_foundations_import_no_sibling(package):
    assert {module.split(".")[1] for module in modules_behind(*modules(package))} == {package}


def test_imports_between_packages_have_no_cycle():
    graph = {}
    for file in (ROOT / "src/treelens").rglob("*.py"):
        own = file.relative_to(ROOT / "src/treelens").parts[0].removesuffix(".py")
        graph.setdefault(own, set()).update(set(re.findall(r"from treelens\.(\w+)", file.read_text("utf-8"))) - {own})
    order = list(TopologicalSorter(graph).static_order())
    assert order.index("results") < order.index("tables") < order.index("stages") < order.index("workflow")


def test_evaluation_tables_and_reports_import_no_torch():
    names = [
        name
        for package in ("evaluation", "results", "tables", "report", "audit", "workflow")
        for name in modules(package)
    ]
    assert (
        command(sys.executable, "-c", f"import sys, {', '.join(names)}; print('torch' in sys.modules)").stdout
        == "False\n"
    )


@pytest.mark.parametrize("name", ["cpu", "gpu"])
def test_an_environment_has_every_dependency_at_its_tested_version(name):
    pins = yaml.safe_load((ROOT / f"envs/{name}.yaml").read_text())["dependencies"][-1]["pip"]
    assert set(pins) <= set((ROOT / "constraints.txt").read_text().split())
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    wanted, pinned = ({re.match(r"[\w-]+", line)[0].lower() for line in lines} for lines in (wanted, pins))
    assert wanted - pinned == ({"torch"} if name == "cpu" else set())
