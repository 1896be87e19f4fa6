"""What the Snakefile needs to know of the workflow that it is part of: ours alone, or a user's."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from snakemake.common.configfile import load_configfile

from treelens.plan.config_file import check_config_file
from treelens.runtime import as_program
from treelens.workflow.launch import workflow_folder

OWN_KEY = "treelens"


def is_run_directly(workflow: Any) -> bool:
    """Whether our Snakefile is the main one, and neither included nor used as a module."""
    return len(workflow.included_stack) == 1


def including_file_has(workflow: Any, directive: str) -> bool:
    """Whether a Snakefile that includes ours has, say, a `rule all` of its own, with which ours must not clash."""
    if is_run_directly(workflow) or not workflow.modifier.is_main_snakefile():
        return False
    return bool(re.search(rf"(?m)^\s*{directive}\s*:", Path(workflow.main_snakefile).read_text("utf-8")))


def uses(workflow: Any, deployment: Literal["CONDA", "APPTAINER"]) -> bool:
    """Whether `--sdm` names it."""
    return any(method.name == deployment for method in workflow.deployment_settings.deployment_method)


def checked(path: Path | str) -> str:
    """For `configfile:`, so that a syntax error is named by its line before Snakemake meets it."""
    with as_program():
        check_config_file(Path(path))
    return str(path)


def own_keys(config: Mapping[str, Any]) -> Mapping[str, Any]:
    """A workflow with keys of its own keeps ours under `treelens`."""
    return config[OWN_KEY] if isinstance(config.get(OWN_KEY), Mapping) else config


def study_config(config: Mapping[str, Any], workflow: Any) -> Mapping[str, Any]:
    if workflow.is_main_process:
        for path in workflow.configfiles:
            checked(path)
    return own_keys(config)


def read_config(path: Path) -> Mapping[str, Any]:
    """The study's keys in a config file, read as Snakemake would read them."""
    check_config_file(path)
    return own_keys(load_configfile(str(path)))


def rules_of_methods() -> list[str]:
    """Each built-in method with steps of its own has a file of rules. The paths are relative to the Snakefile."""
    return [f"rules/methods/{file.name}" for file in sorted(workflow_folder().glob("rules/methods/*.smk"))]
