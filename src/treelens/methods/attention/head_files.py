"""One attention head's trees or matrices, copied out of its system's files."""

from dataclasses import replace

from treelens.core.readings import GOLD_ROOT, GOLD_ROOT_NOTE, Channel, channel_index
from treelens.corpus.writer import to_conllu
from treelens.methods.attention import HeadSettings
from treelens.plan.job import Task
from treelens.store.scores import ScoresFile, write_scores
from treelens.store.treebank import TreebankFile
from treelens.store.trees import TreesFile


def write_matrices(task: Task[HeadSettings]) -> None:
    scores = ScoresFile(task.inputs["scores"])
    channel = Channel(task.settings.layer, task.settings.head)
    channel_index(channel, scores.channels)  # which says so if there is no such head
    header = replace(scores.header, channels=[channel])
    write_scores(task.outputs["head"], scores.read([channel]), header, task.recorder)


def write_trees(task: Task[HeadSettings]) -> None:
    trees = TreesFile(task.inputs["trees"])
    channel = Channel(task.settings.layer, task.settings.head)
    # The first match is the headline decoding under the first protocol.
    reading = channel_index(channel, [reading.channel for reading in trees.readings])
    task.recorder.facts["reading"] = trees.readings[reading].columns()
    pairs = TreebankFile(task.inputs["treebank"]).pair(trees.read())
    note = GOLD_ROOT_NOTE if trees.readings[reading].decoding.root == GOLD_ROOT else None
    blocks = (to_conllu(sentence, decoded.heads[reading].tolist(), note=note) for sentence, decoded in pairs)
    task.recorder.write_text(task.outputs["head"], blocks)
