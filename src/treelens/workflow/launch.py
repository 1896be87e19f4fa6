"""Finds the workflow that the package carries, starts Snakemake on it, and copies its templates for a user."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from treelens.errors import TreelensError
from treelens.workflow.fingerprint import PACKAGE

_SETS_CORES = ("-c", "--cores", "-j", "--jobs", "-e", "--executor", "--profile", "--workflow-profile")


def workflow_folder() -> Path:
    """A wheel has a copy inside the package; a checkout has the original at its top."""
    return next(folder for folder in (PACKAGE / "_workflow", PACKAGE.parents[1]) if (folder / "Snakefile").exists())


def run_snakemake(configfile: Path | None, arguments: Sequence[str]) -> NoReturn:
    """Replaces this process, so that signals reach Snakemake itself."""
    if configfile and not configfile.is_file():
        raise TreelensError(f"--configfile {configfile}: no such file")
    options = ["--configfile", str(configfile)] if configfile else []
    if not any(argument.startswith(_SETS_CORES) for argument in arguments):
        options += ["--cores", "all"]
    # --snakefile comes last of ours, or an option that takes a list would swallow the user's targets.
    options += ["--snakefile", str(workflow_folder() / "Snakefile")]
    os.execv(sys.executable, [sys.executable, "-m", "snakemake", *options, *arguments])


def start_study(folder: Path) -> list[Path]:
    """Write a commented config and the profiles into `folder`, unless that would replace a file."""
    source = workflow_folder()
    copies = {folder / "config.yaml": source / "configs" / "template.yaml"}
    copies |= {folder / file.relative_to(source): file for file in sorted(source.glob("profiles/*/config.yaml"))}
    if taken := [path for path in copies if path.exists()]:
        raise TreelensError(f"{taken[0]} exists already, so nothing was written")
    for path, original in copies.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(original, path)
    return list(copies)
