"""Finds the workflow that the package carries, gives Snakemake its options, and copies its templates for a user."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from treelens.errors import TreelensError, log
from treelens.plan.config_file import check_config_file
from treelens.runtime import PACKAGE
from treelens.store.provenance import intact_record

_CONFIGFILE_DIRECTIVE = re.compile(r"""(?m)^\s*configfile:\s*(?:checked\()?["'](.+?)["']""")
_SETS_CORES = ("-c", "--cores", "-j", "--jobs", "-e", "--executor", "--profile", "--workflow-profile")


def workflow_folder() -> Path:
    """A wheel has a copy inside the package; a checkout has the original at its top."""
    return next(folder for folder in (PACKAGE / "_workflow", PACKAGE.parents[1]) if (folder / "Snakefile").exists())


def snakefile() -> str:
    """The path of the workflow's Snakefile, for `include:` or `module` in one of your own.

    Example:
        >>> include: treelens.snakefile()  # in a Snakefile
    """
    return str(workflow_folder() / "Snakefile")


def _mentions(file: Path, text: bytes) -> bool:
    return file.is_file() and text in file.read_bytes()


def _has_own_snakefile() -> bool:
    return _mentions(Path("Snakefile"), b"treelens.snakefile()")


def _folder_config() -> Path | None:
    """The config of the study in the current folder, as `treelens init` names it."""
    return Path("config.yaml") if _mentions(Path("config.yaml"), b"treebanks") else None


def _check_demonstration_replaces_nothing() -> None:
    records = (intact_record(path) for path in Path("results").glob("treebanks/*/treebank.parquet"))
    if any(record and not record.recipe.settings["bundled"] for record in records):
        raise TreelensError("results/ holds a study, which the demonstration would replace; give its --configfile")


def default_config() -> Path:
    """The config that a run without --configfile would use."""
    if _has_own_snakefile():
        named = _CONFIGFILE_DIRECTIVE.findall(Path("Snakefile").read_text("utf-8"))
        if len(named) != 1:
            raise TreelensError("this folder's Snakefile does not name one config file; give it as --configfile")
        return Path(named[0])
    if config := _folder_config():
        return config
    _check_demonstration_replaces_nothing()
    log.info("this folder has no config.yaml, so this is about the demonstration")
    return workflow_folder() / "config.yaml"


def snakemake_arguments(configfile: Path | None, arguments: Sequence[str]) -> list[str]:
    """Those that make Snakemake run the study that is meant."""
    has_own_snakefile = _has_own_snakefile()
    names_a_config = configfile or any(argument.startswith("--configfiles") for argument in arguments)
    if not names_a_config and not has_own_snakefile:
        if configfile := _folder_config():
            log.info("using this folder's %s", configfile)
        elif not any(argument.startswith("results=") for argument in arguments):
            _check_demonstration_replaces_nothing()
    options = []
    if configfile:
        if not configfile.is_file():
            raise TreelensError(f"--configfile {configfile}: no such file")
        check_config_file(configfile)
        options += ["--configfile", str(configfile)]
    if not any(argument.startswith(_SETS_CORES) for argument in arguments):
        options += ["--cores", "all"]
    # --snakefile comes last of ours, or an option that takes a list would swallow the user's targets.
    options += ["--snakefile", "Snakefile" if has_own_snakefile else snakefile()]
    return [*options, *arguments]


def start_study(folder: Path) -> list[Path]:
    """Write a commented config, a Snakefile and the profiles into `folder`, unless that would replace a file."""
    source = workflow_folder()
    copies = {
        folder / "config.yaml": source / "configs" / "template.yaml",
        folder / "Snakefile": source / "rules" / "template.smk",
    }
    copies |= {folder / file.relative_to(source): file for file in sorted(source.glob("profiles/*/config.yaml"))}
    if taken := [path for path in copies if path.exists()]:
        raise TreelensError(f"{taken[0]} exists already, so nothing was written")
    for path, original in copies.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(original, path)
    return list(copies)
