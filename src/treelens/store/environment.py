"""Which code ran, and where. Only named facts are taken, never the environment's variables, which may hold secrets."""

import json
import os
import platform
import subprocess
import sys
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from treelens import __version__

_LIBRARIES = "numpy scipy pandas pyarrow numba torch transformers tokenizers safetensors gensim matplotlib".split()


def _git(checkout: Path, *arguments: str) -> str:
    command = ["git", "--no-optional-locks", "-C", str(checkout), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


@cache
def code() -> dict[str, Any]:
    """The package's version, with its commit if it runs from a checkout or was installed from git."""
    checkout = Path(__file__).parents[3]
    commit, dirty = None, None
    try:
        if (checkout / ".git").exists() and (checkout / "Snakefile").exists():
            commit, dirty = _git(checkout, "rev-parse", "HEAD"), bool(_git(checkout, "status", "--porcelain"))
        elif origin := json.loads(metadata.distribution("treelens").read_text("direct_url.json") or "{}"):
            commit, dirty = origin["vcs_info"]["commit_id"], False
    except (OSError, KeyError, subprocess.CalledProcessError, metadata.PackageNotFoundError):
        pass  # recorded as unknown
    return {"version": __version__, "commit": commit, "dirty": dirty}


@cache
def library_version(name: str) -> str:
    """From its installation. The module itself may not be imported, or be half imported by another thread."""
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:  # a source folder on the path
        return "unknown"


def libraries() -> dict[str, str]:
    """The versions of the libraries that this process has used."""
    used = {name: library_version(name) for name in _LIBRARIES if name in sys.modules}
    return {"python": platform.python_version(), **used}


def place() -> dict[str, str | None]:
    return {"host": platform.node(), "platform": platform.platform(), "slurm_job_id": os.environ.get("SLURM_JOB_ID")}
