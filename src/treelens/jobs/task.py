"""A job as the function that does its work sees it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Generic

from treelens.jobs.step import SettingsT
from treelens.store.provenance import Recorder


@dataclass(frozen=True)
class RunOptions:
    """How and where a job runs. None of it decides the result, so changing it reruns nothing.

    Attributes:
        checkpoint_seconds: How often training saves what resuming needs.
        source_files, mirror: Where a treebank is read from.
        final_folder: Where the outputs will lie, if they are written elsewhere first.
    """

    device: str = "auto"
    trust_remote_code: bool = False
    checkpoint_seconds: int = 300
    source_files: tuple[str, ...] = ()
    mirror: str | None = None
    final_folder: str | None = None
    allow_unused_weights: bool = False


@dataclass(frozen=True)
class Task(Generic[SettingsT]):
    """`inputs` and `outputs` are by name. Every output is written through `recorder`, which stores its provenance."""

    inputs: dict[str, Path]
    outputs: dict[str, Path]
    settings: SettingsT
    options: RunOptions
    recorder: Recorder

    def inputs_in(self, role: str) -> dict[str, Path]:
        """The inputs named `ROLE/NAME`, by NAME."""
        prefix = f"{role}/"
        return {name.removeprefix(prefix): path for name, path in self.inputs.items() if name.startswith(prefix)}
