"""Decodes stored matrices, and keeps what must outlive them: what the scorer said of each sentence, and an excerpt."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from treelens.core.decoding import Decoding, Reading
from treelens.corpus.sampling import rank
from treelens.errors import log
from treelens.evaluation.readings import decode_every_way, too_long_to_decode
from treelens.jobs.settings import DecodeSettings, Excerpt
from treelens.jobs.task import Task
from treelens.registry.tables import SENTENCES
from treelens.results.treebank import TreebankFile
from treelens.runtime import progress
from treelens.store.scores import Scored, ScoresFile, write_scores
from treelens.store.tables import write_table
from treelens.store.trees import SentenceTrees, TreesHeader, write_trees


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


def run(task: Task[DecodeSettings]) -> None:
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
