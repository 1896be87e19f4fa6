"""How well each layer's distances rank the path lengths in a gold tree."""

import numpy as np
from numpy.typing import NDArray

from treelens.evaluation.gold import gold_distances
from treelens.methods.structural_probe import CORRELATIONS
from treelens.plan.job import Task
from treelens.plan.settings import NoSettings
from treelens.store.scores import ScoresFile
from treelens.store.tables import write_table
from treelens.store.treebank import TreebankFile


def rank_correlations(predicted: NDArray[np.float32], gold: NDArray[np.float32]) -> NDArray[np.float64]:
    """From (layers, n, n) and (n, n), each layer's mean over words of Spearman's correlation between their rows."""
    from scipy.stats import rankdata  # takes a second, which training need not pay

    def centred_ranks(distances: NDArray[np.float32]) -> NDArray[np.float64]:
        ranks: NDArray[np.float64] = rankdata(distances, axis=-1) - (len(gold) + 1) / 2
        return ranks

    ours, theirs = centred_ranks(predicted), centred_ranks(gold)
    scale = np.sqrt((ours**2).sum(-1) * (theirs**2).sum(-1))
    by_word = np.divide((ours * theirs).sum(-1), scale, out=np.zeros_like(scale), where=scale > 0)
    correlations: NDArray[np.float64] = by_word.mean(-1)
    return correlations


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
