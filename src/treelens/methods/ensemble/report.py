"""Ensembles of heads, and how much of their score is the supervision's."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from treelens.core.system import PRETRAINED
from treelens.report import charts, wording
from treelens.report.findings import mean_score, where
from treelens.report.items import Cell, Items, Plot, TextTable, formatted, slug, text_frame
from treelens.report.rows import ONE_SYSTEM, first_protocol, groups, matching
from treelens.report.stored import CorpusGroup, StoredTables
from treelens.report.supervision import overlap_warnings, supervision

_SUPERVISED = "An ensemble is a supervised probe: its weights were learnt from gold trees."


def _ensembles(tables: StoredTables) -> pd.DataFrame:
    systems = tables.headlines("systems")
    return systems[systems["method"] == "ensemble"]


def _main_ensembles(tables: StoredTables) -> pd.DataFrame:
    """The ensembles' rows, less the variations that test how much the supervision matters."""
    rows = _ensembles(tables)
    return rows[(rows["variant"] == PRETRAINED) & rows["probe"].isin(["selected", "bundled"])]


def _by_language(tables: StoredTables, group: CorpusGroup) -> Items:
    first, rows, corpus = group
    model, warnings = tables.labels.model(first["model"]), overlap_warnings(rows)
    name, title = slug("ensemble", model, first["protocol"], corpus), wording.on_corpus(f"Ensemble: {model}", corpus)
    note = f"{_SUPERVISED} It used {first['gold_trees']:,}. Protocol {first['protocol']}, {first['decoder']} decoding."
    columns: dict[str, Cell] = {
        "Language": "language",
        "Sentences": "sentences",
        "Adjacent": "adjacent",
        "Best head": "best_head",
        "Ensemble": "uuas",
        "95% interval": wording.interval,
        "p": formatted("p_adjusted", wording.p_value),
        "Non-adjacent": "long_uuas",
        "UAS, from its own root": "own_uas",
    }
    directed = matching(tables.main_rows("directed_trees"), first, ONE_SYSTEM).query("root == 'predicted'")
    rows = rows.assign(own_uas=rows["language"].map(directed.groupby("language")["uas"].first()).astype(float))
    yield TextTable(
        name,
        title,
        note,
        ["systems", "directed_trees"],
        text_frame(rows, columns, mean=True),
        cautions=warnings,
        rows=rows,
    )
    series = {"adjacent": "Adjacent", "best_head": "Best single head", "uuas": "Ensemble"}
    values = rows.set_index("language")[list(series)].rename(wording.language).rename(columns=series)
    yield Plot(name, title, note, ["systems"], partial(charts.dots, values, "UUAS (%)"), cautions=warnings, rows=rows)


def items(tables: StoredTables) -> Items:
    for group in tables.by_corpus(_main_ensembles(tables), ONE_SYSTEM):
        yield from _by_language(tables, group)
    for _, rows in groups(_ensembles(tables), ["model", "protocol"]):
        yield from supervision(tables, rows, "Ensemble", "supervision")


def findings(tables: StoredTables) -> Iterator[str]:
    for first, rows, corpus in tables.by_corpus(first_protocol(_main_ensembles(tables)), ONE_SYSTEM):
        subject = f"The {tables.labels.system(first)}, a probe supervised by {first['gold_trees']:,} trees,"
        finding = f"{subject} scores {mean_score(rows)} {where(rows, corpus)}"
        if rows["best_head"].notna().any():
            finding += f"; the best head, {mean_score(rows, 'best_head')}"
        yield f"{finding}."
