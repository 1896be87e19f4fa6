"""Joins the rules to a study's plan: each job's inputs, settings and resources, in the forms that Snakemake takes."""

import json
import posixpath
import re
import shlex
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from snakemake.io import ancient, directory
from snakemake.ioflags import update

from treelens.errors import TreelensError
from treelens.plan import steps
from treelens.plan.config import Execution
from treelens.plan.job import Job, to_json
from treelens.plan.method import METHODS
from treelens.plan.plugins import LOADED_FILES, load_plugins
from treelens.plan.steps import Step
from treelens.plan.study import all_steps, method_steps
from treelens.runtime import as_program
from treelens.store.provenance import SUFFIX
from treelens.workflow import resources
from treelens.workflow.frozen import FrozenRun, RunLayout
from treelens.workflow.launch import workflow_folder
from treelens.workflow.rerun_control import RerunControl, holds_only_ours
from treelens.workflow.study import Study, results_folder

Wildcards = Any
_SHARING_FILE_NAMES = (steps.SCORE, steps.SCORE_LIGHT, steps.MERGE_SHARDS)


def _layout(study: Study) -> RunLayout:
    general = study.config.general
    plugins = list(map(str, LOADED_FILES))  # with those of any other study in this workflow, whose tables it has too
    execution = Execution.model_validate(general.model_dump(include=set(Execution.model_fields)) | {"plugins": plugins})
    jobs = study.plan.graph.jobs()
    folders = {
        step.name: sorted({job.path.split("/")[1] for job in jobs if job.step is step}) for step in _SHARING_FILE_NAMES
    }
    report_folders = [name for name, path in steps.REPORT_FOLDERS.items() if holds_only_ours(study.root / path)]
    return RunLayout(execution, folders, report_folders, [job.path for job in study.matrices_to_drop()])


class Wiring:
    """One study, as the Snakefile sees it.

    Snakemake reads the Snakefile again for each job on a cluster. There this follows the frozen run, not the config.
    """

    def __init__(self, config: Mapping[str, Any], workflow: Any) -> None:
        self._workflow = workflow
        self._control: RerunControl | None = None
        with as_program():
            given_results = config.get("results")
            self.results = results_folder(given_results if isinstance(given_results, str) else "results")
            frozen = FrozenRun(Path(self.results))
            if workflow.is_main_process or not frozen.exists():
                self._plan(config)
            else:
                self.layout = frozen.layout()
                load_plugins(self.layout.execution.plugins)
                self._find_job: Callable[[str], Job[Any]] = lambda path: frozen.job(path, self.steps)
            self.steps = all_steps()
        built_in = {step for method in METHODS if method.name not in METHODS.declared_in for step in method.all_steps}
        self.plug_in_steps = [step.name for step in method_steps() if step not in built_in]

    def _plan(self, config: Mapping[str, Any]) -> None:
        if self._workflow.remote_exec and any(
            job.rulename in all_steps() for job in self._workflow.dag_settings.target_jobs
        ):
            raise TreelensError(f"no run has begun in {self.results}; was `results` edited while this job was queued?")
        study = Study(config)
        self.layout = _layout(study)
        self._find_job = study.plan.job
        if self._workflow.is_main_process:
            self._control = RerunControl(study, self.layout, self._workflow)

    def in_results(self, path: str) -> str:
        return path if self.results == "." else f"{self.results}/{path}"

    def step(self, name: str) -> "StepWiring":
        return StepWiring(self, self.steps[name])

    def job(self, step: Step[Any], wildcards: Wildcards) -> Job[Any]:
        with as_program():
            return self._find_job(next(iter(step.outputs.values())).format_map(dict(wildcards.items())))

    def as_input(self, job: Job[Any], path: str) -> Any:
        is_misdated = self._control and self._control.date_misleads(job, path)
        return ancient(self.in_results(path)) if is_misdated else self.in_results(path)

    def control(self, job: Job[Any]) -> None:
        """Tell Snakemake whether the job must run. It is told as it asks for the job's inputs, to build its graph."""
        if self._control is None:
            return
        outputs = [self.in_results(path) for path in job.outputs.values()]
        files = [*outputs, *(path + SUFFIX for path in outputs)]
        if job.step is steps.REPORT:
            files += map(str, self.report_folders().values())
        with as_program():
            self._control.follow_verdict(job, files)

    def report_folders(self) -> dict[str, Any]:
        """`update` keeps Snakemake from emptying them before the job, which removes only files of our own."""
        return {
            name: update(directory(self.in_results(steps.REPORT_FOLDERS[name]))) for name in self.layout.report_folders
        }

    def command(self, rule: str) -> Callable[[Wildcards], str]:
        """The start of a rule's shell command."""
        in_conda = any(method.name == "CONDA" for method in self._workflow.deployment_settings.deployment_method)
        python = "python" if in_conda else sys.executable
        words = [python, str(workflow_folder() / "scripts" / "run_job.py"), rule, "--results", self.results]
        return lambda wildcards: shlex.join(words)  # a function's braces are not taken for wildcards

    def print_summary(self) -> None:
        """The headline results and the report's path, if this run leaves the report current."""
        from treelens.report.summary import summary

        page = self.in_results(steps.REPORT.outputs["page"])
        if any(page in job.output for job in self._workflow.dag.jobs) and Path(page).exists():
            with as_program():
                print(summary(Path(self.results)))


class StepWiring:
    """What one rule cannot spell out, since it depends on the config. Most are functions of the rule's wildcards."""

    def __init__(self, wiring: Wiring, step: Step[Any]) -> None:
        self._wiring = wiring
        self._step = step
        self._job = partial(wiring.job, step)
        self._root = Path(wiring.results)
        self._execution = wiring.layout.execution
        self._gets_a_gpu = step.gpu and self._execution.device != "cpu" and self._execution.cluster.gpus

    def reads(self, pattern: str) -> Callable[[Wildcards], Any]:
        """An input whose path follows from the output's. `{language}` is the last folder of the wildcard `{name}`."""

        def file(wildcards: Wildcards) -> Any:
            job = self._job(wildcards)
            self._wiring.control(job)
            path = pattern.format(name=wildcards.name, language=posixpath.basename(wildcards.name))
            return self._wiring.as_input(job, path)

        return file

    def inputs(self, wildcards: Wildcards) -> dict[str, Any]:
        """All the job's inputs by name, for `unpack`. Those named `ROLE/NAME` are one list, named `ROLE`."""
        job = self._job(wildcards)
        self._wiring.control(job)
        named: dict[str, Any] = {}
        for name, path in job.inputs.items():
            role, is_one_of_several, _ = name.partition("/")
            file = self._wiring.as_input(job, path)
            named[role] = [*named.get(role, []), file] if is_one_of_several else file
        return named

    def chosen(self, role: str) -> Callable[[Wildcards], Any]:
        """An input that the config chooses, such as the model. Not every job of a rule need have it."""
        return lambda wildcards: self.inputs(wildcards).get(role, [])

    @property
    def outputs(self) -> dict[str, str]:
        """As the step declares them, for a rule that cannot spell them out."""
        return {name: self._wiring.in_results(path) for name, path in self._step.outputs.items()}

    @property
    def records(self) -> list[str]:
        """Each output's provenance record, which stays when the file itself is dropped."""
        return [path + SUFFIX for path in self.outputs.values()]

    @property
    def log(self) -> str:
        wildcards = re.findall(r"\{\w+\}", next(iter(self._step.outputs.values())))
        return self._wiring.in_results("/".join(["logs", self._step.name, *wildcards]) + ".log")

    @property
    def own_systems(self) -> str:
        """The wildcard constraint that tells apart the rules which write `systems/{name}/scores.parquet`."""
        folders = "|".join(map(re.escape, self._wiring.layout.folders[self._step.name]))
        return f"(?:{folders})/.+" if folders else "(?!)"

    @property
    def environment(self) -> str:
        return str(workflow_folder() / "envs" / ("gpu.yaml" if self._gets_a_gpu else "cpu.yaml"))

    @property
    def threads(self) -> Callable[..., int]:
        # Naming `input` makes Snakemake ask again once those files exist.
        return lambda wildcards, input: resources.threads(self._job(wildcards), self._root, self._execution.threads)

    @property
    def resources(self) -> dict[str, Any]:
        cluster = self._execution.cluster
        wanted: dict[str, Any] = {
            "mem_mb": lambda wildcards, input, attempt: resources.memory_mb(self._job(wildcards), self._root, attempt),
            "runtime": lambda wildcards, input, attempt: resources.minutes(self._job(wildcards), self._root, attempt),
            "slurm_account": cluster.account,
            "slurm_partition": cluster.cpu_partition,
        }
        if self._gets_a_gpu:
            wanted |= {"slurm_partition": cluster.gpu_partition, "constraint": cluster.constraint}
            wanted |= {"gres": cluster.gres} if cluster.gres else {"gpu": 1, "gpu_model": cluster.gpu_model}
        return {name: value for name, value in wanted.items() if value is not None}

    @property
    def params(self) -> dict[str, Any]:
        """What the shell command is made of. `settings` is all that decides the job's result, as JSON."""
        return {
            "run_job": self._wiring.command(self._step.name),
            "settings": lambda wildcards: json.dumps(to_json(self._job(wildcards).settings), ensure_ascii=False),
        }


_wirings: dict[tuple[int, str], Wiring] = {}


def wiring_for(config: Mapping[str, Any], workflow: Any) -> Wiring:
    """One for each study, though Snakemake reads a module's Snakefile again for every `use rule`."""
    key = id(workflow), repr(config)
    if key not in _wirings:
        _wirings[key] = Wiring(config, workflow)
    return _wirings[key]
