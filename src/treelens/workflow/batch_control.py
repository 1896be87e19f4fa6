"""Decides which of a run's jobs go into batches, and tells Snakemake that their own rules have no work left."""

import logging
from collections.abc import Callable, Container
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.logging import logger

from treelens.plan.job import Job
from treelens.workflow import estimates
from treelens.workflow.batches import Batching
from treelens.workflow.frozen import FrozenRun, JobBatch
from treelens.workflow.study import Study

_FIRST = 10
"""The priority of a job whose batch is done, so that what reads its output can start."""


class BatchControl:
    """For Snakemake's main process, in a real run. `to_run` gives the paths of the jobs that must run."""

    def __init__(self, study: Study, workflow: Any, to_run: Callable[[], Container[str]]) -> None:
        self._study = study
        self._workflow = workflow
        self._to_run = to_run
        self._frozen = FrozenRun(study.root)
        self._considered: set[str] = set()
        self._is_module = not workflow.modifier.is_main_snakefile()  # whose user may rename rules, or leave them out

    @cached_property
    def _batching(self) -> Batching:
        logger.addFilter(self._is_news)
        study, workflow = self._study, self._workflow
        sizing = (
            estimates.on_one_machine(study, workflow.cores) if workflow.local_exec else estimates.on_a_cluster(study)
        )
        return Batching(study.plan.graph, sizing)

    def _is_news(self, record: logging.LogRecord) -> bool:
        """Snakemake would warn of each output that a batch has written."""
        warning = "Warning: the following output files of rule {} were not present"
        batched = [step for step, is_batched in self._batching.is_batched.items() if is_batched]
        return not str(record.msg).startswith(tuple(map(warning.format, batched)))

    @property
    def _is_off(self) -> bool:
        """Under these options a batch would do work that was not asked for, or could not be waited for."""
        workflow, dag = self._workflow, self._workflow.dag_settings
        submits_at_once = workflow.remote_execution_settings.immediate_submit
        return bool(
            self._is_module or workflow.touch or dag.omit_from or dag.allowed_rules or dag.batch or submits_at_once
        )

    def _is_as_shipped(self, name: str) -> bool:
        """A rule whose resources, threads or group the user has set runs its jobs one by one, as they have set it."""
        workflow = self._workflow
        rule, given = workflow.get_rule(name), workflow.resource_settings
        is_inherited = any(other.run_func is rule.run_func for other in workflow.rules if other is not rule)
        is_set = name in given.overwrite_resources or name in given.overwrite_threads
        is_grouped = rule.group is not None and not workflow.local_exec
        return "batch" in dict(rule.input.items()) and not (is_inherited or is_set or is_grouped)

    def _with_its_inputs(self, last: Job[Any]) -> set[str]:
        """The paths of those that must run, among this job and all that it waits for, unless considered before."""
        found: set[str] = set()
        waiting, to_run = [last], self._to_run()
        while waiting:
            job = waiting.pop()
            if job.path not in self._considered:
                self._considered.add(job.path)
                found.add(job.path)
                waiting += [self._study.plan.graph[path] for path in job.inputs.values()]
        return {path for path in found if path in to_run}

    def _before_the_last_wanted(self, paths: set[str]) -> set[str]:
        """Of these jobs, those that `--until` leaves."""
        dag, jobs = self._workflow.dag, self._study.plan.graph.jobs()
        files = set(map(Path, dag.untilfiles))
        if not dag.untilrules and not files:
            return paths
        left: set[str] = set()
        for job in reversed([job for job in jobs if job.path in paths]):
            is_last = job.step.name in dag.untilrules or any(
                self._study.root / out in files for out in job.outputs.values()
            )
            if is_last or job.path in left:
                left |= {job.path, *(self._study.plan.graph[path].path for path in job.inputs.values())}
        return left & paths

    def batch_of(self, job: Job[Any]) -> JobBatch | None:
        """Snakemake asks from its targets downwards, so the first job of a whole study brings all the others."""
        if self._is_off:
            return None
        if job.path not in self._considered:
            paths = self._before_the_last_wanted(self._with_its_inputs(job))
            jobs = [each for each in self._study.plan.graph.jobs() if each.path in paths]
            rules = set(filter(self._is_as_shipped, {each.step.name for each in jobs}))
            for batch in self._batching.add([each for each in jobs if each.step.name in rules]):
                self._frozen.add_batch(batch)
                rule = self._workflow.get_rule(batch.step)
                # As for `rule all`, Snakemake then deletes no output beforehand, and submits nothing.
                rule.norun, rule.priority = True, _FIRST
        return self._batching.batch_of.get(job.path)
