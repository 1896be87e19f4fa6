"""Imports point one way, shared code names no method, and the lists of dependencies agree."""

import ast
import re
import sys
import tomllib
from functools import cache
from graphlib import TopologicalSorter

import pytest
import yaml
from support import ROOT, command

from treelens import methods
from treelens.core.registry import resolve
from treelens.plan.method import METHODS
from treelens.plan.study import all_steps, config_sections

SOURCE = ROOT / "src"
FILES = {".".join(file.relative_to(SOURCE).with_suffix("").parts): file for file in SOURCE.rglob("*.py")}
FILES = {name.removesuffix(".__init__"): file for name, file in FILES.items()}
FOUNDATION = {"errors", "runtime", "threads", "core"}


@cache
def imports(module):
    """Every module of ours that it imports, anywhere in its text, with no exemption."""
    names = set()
    for node in ast.walk(ast.parse(FILES[module].read_bytes())):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names.update([node.module, *(f"{node.module}.{alias.name}" for alias in node.names)])
    return {name for name in names if name in FILES and name != "treelens"}


def modules(package):
    return [name for name in FILES if f"{name}.".startswith(f"treelens.{package}.")]


def packages_behind(*packages):
    seen, pending = set(), {name for package in packages for name in modules(package)}
    while pending:
        seen |= pending
        pending = {name for module in pending for name in imports(module)} - seen
    return {name.split(".")[1] for name in seen}


@pytest.mark.parametrize("package", ["core", "corpus", "decoding", "store"])
def test_the_foundations_import_no_sibling(package):
    assert packages_behind(package) <= FOUNDATION | {package}


def test_the_walker_sees_what_the_layers_do_import():
    assert {"corpus", "store"} <= packages_behind("results") and "treelens.store.provenance" in imports(
        "treelens.plan.job"
    )


def test_imports_between_packages_and_between_methods_have_no_cycle():
    def package(module):
        parts = module.split(".")
        return ".".join(parts[1:3]) if parts[1] == "methods" else parts[1]

    graph = {}
    for module in FILES.keys() - {"treelens"}:
        graph.setdefault(package(module), set()).update({package(name) for name in imports(module)} - {package(module)})
    order = list(TopologicalSorter(graph).static_order())
    assert order.index("results") < order.index("tables") < order.index("stages")


def test_the_api_imports_no_workflow_and_planning_no_stage():
    assert not packages_behind("api") & {"workflow", "planning", "stages"}
    assert not packages_behind("planning") & {"workflow", "stages"}


def test_nothing_outside_the_methods_imports_one():
    shared = {name.split(".")[1] for name in FILES if "." in name} - {"methods"}
    assert "methods" not in packages_behind(*shared)


def words_in(module):
    """Its identifiers and its text, but not its comments and docstrings."""
    tree = ast.parse(FILES[module].read_bytes())
    prose = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in prose:
            yield "text", node.value
        for field in ("id", "attr", "name", "arg"):
            if isinstance(getattr(node, field, None), str):
                yield "identifier", getattr(node, field)


def test_shared_packages_name_no_method():
    names = {method.name for method in METHODS} | {section.name for section in config_sections()}
    # Some names are also everyday words or stored columns. They count only where they are compared with a `method`.
    everyday = {"training", "random", "adjacent", "parser", "attention", "baselines", "imported"}
    distinctive = re.compile("|".join(sorted(names - everyday)), re.IGNORECASE)
    as_method = re.compile(rf"""method\W{{1,12}}(in\W+)?({"|".join(names)})["']""")
    found = []
    # `models` has the forward passes that methods share, which are named after what they compute.
    for module in FILES.keys() - {*modules("methods"), *modules("models")}:
        found += [(module, word) for _, word in words_in(module) if distinctive.search(word)]
        found += [
            (module, word) for kind, word in words_in(module) if kind == "text" and word in ("attention", "imported")
        ]
        found += [(module, match[0]) for match in as_method.finditer(FILES[module].read_text("utf-8"))]
    for module in modules("models"):
        found += [(module, word) for kind, word in words_in(module) if kind == "text" and word in names]
    for file in [ROOT / "Snakefile", *ROOT.glob("rules/*.smk")]:
        found += [(file.name, word) for word in distinctive.findall(file.read_text("utf-8"))]
    assert found == []


def test_every_method_s_folder_is_listed_and_what_it_names_exists():
    assert sorted(methods.BUILT_IN) == sorted(
        path.parent.name for path in SOURCE.glob("treelens/methods/*/__init__.py")
    )
    references = [method.scorer for method in METHODS] + [step.run for step in all_steps().values()]
    assert all(callable(resolve(reference)) for reference in references if reference)


def imported_by(code):
    return set(command(sys.executable, "-c", f"import sys\n{code}\nprint(*sys.modules)").stdout.split())


def test_evaluation_tables_and_reports_import_no_torch():
    names = [name for package in ("evaluation", "results", "tables", "report", "audit") for name in modules(package)]
    names += [name for name in modules("methods") if re.search(r"\.(tables|report)", name)] + modules("workflow")
    assert "torch" not in imported_by(f"import {', '.join(names)}")


def test_planning_imports_no_numerical_library_and_no_stage():
    config = yaml.safe_load((ROOT / "configs/hoover2021.yaml").read_text("utf-8"))
    loaded = imported_by(f"from treelens.workflow.study import Study\nStudy({config}).verdicts.to_run()")
    assert "treelens.methods.lstm" in loaded
    assert not {"torch", "numpy", "pandas", "pyarrow", "treelens.stages"} & loaded


def test_the_released_rule_names_remain():
    released = """aggregate all decode evaluate fetch_file fetch_model fetch_treebank head_scores head_trees
    merge_shards parse plan_shards report score score_baseline score_light score_lstm score_shard train train_ensemble
    train_lstm train_probe train_word2vec"""
    listed = command(sys.executable, "-m", "snakemake", "--list-rules", cwd=ROOT).stdout.split()
    assert set(released.split()) | set(all_steps()) <= set(listed)


@pytest.mark.parametrize("name", ["cpu", "gpu"])
def test_an_environment_has_every_dependency_at_its_tested_version(name):
    pins = yaml.safe_load((ROOT / f"envs/{name}.yaml").read_text())["dependencies"][-1]["pip"]
    assert set(pins) <= set((ROOT / "constraints.txt").read_text().split())
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    wanted, pinned = ({re.match(r"[\w-]+", line)[0].lower() for line in lines} for lines in (wanted, pins))
    assert wanted - pinned == ({"torch"} if name == "cpu" else set())
