"""Runs a scorer over the chosen sentences, and stores its matrices."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from treelens.jobs.pins import pinned_file, pinned_model
from treelens.jobs.settings import ScoreSettings
from treelens.jobs.task import Task
from treelens.registry.methods import METHODS
from treelens.registry.plugins import origin_of
from treelens.results.selection import select
from treelens.results.treebank import TreebankFile
from treelens.scoring.run import build_scorer, parameters_of, run_scorer
from treelens.scoring.scorer import ScorerSetup
from treelens.store.scores import Scored, ScoresHeader, write_scores


def _setup(task: Task[ScoreSettings]) -> ScorerSetup:
    settings, system = task.settings, task.settings.system

    def file(name: str) -> Path | None:
        return pinned_file(task.inputs[name]) if name in task.inputs else None

    return ScorerSetup(
        transformer=pinned_model(task) if "model" in task.inputs else None,
        file=file("file"),
        weights=file("weights"),
        stored=file("stored"),
        variant=system.variant,
        device=task.options.device,
        precision=system.precision or ScorerSetup.precision,
        context_words=system.context_words or 0,
        protocol=settings.protocol or ScorerSetup.protocol,
        seed=system.seed or 0,
        allow_overlap=settings.allow_overlap,
        parameters=parameters_of(METHODS[system.method], settings.parameters),
        input_format=settings.input_format or ScorerSetup.input_format,
    )


def _wanted(task: Task[ScoreSettings], treebank: TreebankFile) -> set[int]:
    if task.settings.shard is None:
        return select(treebank, task.settings.selection).positions
    return set(json.loads(task.inputs["shards"].read_text())["positions"][task.settings.shard - 1])


def _started(results: Iterator[Scored]) -> Iterator[Scored]:
    """The same results, once the first sentence is scored: only then need a scorer know its channels."""
    first = []
    for result in results:
        first.append(result)
        if not result.skipped:
            break
    return chain(first, results)


def run(task: Task[ScoreSettings]) -> None:
    settings, system = task.settings, task.settings.system
    method = METHODS[system.method]
    treebank = TreebankFile(task.inputs["treebank"])
    wanted = _wanted(task, treebank)
    scorer = build_scorer(method, _setup(task))
    task.recorder.facts |= scorer.facts
    if plugin := origin_of(method):
        task.recorder.facts["plugin"] = plugin
    label = f"{system.method} on {system.language}"
    is_whole = settings.shard is None  # a shard's cost was given when the shards were planned
    results = _started(run_scorer(scorer, treebank.sentences, wanted, label, settings.max_words, is_whole))
    labelled = "predicts_relations" in method.traits
    header = ScoresHeader(
        scorer.identify(system).with_input(scorer.fed), settings.selection, scorer.channels, scorer.causal, labelled
    )
    write_scores(task.outputs["scores"], results, header, task.recorder)
