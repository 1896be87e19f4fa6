"""What a rule's command does: it runs one job of the frozen run."""

import argparse
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from treelens.errors import TreelensError
from treelens.plan.job import Job, to_json
from treelens.plan.plugins import load_plugins
from treelens.plan.study import all_steps
from treelens.runtime import as_program
from treelens.store.provenance import mark_temporary
from treelens.workflow.frozen import FrozenRun, check_same_code

DROP_MATRICES = "drop_matrices"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="run_job.py", description=__doc__)
    parser.add_argument("rule")
    parser.add_argument("--results", type=Path, required=True)
    parser.add_argument("--output", nargs="+", required=True, help="The job's outputs. The first names it.")
    parser.add_argument("--input", nargs="*")
    parser.add_argument("--settings", type=json.loads)
    parser.add_argument("--log", type=Path)
    return parser


def _check_as_planned(job: Job[Any], given: argparse.Namespace) -> None:
    """A rule can be overridden in Snakemake, and the job's record must not then claim what the config says."""
    planned_inputs = set(job.inputs.values())
    inputs = planned_inputs if given.input is None else {os.path.relpath(path, given.results) for path in given.input}
    if given.rule != job.step.name or inputs != planned_inputs or given.settings not in (None, to_json(job.settings)):
        raise TreelensError(f"rule {given.rule} was given other inputs or params than planned; set them in the config")


def _drop_matrices(root: Path, paths: list[str]) -> None:
    for path in paths:
        mark_temporary(root / path)
        (root / path).unlink(missing_ok=True)


def main(arguments: Sequence[str]) -> None:
    given = _parser().parse_args(arguments)
    with as_program(given.log):
        frozen = FrozenRun(given.results)
        layout = frozen.layout()
        if given.rule == DROP_MATRICES:
            _drop_matrices(given.results, layout.to_drop)
            return
        path = os.path.relpath(given.output[0], given.results)
        context = frozen.context(path)
        if context.needs_plugins:
            load_plugins(layout.execution.plugins)
        job = frozen.job(path, all_steps())
        check_same_code(job)
        _check_as_planned(job, given)
        for used in context.temporary_inputs:  # `keep_matrices` may have been switched off since it was made
            mark_temporary(given.results / used)
        job.execute(given.results)
