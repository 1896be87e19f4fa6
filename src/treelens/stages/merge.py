"""Joins shards into one scores file, in the treebank's order."""

import heapq

from treelens.stages.task import Task
from treelens.store.scores import ScoresFile, write_scores


def run(task: Task) -> None:
    shards = [ScoresFile(path) for path in task.inputs.values()]
    merged = heapq.merge(*(shard.read() for shard in shards), key=lambda scored: scored.position)
    write_scores(task.outputs["scores"], merged, shards[0].channels, shards[0].header, task.recorder)
