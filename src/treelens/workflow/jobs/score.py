"""Runs a scorer over the chosen sentences and stores its matrices, at once or in shards of even cost."""

import heapq
import json
from collections.abc import Iterator
from itertools import chain

from treelens.core.registry import resolve
from treelens.errors import log
from treelens.models.devices.session import load_once
from treelens.plan.job import Task
from treelens.plan.method import METHODS, Method
from treelens.plan.pins import pinned_file, pinned_model
from treelens.plan.plugins import origin_of
from treelens.plan.settings import NoSettings, ScoreSettings, ShardSettings
from treelens.scoring.cost import balance, describe
from treelens.scoring.run import build_scorer, run_scorer, setup_for
from treelens.scoring.scorer import ScorerSetup
from treelens.store.scores import Scored, ScoresFile, ScoresHeader, write_scores
from treelens.store.treebank import TreebankFile, select
from treelens.upgrade import HELD_OUT_BY_CONTENT


def _setup(task: Task[ScoreSettings], method: Method) -> ScorerSetup:
    files = {name: pinned_file(task.inputs[name]) for name in ("file", "weights", "stored") if name in task.inputs}
    transformer = pinned_model(task) if "model" in task.inputs else None
    return setup_for(method, task.settings, task.options.device, transformer=transformer, **files)


def _wanted(task: Task[ScoreSettings], treebank: TreebankFile) -> frozenset[int]:
    if task.settings.shard is None:
        return select(treebank, task.settings.selection).positions
    return frozenset(json.loads(task.inputs["shards"].read_text())["positions"][task.settings.shard - 1])


def _started(results: Iterator[Scored]) -> Iterator[Scored]:
    """The same results, once the first sentence is scored: only then need a scorer know its channels."""
    first = []
    for result in results:
        first.append(result)
        if not result.skipped:
            break
    return chain(first, results)


def score(task: Task[ScoreSettings]) -> None:
    settings, system = task.settings, task.settings.system
    method = METHODS[system.method]
    treebank = TreebankFile(task.inputs["treebank"])
    wanted = _wanted(task, treebank)
    setup = _setup(task, method)
    scorer = load_once((method.name, setup), lambda: build_scorer(method, setup))
    task.recorder.facts |= scorer.facts
    if scorer.learnt_from:
        task.recorder.facts[HELD_OUT_BY_CONTENT] = not scorer.setup.allow_overlap
    if plugin := origin_of(method):
        task.recorder.facts["plugin"] = plugin
    label = f"{system.method} on {system.language}"
    is_whole = settings.shard is None  # a shard's cost was given when the shards were planned
    results = _started(
        run_scorer(scorer, treebank.sentences, wanted, label, settings.max_words, is_whole, task.options.in_study)
    )
    labelled = "predicts_relations" in method.traits
    header = ScoresHeader(
        scorer.identify(system).with_input(scorer.fed), settings.selection, scorer.channels, scorer.causal, labelled
    )
    write_scores(task.outputs["scores"], results, header, task.recorder)


SHARDS_FORMAT_VERSION = 1


def plan_shards(task: Task[ShardSettings]) -> None:
    settings, system = task.settings, task.settings.system
    method = METHODS[system.method]
    treebank = TreebankFile(task.inputs["treebank"])
    wanted = select(treebank, settings.selection).positions
    too_long = {
        sentence.position
        for sentence in treebank.sentences(wanted)
        if settings.max_words and len(sentence.words) > settings.max_words
    }
    sentence_costs = resolve(method.sentence_costs)
    scoring = ScoreSettings(system, settings.selection, input_format=settings.input_format)
    setup = setup_for(method, scoring, task.options.device, transformer=pinned_model(task))
    costs = sentence_costs(setup, treebank.sentences(), wanted - too_long)
    log.info("%s with %s on %s: %s", method.label, system.model, system.language, describe(costs))
    costs |= dict.fromkeys(sorted(too_long), 0.0)  # a shard must still list them as skipped
    shards = balance(costs, settings.count)
    flops = [sum(costs[position] for position in shard) for shard in shards]
    content = {"format_version": SHARDS_FORMAT_VERSION, "positions": shards, "flops": flops}
    task.recorder.write_text(task.outputs["shards"], [json.dumps(content), "\n"])


def merge_shards(task: Task[NoSettings]) -> None:
    shards = [ScoresFile(path) for path in task.inputs.values()]
    merged = heapq.merge(*(shard.read() for shard in shards), key=lambda scored: scored.position)
    # A shard in which nothing was scored may not have learnt the channels.
    header = max((shard.header for shard in shards), key=lambda header: len(header.channels))
    write_scores(task.outputs["scores"], merged, header, task.recorder)
