"""What a stage is given."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from treelens.store.provenance import Recorder


@dataclass(frozen=True)
class Task:
    """A job as its stage sees it."""

    inputs: dict[str, Path]
    outputs: dict[str, Path]
    settings: dict[str, Any]
    recorder: Recorder
