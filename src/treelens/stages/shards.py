"""Says what CPMI will cost, and splits the sentences into shards of even cost."""

import json

from treelens.errors import log
from treelens.results.selection import chosen
from treelens.results.treebank import TreebankFile
from treelens.scorers.cpmi_cost import balance, describe, sentence_costs
from treelens.stages.model import pinned
from treelens.stages.task import Task

FORMAT_VERSION = 1


def run(task: Task) -> None:
    treebank, system = TreebankFile(task.inputs["treebank"]), task.settings["system"]
    _, wanted = chosen(treebank, task.settings["selection"])
    costs = sentence_costs(pinned(task), treebank.sentences(), wanted, system["context_words"])
    log.info("CPMI with %s on %s: %s", system["model"], system["language"], describe(costs))
    shards = balance(costs, task.settings["count"])
    flops = [sum(costs[position] for position in shard) for shard in shards]
    content = {"format_version": FORMAT_VERSION, "positions": shards, "flops": flops}
    task.recorder.write_text(task.outputs["shards"], [json.dumps(content), "\n"])
