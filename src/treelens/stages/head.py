"""One attention head's trees or matrices, copied out of its system's files."""

from treelens.corpus.writer import to_conllu
from treelens.results.treebank import TreebankFile
from treelens.stages.task import Task
from treelens.store.scores import ScoresFile, channel_index, write_scores
from treelens.store.trees import TreesFile


def run(task: Task) -> None:
    channel = task.settings["layer"], task.settings["head"]
    if "scores" in task.inputs:
        scores = ScoresFile(task.inputs["scores"])
        channel_index(channel, scores.channels)
        write_scores(task.outputs["head"], scores.read([channel]), [channel], scores.header, task.recorder)
        return
    trees = TreesFile(task.inputs["trees"])
    # The first match is the headline decoding under the first protocol.
    reading = channel_index(channel, [(reading["layer"], reading["head"]) for reading in trees.readings])
    task.recorder.facts["reading"] = trees.readings[reading]
    pairs = TreebankFile(task.inputs["treebank"]).pair(trees.read())
    blocks = (to_conllu(sentence, decoded.heads[reading].tolist()) for sentence, decoded in pairs)
    task.recorder.write_text(task.outputs["head"], blocks)
