"""Recounts one row of a table from the stored trees and the gold treebank, a sentence at a time."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from treelens.core.columns import CHANNEL, PROCEDURE, RESULT, SUBSET, SYSTEM
from treelens.core.decoding import Reading
from treelens.core.selection import Selection
from treelens.core.system import SystemId
from treelens.core.table import names
from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError, choose
from treelens.evaluation.protocols import gold_tree
from treelens.registry.tables import study_tables
from treelens.results.comparison import Comparison, comparisons
from treelens.store.parquet import Reader
from treelens.store.tables import read_table
from treelens.store.trees import TreesFile

_NEEDED_COLUMNS = {*names(RESULT), "correct", "total"}


def _text(value: Any) -> str:
    return "" if pd.isna(value) else str(value).lower()


def _only_row(path: Path, where: Mapping[str, str]) -> dict[str, Any]:
    """The row with those values. Among several decodings, it is the headline."""
    rows = read_table(path)
    for column, value in where.items():
        rows = rows[rows[choose("column", column, rows.columns)].map(_text) == value.lower()]
        if rows.empty:
            raise TreelensError(f"{path} has no such row: none is left once {column} is '{value}'")
    if rows["headline"].any():
        rows = rows[rows["headline"]]
    if len(rows) != 1:
        naming = [name for name in (*names(RESULT), "relation") if name in rows]
        differing = ", ".join(name for name in naming if rows[name].map(_text).nunique() > 1)
        raise TreelensError(f"{len(rows)} rows of {path} match; tell them apart with --where COLUMN=VALUE: {differing}")
    (row,) = rows.to_dict("records")
    return {column: None if pd.isna(value) else value for column, value in row.items()}


def _comparison(table: Reader, language: str) -> Comparison:
    """The language's systems, as the job that wrote the table had them."""
    inputs = [table.path.parent / used["path"] for used in table.provenance["inputs"]]
    settings = table.provenance["settings"]
    if settings.get("seed") is None:  # one system's own table
        selection = Selection(TreesFile(table.path.with_name("trees.parquet")).header.selection.seed)
    else:
        selection = Selection(settings["seed"], settings["sample"])
    return next(comparison for comparison in comparisons(inputs, selection) if comparison.language == language)


def _recount(sentence: Sentence, decoded_heads: Sequence[int], protocol: str, relation: str | None) -> dict[str, Any]:
    """Edges are compared as plain sets, unlike in `Tally`. With `relation`, only its gold edges count."""
    decoded = {frozenset(arc) for arc in enumerate(decoded_heads, 1)}
    gold = gold_tree(sentence, protocol)
    arcs = zip((gold.dependents + 1).tolist(), (gold.heads + 1).tolist(), gold.relations, strict=True)
    edges = [[dependent, head] for dependent, head, label in arcs if relation in (None, label)]
    found = [edge for edge in edges if frozenset(edge) in decoded]
    return {
        "position": sentence.position,
        "sent_id": sentence.sent_id,
        "words": list(sentence.words),
        "correct": len(found),
        "total": gold.total if relation is None else len(edges),
        "found": found,
        "missed": [edge for edge in edges if edge not in found],
    }


def explain(path: Path, where: Mapping[str, str]) -> dict[str, Any]:
    """The row, the recount, and the sentences behind it, as `treelens audit --json` prints them."""
    table = Reader(path)
    if not _NEEDED_COLUMNS.issubset(table.file.schema_arrow.names):
        suitable = [other.name for other in study_tables() if _NEEDED_COLUMNS.issubset(other.column_names)]
        raise TreelensError(f"{path} holds no edge counts; these tables do: {', '.join(suitable)}")
    row = _only_row(path, where)
    comparison = _comparison(table, row["language"])
    system_id, reading = SystemId.from_columns(row), Reading.from_columns(row)
    system = next(system for system in comparison.systems if system.id == system_id and reading in system.readings)
    trees, index = system.trees(), system.readings.index(reading)
    sentences = [
        _recount(sentence, decoded.heads[index].tolist(), row["protocol"], row.get("relation"))
        for sentence, decoded in comparison.treebank.pair(trees.read(comparison.positions(row["subset"])))
    ]
    recount = {name: sum(sentence[name] for sentence in sentences) for name in ("correct", "total")}
    return {
        "row": row,
        "trees": str(trees.path.resolve()),
        "recount": recount,
        "agrees": all(row[name] == count for name, count in recount.items()),
        "sentences": sentences,
    }


def as_text(explained: Mapping[str, Any]) -> Iterator[str]:
    for sentence in explained["sentences"]:
        words, score = sentence["words"], f"{sentence['correct']}/{sentence['total']}"
        yield f"{sentence['position']:>5} {sentence['sent_id']}  {score}  {' '.join(words)}"
        if sentence["missed"]:
            missed = (f"{words[dependent - 1]}–{words[head - 1]}" for dependent, head in sentence["missed"])
            yield f"        missed: {', '.join(missed)}"
    row, recount = explained["row"], explained["recount"]
    naming = [name for name in names(SYSTEM, CHANNEL, PROCEDURE, SUBSET) if row[name] is not None]
    yield "row: " + ", ".join(f"{name}={row[name]}" for name in naming)
    yield f"stored: {row['correct']}/{row['total']}"
    yield f"recounted from {explained['trees']}: {recount['correct']}/{recount['total']}"
