"""From a system's stored matrices to its trees, and from those to its own tables."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from treelens.analysis.counts import count_trees
from treelens.core.readings import Decoding, Reading
from treelens.corpus.sampling import rank
from treelens.errors import log
from treelens.evaluation.decode import decode_every_way, too_long_to_decode
from treelens.plan.job import Task
from treelens.plan.settings import DecodeSettings, Excerpt, NoSettings
from treelens.plan.tables import ARC_LENGTHS, COUNTS, RELATIONS, SENTENCES, UUAS
from treelens.runtime import progress
from treelens.store.scores import Scored, ScoresFile, write_scores
from treelens.store.tables import write_table
from treelens.store.treebank import TreebankFile, select
from treelens.store.trees import SentenceTrees, TreesFile, TreesHeader, write_trees


def _best_for_excerpt(candidates: list[Scored], excerpt: Excerpt) -> list[Scored]:
    """The short sentences that come first in the samples' order, so that most systems keep the same ones."""

    def preference(scored: Scored) -> tuple[int, bytes]:
        return max(scored.words, excerpt.max_words), rank(excerpt.seed, scored.position)

    return sorted(candidates, key=preference)[: excerpt.sentences]


def _settled(settings: DecodeSettings, causal: bool) -> list[Decoding]:
    """Each once, since the usual symmetrisation may turn out to be one that is also listed by name."""
    distinct: dict[Decoding, Decoding] = {}
    for given in settings.ways:
        decoding = given.settled(settings.usual_symmetrisation, causal)
        distinct.setdefault(replace(decoding, headline=False), decoding)
    return list(distinct.values())


def decode(task: Task[DecodeSettings]) -> None:
    settings = task.settings
    treebank = TreebankFile(task.inputs["treebank"])
    scores = ScoresFile(task.inputs["scores"])
    system, causal = scores.header.system, scores.header.causal
    decodings = _settled(settings, causal)
    sentence_rows: list[dict[str, Any]] = []
    excerpt: list[Scored] = []

    def decoded() -> Iterator[SentenceTrees]:
        with progress(f"decoding {system.language}", scores.file.metadata.num_rows) as bar:
            for sentence, scored in treebank.pair(scores.read(read_ahead=True)):
                if not scored.skipped and (reason := too_long_to_decode(sentence, settings.max_words)):
                    log.warning("warning: %s: skipping sentence %s: %s", system.language, sentence.sent_id, reason)
                    scored.skipped, scored.matrices = reason, None
                sentence_rows.append(scored.columns())
                if scored.matrices is not None:
                    yield decode_every_way(sentence, scored, decodings, causal)
                    if settings.excerpt:
                        excerpt[:] = _best_for_excerpt([*excerpt, scored], settings.excerpt)
                bar.update()

    readings = [Reading(channel, decoding) for decoding in decodings for channel in scores.channels]
    header = TreesHeader(system, scores.header.selection, readings, scores.header.labelled)
    write_trees(task.outputs["trees"], decoded(), header, task.recorder)
    write_table(task.outputs["sentences"], SENTENCES, sentence_rows, task.recorder)
    if settings.excerpt:
        excerpt.sort(key=lambda scored: scored.position)
        write_scores(task.outputs["excerpt"], excerpt, scores.header, task.recorder)


def decode_further(task: Task[DecodeSettings]) -> None:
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


def evaluate(task: Task[NoSettings]) -> None:
    treebank, trees = TreebankFile(task.inputs["treebank"]), TreesFile(task.inputs["trees"])
    counts = count_trees(treebank, trees, select(treebank, trees.header.selection))
    write_table(task.outputs["uuas"], UUAS, counts.uuas, task.recorder)
    write_table(task.outputs["relations"], RELATIONS, counts.relations, task.recorder)
    write_table(task.outputs["arc_lengths"], ARC_LENGTHS, counts.arc_lengths, task.recorder)
    write_table(task.outputs["counts"], COUNTS, counts.counts, task.recorder)
