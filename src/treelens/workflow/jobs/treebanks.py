"""Checks a treebank, or a further annotation of one, and stores the copy that every later job reads."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from treelens.corpus import fetch
from treelens.corpus.parsing import Notes
from treelens.corpus.reader import Invalid, read, read_valid
from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError, log
from treelens.plan.job import Task
from treelens.plan.pins import changed_since_planning, note_relative_places, pinned_file
from treelens.plan.settings import AnnotationSettings, TreebankSettings
from treelens.store import parquet
from treelens.store.files import sha256
from treelens.store.treebank import SCHEMA, TreebankFile, TreebankHeader, sentence_row


def _source_files(task: Task[TreebankSettings]) -> list[Path]:
    if task.settings.ud is None:
        return [Path(file) for file in task.options.source_files]
    return fetch.fetch(task.settings.ud, Path(task.options.mirror) if task.options.mirror else None)


def _header(settings: TreebankSettings, files: list[Path]) -> TreebankHeader:
    if ud := settings.ud:
        return TreebankHeader(settings.language, f"{ud.repository}:{ud.split}", ud.release, fetch.licence(ud, files[0]))
    if settings.bundled:
        note = "model-labelled sample, for demonstration only"
        return TreebankHeader(settings.language, settings.language, licence="MIT", note=note)
    return TreebankHeader(settings.language, settings.language)


def _checksums(files: list[Path]) -> tuple[str, ...]:
    return tuple(sha256(file) for file in files)


def _rows(task: Task[TreebankSettings], files: list[Path], notes: Notes) -> Iterator[dict[str, Any]]:
    for sentence in read(files, task.settings.skip_invalid, notes, needs_trees=task.options.in_study):
        if isinstance(sentence, Invalid):
            sentence.warn()
            yield {"position": sentence.position, "sent_id": sentence.sent_id, "invalid": sentence.reason}
        else:
            yield sentence_row(sentence)


def fetch_treebank(task: Task[TreebankSettings]) -> None:
    settings = task.settings
    files = _source_files(task)
    checksums = _checksums(files)
    was_at_hand_when_planned = bool(task.options.source_files)
    if was_at_hand_when_planned and checksums != settings.sha256:
        raise changed_since_planning(files[0])
    places = {str(file.resolve()): file.resolve() for file in files}
    note_relative_places(task, places)
    footer: dict[str, Any] = {}

    def groups() -> Iterator[pa.Table]:
        """The notes are known only after the last sentence, which is in time for the footer and the record."""
        notes = Notes()
        for chunk in parquet.chunks(_rows(task, files, notes), 500):
            yield pa.Table.from_pylist(chunk, SCHEMA)
        if _checksums(files) != checksums:
            raise changed_since_planning(files[0])
        header = _header(settings, files)
        footer.update(asdict(replace(header, note=". ".join(notes.lines()) or header.note)))
        source = {"kind": "treebank", **footer, "files": dict(zip(places, checksums, strict=False))}
        del source["language"], source["annotation"]
        task.recorder.sources.append(source)

    parquet.write(task.outputs["treebank"], "treebank", SCHEMA, groups(), task.recorder, footer)


def match_annotation(task: Task[AnnotationSettings]) -> None:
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
