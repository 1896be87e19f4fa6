"""What the rules ask of a study: each step's files, settings and resources, in the forms that Snakemake takes."""

import json
import re
import shlex
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from snakemake.io import ancient, directory, temp
from snakemake.ioflags import update

from treelens.config.study import Execution
from treelens.errors import TreelensError
from treelens.jobs import steps
from treelens.jobs.job import Job, to_json
from treelens.planning.plan import all_steps, method_steps
from treelens.registry.plugins import LOADED_FILES, load_plugins
from treelens.runtime import as_program
from treelens.store.provenance import SUFFIX
from treelens.workflow import resources
from treelens.workflow.frozen import RUN_FOLDER, FrozenRun, RunLayout
from treelens.workflow.launch import workflow_folder
from treelens.workflow.ownership import holds_only_ours
from treelens.workflow.steering import Steering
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
    """Rules name their step, and get functions of their wildcards.

    Snakemake reads the Snakefile again for each job on a cluster. There this follows the frozen run, not the config.
    """

    def __init__(self, config: Mapping[str, Any], workflow: Any) -> None:
        self._workflow = workflow
        self._steering: Steering | None = None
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
        self.method_steps = [step.name for step in method_steps()]
        self._execution = self.layout.execution
        self._has_gpus = self._execution.device != "cpu" and self._execution.cluster.gpus

    def _plan(self, config: Mapping[str, Any]) -> None:
        if self._workflow.remote_exec and any(
            job.rulename in all_steps() for job in self._workflow.dag_settings.target_jobs
        ):
            raise TreelensError(f"no run has begun in {self.results}; was `results` edited while this job was queued?")
        study = Study(config)
        self.layout = _layout(study)
        self._find_job = study.plan.job
        if self._workflow.is_main_process:
            self._steering = Steering(study, self.layout, self._workflow)

    def path(self, relative: str) -> str:
        return relative if self.results == "." else f"{self.results}/{relative}"

    def _job(self, rule: str, wildcards: Wildcards) -> Job[Any]:
        pattern = next(iter(self.steps[rule].outputs.values()))
        with as_program():
            return self._find_job(pattern.format_map(dict(wildcards.items())))

    def _input_files(self, rule: str, wildcards: Wildcards) -> dict[str, Any]:
        job = self._job(rule, wildcards)
        if self._steering:
            patterns = [*self.outputs(rule).values(), *self.records(rule)]
            files = [file.format_map(dict(wildcards.items())) for file in patterns]
            if rule == "report":
                files += map(str, self.report_folders().values())
            with as_program():
                self._steering.steer(job, files)
        named: dict[str, Any] = {}
        for name, path in job.inputs.items():
            is_misdated = self._steering and self._steering.date_misleads(job, path)
            file = ancient(self.path(path)) if is_misdated else self.path(path)
            role, is_one_of_several, _ = name.partition("/")
            if is_one_of_several:
                named.setdefault(role, []).append(file)
            else:
                named[name] = file
        return named

    def inputs(self, rule: str) -> Callable[[Wildcards], dict[str, Any]]:
        """All the job's inputs by name, for `unpack`. Those named `ROLE/NAME` are one list, named `ROLE`."""
        return lambda wildcards: self._input_files(rule, wildcards)

    def input(self, rule: str, name: str) -> Callable[[Wildcards], Any]:
        """One of them. Not every job of a rule need have it."""
        return lambda wildcards: self._input_files(rule, wildcards).get(name, [])

    def output(self, rule: str, name: str) -> Any:
        step = self.steps[rule]
        path = self.path(step.outputs[name])
        is_dropped = step is steps.SCORE_SHARD or not (self._execution.keep_matrices or step.always_kept)
        return temp(path) if name == step.droppable and is_dropped else path

    def outputs(self, rule: str) -> dict[str, Any]:
        return {name: self.output(rule, name) for name in self.steps[rule].outputs}

    def records(self, rule: str) -> list[str]:
        """Each output's provenance record, which stays when the file itself is dropped."""
        return [self.path(path) + SUFFIX for path in self.steps[rule].outputs.values()]

    def report_folders(self) -> dict[str, Any]:
        """`update` keeps Snakemake from emptying them before the job, which removes only files of our own."""
        return {name: update(directory(self.path(steps.REPORT_FOLDERS[name]))) for name in self.layout.report_folders}

    def log(self, rule: str) -> str:
        pattern = next(iter(self.steps[rule].outputs.values()))
        return self.path("/".join(["logs", rule, *re.findall(r"\{\w+\}", pattern)]) + ".log")

    def names(self, rule: str) -> str:
        """The wildcard constraint that tells apart the rules which write a `scores.parquet`."""
        folders = "|".join(map(re.escape, self.layout.folders[rule]))
        return f"(?:{folders})/.+" if folders else "(?!)"

    def settings(self, rule: str) -> Callable[[Wildcards], str]:
        """What decides the job's result, as JSON."""
        return lambda wildcards: json.dumps(to_json(self._job(rule, wildcards).settings), ensure_ascii=False)

    def threads(self, rule: str) -> Callable[..., int]:
        root, configured = Path(self.results), self._execution.threads
        # Naming `input` makes Snakemake ask again once those files exist.
        return lambda wildcards, input: resources.threads(self._job(rule, wildcards), root, configured)

    def environment(self, rule: str) -> str:
        name = "gpu" if self.steps[rule].gpu and self._has_gpus else "cpu"
        return str(workflow_folder() / "envs" / f"{name}.yaml")

    def resources(self, rule: str) -> dict[str, Any]:
        def following_input(estimate: Callable[[Job[Any], Path, int], int]) -> Callable[..., int]:
            # Naming `input` makes Snakemake wait until those files exist.
            return lambda wildcards, input, attempt: estimate(self._job(rule, wildcards), Path(self.results), attempt)

        cluster = self._execution.cluster
        wanted: dict[str, Any] = {
            "mem_mb": following_input(resources.memory_mb),
            "runtime": following_input(resources.minutes),
            "slurm_account": cluster.account,
            "slurm_partition": cluster.cpu_partition,
        }
        if self.steps[rule].gpu and self._has_gpus:
            wanted |= {"slurm_partition": cluster.gpu_partition, "constraint": cluster.constraint}
            wanted |= {"gres": cluster.gres} if cluster.gres else {"gpu": 1, "gpu_model": cluster.gpu_model}
        return {name: value for name, value in wanted.items() if value is not None}

    def command(self, rule: str) -> Callable[[Wildcards], str]:
        """The start of a rule's shell command."""
        in_conda = any(method.name == "CONDA" for method in self._workflow.deployment_settings.deployment_method)
        python = "python" if in_conda else sys.executable
        words = [python, str(workflow_folder() / "scripts" / "run_job.py"), rule, "--results", self.results]
        return lambda wildcards: shlex.join(words)  # a function's braces are not taken for wildcards

    def targets(self) -> dict[str, Any]:
        """What a whole run makes."""
        aggregated = [self.path(path) for path in self.steps["aggregate"].outputs.values()]
        dropped = [self.dropped_mark()] if self.layout.to_drop else []
        return {"report": self.output("report", "page"), "tables": aggregated, "dropped": dropped}

    def dropped_mark(self) -> str:
        return self.path(f"{RUN_FOLDER}/dropped")

    def print_summary(self) -> None:
        """The headline results and the report's path, if this run leaves the report current."""
        from treelens.report.summary import summary

        page = self.output("report", "page")
        if any(page in job.output for job in self._workflow.dag.jobs) and Path(page).exists():
            with as_program():
                print(summary(Path(self.results)))


_wirings: dict[tuple[int, str], Wiring] = {}


def wiring_for(config: Mapping[str, Any], workflow: Any) -> Wiring:
    """One for each study, though Snakemake reads a module's Snakefile again for every `use rule`."""
    key = id(workflow), repr(config)
    if key not in _wirings:
        _wirings[key] = Wiring(config, workflow)
    return _wirings[key]
