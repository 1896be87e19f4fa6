"""Decodes a model's attention from the one triangle that a left-to-right model has."""

from collections.abc import Iterator

import numpy as np

from treelens.core.decoding import Reading
from treelens.evaluation.readings import decode_sentence
from treelens.jobs.settings import DecodeSettings
from treelens.jobs.task import Task
from treelens.results.treebank import TreebankFile
from treelens.store.scores import ScoresFile
from treelens.store.trees import SentenceTrees, TreesHeader, write_trees


def run(task: Task[DecodeSettings]) -> None:
    treebank, scores = TreebankFile(task.inputs["treebank"]), ScoresFile(task.inputs["scores"])
    decodings = task.settings.ways

    def decoded() -> Iterator[SentenceTrees]:
        for sentence, scored in treebank.pair(scores.read(read_ahead=True)):
            if scored.matrices is not None:
                heads = [decode_sentence(sentence, scored.matrices, decoding) for decoding in decodings]
                yield SentenceTrees(scored.position, scored.sent_id, np.concatenate(heads))

    readings = [Reading(channel, decoding) for decoding in decodings for channel in scores.channels]
    header = TreesHeader(scores.header.system, scores.header.selection, readings)
    write_trees(task.outputs["trees"], decoded(), header, task.recorder)
