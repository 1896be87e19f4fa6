"""One pass over a system's stored attention, for its directed accuracy and its sinks."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treelens.core.channel import Channel
from treelens.evaluation.statistics import share
from treelens.jobs.settings import NoSettings
from treelens.jobs.task import Task
from treelens.methods.attention.directed import DirectedTally, most_attended, readings_of
from treelens.methods.attention.outputs import DIRECTED, DIRECTED_HEADS, SINKS
from treelens.results.selection import select
from treelens.results.treebank import TreebankFile
from treelens.store.scores import ScoresFile
from treelens.store.tables import write_table
from treelens.store.trees import SentenceTrees, TreesHeader, write_trees


class _Sinks:
    """The mean, over all words, of the attention that goes to special tokens and to the sentence's first word."""

    def __init__(self, channels: Sequence[Channel]) -> None:
        self._channels = channels
        self._words = 0
        self._to_words = np.zeros(len(channels))
        self._to_first_word = np.zeros(len(channels))

    def add(self, matrices: NDArray[np.float32]) -> None:
        self._words += matrices.shape[1]
        self._to_words += matrices.sum((1, 2))
        self._to_first_word += matrices[:, :, 0].sum(1)

    def rows(self) -> Iterator[dict[str, Any]]:
        # A row summed to 1 before the special tokens' columns were dropped.
        to_special_tokens = (1 - share(self._to_words, self._words)).clip(0)
        to_first_word = share(self._to_first_word, self._words)
        for channel, special, first in zip(self._channels, to_special_tokens, to_first_word, strict=True):
            yield channel._asdict() | {"special_tokens": special, "first_word": first}


def run(task: Task[NoSettings]) -> None:
    treebank, scores = TreebankFile(task.inputs["treebank"]), ScoresFile(task.inputs["scores"])
    header, readings = scores.header, readings_of(scores.channels)
    tally, sinks = DirectedTally(readings), _Sinks(scores.channels)

    def predictions() -> Iterator[SentenceTrees]:
        for sentence, scored in treebank.pair(scores.read(read_ahead=True)):
            if scored.matrices is not None:
                predicted = most_attended(scored.matrices, header.causal)
                tally.add(sentence, predicted)
                sinks.add(scored.matrices)
                yield SentenceTrees(scored.position, scored.sent_id, predicted)

    about = TreesHeader(header.system, header.selection, readings)
    write_trees(task.outputs["most_attended"], predictions(), about, task.recorder)

    naming = header.system.columns() | {"subset": select(treebank, header.selection).name}
    best_heads = [naming | {"annotation": None} | row for row in tally.best_heads()]
    write_table(task.outputs["directed"], DIRECTED, best_heads, task.recorder)
    every_head = pd.concat(tally.every_head()).assign(**naming) if best_heads else []
    write_table(task.outputs["directed_heads"], DIRECTED_HEADS, every_head, task.recorder)
    rows_sum_to_one = header.system.method != "weighted_attention"
    shares = [naming | row for row in sinks.rows()] if rows_sum_to_one else []
    write_table(task.outputs["sinks"], SINKS, shares, task.recorder)
