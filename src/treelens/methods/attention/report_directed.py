"""Directed accuracy by relation, as in Table 1 of Clark et al. (2019), and pooled."""

from functools import partial

import pandas as pd

from treelens.core.columns import SCORER
from treelens.core.system import PRETRAINED
from treelens.core.table import names
from treelens.methods.attention.report_relations import main_relations
from treelens.report import charts, rare, wording
from treelens.report.items import Cell, Items, Plot, TextTable, formatted, slug, text_frame
from treelens.report.stored import CorpusGroup, StoredTables

_NO_TREE = "No tree is decoded: a word's head is the word that it attends to most, or that attends to it most."
_CHOSEN = (
    "Each relation's head and direction are chosen on the arcs that they are scored on; the cross-validated figure "
    "chooses them on other sentences."
)


def _pooled(tables: StoredTables, rows: pd.DataFrame) -> TextTable:
    columns: dict[str, Cell] = {
        "Language": "language",
        "System": tables.labels.system,
        "Annotation": "annotation",
        "Sentences": "sentences",
        "Attention UAS": "uas",
        "95% interval": wording.interval,
        "Cross-validated": "cross_validated",
        "Best fixed offsets": "positional",
    }
    note = f"{_NO_TREE} {_CHOSEN} So this figure is given each word's gold relation, and is no parser's UAS."
    return TextTable("attention-uas", "Attention UAS", note, ["attention_uas"], text_frame(rows, columns), rows=rows)


def _by_relation(tables: StoredTables, group: CorpusGroup) -> Items:
    first, rows, corpus = group
    label = tables.labels.system(first)
    if wording.text(first["annotation"]):
        label += f", against ‘{first['annotation']}’"
    name, title = slug("directed", label, corpus), wording.on_corpus(f"Directed accuracy: {label}", corpus)
    if rows["language"].nunique() > 1:
        rows = main_relations(rows)
        grid, arcs = (
            charts.wide(rows, "relation", "language", name).rename(columns=wording.language)
            for name in ("accuracy", "total")
        )
        cells = (100 * grid).map(lambda value: wording.number(value, ".0f"))
        draw = partial(rare.matrix, 100 * grid, arcs, "Accuracy (%)", cells)
        yield Plot(name, title, f"{_NO_TREE} {rare.FIGURE_NOTE}", ["directed"], draw, rows=rows)
    else:
        rows = rows.sort_values("total", ascending=False, kind="stable")
    columns: dict[str, Cell] = {
        "Relation": "relation",
        "Language": "language",
        "Arcs": formatted("total", rare.marked),
        "Head": wording.channel,
        "Direction": formatted("direction", wording.direction),
        "Accuracy": "accuracy",
        "95% interval": wording.interval,
        "Cross-validated": "cross_validated",
        "Best fixed offset": formatted("offset", wording.number, "+d"),
        "Its accuracy": "positional",
    }
    yield TextTable(
        name, title, f"{_NO_TREE} {_CHOSEN} {rare.TABLE_NOTE}", ["directed"], text_frame(rows, columns), rows=rows
    )


def items(tables: StoredTables) -> Items:
    pooled = tables.with_annotations("attention_uas")
    if len(pooled):
        yield _pooled(tables, pooled)
    directed = tables.with_annotations("directed")
    for group in tables.by_corpus(directed[directed["variant"] == PRETRAINED], [*names(SCORER), "annotation"]):
        yield from _by_relation(tables, group)
