"""Decodes a system's matrices in further ways, for a comparison that its own config did not ask for."""

from collections.abc import Iterator

from treelens.core.decoding import Reading
from treelens.evaluation.readings import decode_every_way, too_long_to_decode
from treelens.jobs.settings import DecodeSettings
from treelens.jobs.task import Task
from treelens.results.treebank import TreebankFile
from treelens.store.scores import ScoresFile
from treelens.store.trees import SentenceTrees, TreesHeader, write_trees


def run(task: Task[DecodeSettings]) -> None:
    """What it passes over, the system's own decoding has listed as skipped."""
    treebank, scores = TreebankFile(task.inputs["treebank"]), ScoresFile(task.inputs["scores"])
    settings, scored_as = task.settings, scores.header
    decodings = [decoding.settled(settings.usual_symmetrisation, scored_as.causal) for decoding in settings.ways]

    def decoded() -> Iterator[SentenceTrees]:
        for sentence, scored in treebank.pair(scores.read(read_ahead=True)):
            if not scored.skipped and not too_long_to_decode(sentence, settings.max_words):
                yield decode_every_way(sentence, scored, decodings, scored_as.causal)

    readings = [Reading(channel, decoding) for decoding in decodings for channel in scores.channels]
    header = TreesHeader(scored_as.system, scored_as.selection, readings, scored_as.labelled)
    write_trees(task.outputs["trees"], decoded(), header, task.recorder)
