"""Joins shards into one scores file, in the treebank's order."""

import heapq

from treelens.jobs.settings import NoSettings
from treelens.jobs.task import Task
from treelens.store.scores import ScoresFile, write_scores


def run(task: Task[NoSettings]) -> None:
    shards = [ScoresFile(path) for path in task.inputs.values()]
    merged = heapq.merge(*(shard.read() for shard in shards), key=lambda scored: scored.position)
    # A shard in which nothing was scored may not have learnt the channels.
    header = max((shard.header for shard in shards), key=lambda header: len(header.channels))
    write_scores(task.outputs["scores"], merged, header, task.recorder)
