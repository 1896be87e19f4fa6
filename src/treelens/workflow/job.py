"""A job: a stage, its settings and its files. Snakemake hands one to a process as a small JSON file."""

import json
from dataclasses import asdict, dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from treelens.stages.task import Task
from treelens.store.files import remove_partial
from treelens.store.provenance import Recorder


@dataclass
class Job:
    """`stage` names a module of `treelens.stages`, and paths are relative to the results folder.

    `settings` decide the result, and enter the `key`. `circumstances`, such as where a file lies, do not.
    """

    rule: str
    stage: str
    outputs: dict[str, str]
    inputs: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    circumstances: dict[str, Any] = field(default_factory=dict)
    temporary: bool = False
    key: str = ""

    @property
    def path(self) -> str:
        """The first output, which names the job."""
        return next(iter(self.outputs.values()))

    def as_json(self) -> str:
        return json.dumps(asdict(self), indent=1)

    def execute(self, root: Path) -> None:
        inputs = {name: root / path for name, path in self.inputs.items()}
        outputs = {name: root / path for name, path in self.outputs.items()}
        for path in outputs.values():
            remove_partial(path)
        recorder = Recorder(self.rule, self.settings, inputs.values(), self.key)
        recorder.temporary = self.temporary
        task = Task(inputs, outputs, self.settings | self.circumstances, recorder)
        import_module(f"treelens.stages.{self.stage}").run(task)
