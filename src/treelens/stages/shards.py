"""Says what a costly scorer will take, and splits the sentences into shards of even cost."""

import json

from treelens.core.reference import resolve
from treelens.errors import log
from treelens.jobs.pins import pinned_model
from treelens.jobs.settings import ShardSettings
from treelens.jobs.task import Task
from treelens.registry.methods import METHODS
from treelens.results.selection import select
from treelens.results.treebank import TreebankFile
from treelens.scoring.cost import balance, describe
from treelens.scoring.scorer import ScorerSetup

FORMAT_VERSION = 1


def run(task: Task[ShardSettings]) -> None:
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
    setup = ScorerSetup(
        pinned_model(task),
        context_words=system.context_words or 0,
        input_format=settings.input_format or ScorerSetup.input_format,
    )
    costs = sentence_costs(setup, treebank.sentences(), wanted - too_long)
    log.info("%s with %s on %s: %s", method.label, system.model, system.language, describe(costs))
    costs |= dict.fromkeys(sorted(too_long), 0.0)  # a shard must still list them as skipped
    shards = balance(costs, settings.count)
    flops = [sum(costs[position] for position in shard) for shard in shards]
    content = {"format_version": FORMAT_VERSION, "positions": shards, "flops": flops}
    task.recorder.write_text(task.outputs["shards"], [json.dumps(content), "\n"])
