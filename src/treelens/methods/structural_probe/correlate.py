"""Stores how well each layer's distances rank the gold ones, by sentence, so that the matrices can be dropped."""

from treelens.jobs.settings import NoSettings
from treelens.jobs.task import Task
from treelens.methods.structural_probe.distances import gold_distances, rank_correlations
from treelens.methods.structural_probe.outputs import CORRELATIONS
from treelens.results.treebank import TreebankFile
from treelens.store.scores import ScoresFile
from treelens.store.tables import write_table


def run(task: Task[NoSettings]) -> None:
    treebank, scores = TreebankFile(task.inputs["treebank"]), ScoresFile(task.inputs["scores"])
    rows = []
    for sentence, scored in treebank.pair(scores.read()):
        if scored.matrices is not None and scored.words > 1:
            correlations = rank_correlations(-scored.matrices, gold_distances(sentence.heads))
            for channel, spearman in zip(scores.channels, correlations, strict=True):
                rows.append(
                    {"position": scored.position, "words": scored.words, "layer": channel.layer, "spearman": spearman}
                )
    write_table(task.outputs["correlations"], CORRELATIONS, rows, task.recorder)
