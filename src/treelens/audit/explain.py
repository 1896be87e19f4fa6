"""Recounts one row of a table from the stored trees and the gold treebank, a sentence at a time."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from treelens.errors import TreelensError, choose
from treelens.evaluation.protocols import gold_tree
from treelens.results.comparison import comparisons
from treelens.store.parquet import Reader
from treelens.store.tables import READING, SYSTEM, read_table
from treelens.store.trees import TreesFile

_EXPLAINED = ("uuas", "systems", "best_heads", "cpmi", "finetune", "relations")


def _text(value: Any) -> str:
    return "" if pd.isna(value) else str(value).lower()


def _row(path: Path, table: pd.DataFrame, where: Mapping[str, str]) -> dict[str, Any]:
    for column, value in where.items():
        table = table[table[choose("column", column, table.columns)].map(_text) == value.lower()]
        if table.empty:
            raise TreelensError(f"{path} has no such row: none is left once {column} is '{value}'")
    if table["headline"].any():
        table = table[table["headline"]]
    if len(table) != 1:
        naming = [name for name in (*SYSTEM, *READING, "subset", "relation") if name in table]
        differing = ", ".join(name for name in naming if table[name].map(_text).nunique() > 1)
        raise TreelensError(
            f"{len(table)} rows of {path} match; tell them apart with --where COLUMN=VALUE: {differing}"
        )
    return {column: None if pd.isna(value) else value for column, value in table.to_dict("records")[0].items()}


def explain(path: Path, where: Mapping[str, str]) -> dict[str, Any]:
    """The row, the recount, and the sentences behind it. Edges are compared as plain sets, unlike in `Tally`."""
    stored = Reader(path)
    if stored.header["kind"] not in _EXPLAINED:
        raise TreelensError(f"{path} holds no edge counts; these tables do: {', '.join(_EXPLAINED)}")
    row, record = _row(path, read_table(path), where), stored.provenance
    inputs = [path.parent / used["path"] for used in record["inputs"]]
    seed, sample = map(record["settings"].get, ("seed", "sample"))
    if seed is None:  # one system's own table
        seed = TreesFile(path.with_name("trees.parquet")).header["selection"].get("seed", 0)
    comparison = next(each for each in comparisons(inputs, seed, sample) if each.language == row["language"])
    trees, reading = next(
        (system.trees(), index)
        for system in comparison.systems
        if all(system.named[name] == row[name] for name in SYSTEM)
        for index, reading in enumerate(system.readings)
        if all(reading[name] == row[name] for name in READING)
    )
    positions = comparison.positions(row["subset"])
    sentences: list[dict[str, Any]] = []
    for sentence, decoded in comparison.treebank.pair(trees.read(positions)):
        predicted = {frozenset(arc) for arc in enumerate(decoded.heads[reading].tolist(), 1)}
        gold = gold_tree(sentence, row["protocol"])
        arcs = zip((gold.dependents + 1).tolist(), (gold.heads + 1).tolist(), gold.relations, strict=True)
        edges = [[word, head] for word, head, relation in arcs if row.get("relation", relation) == relation]
        found = [edge for edge in edges if frozenset(edge) in predicted]
        about = {"position": sentence.position, "sent_id": sentence.sent_id, "words": list(sentence.words)}
        counts = {"correct": len(found), "total": len(edges) if "relation" in row else gold.total}
        sentences.append(about | counts | {"found": found, "missed": [edge for edge in edges if edge not in found]})
    recount = {name: sum(sentence[name] for sentence in sentences) for name in ("correct", "total")}
    agrees = all(row[name] == count for name, count in recount.items())
    return {
        "row": row,
        "trees": str(trees.path.resolve()),
        "recount": recount,
        "agrees": agrees,
        "sentences": sentences,
    }


def as_text(explained: Mapping[str, Any]) -> Iterator[str]:
    for sentence in explained["sentences"]:
        words = sentence["words"]
        yield "{position:>5} {sent_id}  {correct}/{total}  ".format(**sentence) + " ".join(words)
        if sentence["missed"]:
            yield "        missed: " + ", ".join(f"{words[a - 1]}–{words[b - 1]}" for a, b in sentence["missed"])
    row, recount = explained["row"], explained["recount"]
    yield "row: " + ", ".join(
        f"{name}={row[name]}" for name in (*SYSTEM, *READING[:-1], "subset") if row[name] is not None
    )
    yield f"stored: {row['correct']}/{row['total']}"
    yield f"recounted from {explained['trees']}: {recount['correct']}/{recount['total']}"
