"""Matches a further gold annotation to a treebank's sentences, by their words."""

from collections import defaultdict, deque
from dataclasses import asdict, replace
from typing import Any

import pyarrow as pa

from treelens.corpus.reader import read_valid
from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError, log
from treelens.jobs.pins import pinned_file
from treelens.jobs.settings import AnnotationSettings
from treelens.jobs.task import Task
from treelens.results.treebank import SCHEMA, TreebankFile, TreebankHeader
from treelens.store import parquet


def run(task: Task[AnnotationSettings]) -> None:
    name, treebank = task.settings.annotation, TreebankFile(task.inputs["treebank"])
    language = treebank.header.language
    files = [pinned_file(pin) for pin in task.inputs_in("file").values()]
    unmatched: dict[tuple[str, ...], deque[Sentence]] = defaultdict(deque)
    for sentence in read_valid(files, task.settings.skip_invalid):
        unmatched[tuple(sentence.words)].append(sentence)

    rows: list[dict[str, Any]] = []
    for own in treebank.sentences():
        if same_words := unmatched.get(tuple(own.words)):
            # The trees were decoded over the words that the treebank's own tags keep, so those tags stay.
            rows.append(
                asdict(replace(same_words.popleft(), position=own.position, sent_id=own.sent_id, upos=own.upos))
            )
        else:
            reason = f"the annotation '{name}' has no sentence with these words"
            rows.append({"position": own.position, "sent_id": own.sent_id, "invalid": reason})

    lacking, left_over = sum("invalid" in row for row in rows), sum(map(len, unmatched.values()))
    if lacking == len(rows):
        raise TreelensError(f"{files[0]} has no sentence with the words of one of '{language}'; is it of another text?")
    if lacking or left_over:
        message = "warning: annotation '%s' of %s: %d sentences have no match in it, and %d of its own match none"
        log.warning(message, name, language, lacking, left_over)
    header = TreebankHeader(language, files[0].name, annotation=name)
    groups = (pa.Table.from_pylist(chunk, SCHEMA) for chunk in parquet.chunks(rows, 500))
    parquet.write(task.outputs["annotation"], "treebank", SCHEMA, groups, task.recorder, asdict(header))
