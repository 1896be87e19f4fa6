"""A model's methods side by side."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from treelens.analysis.conditions import comparable, mean_over_languages
from treelens.core.columns import SCORER
from treelens.core.readings import GOLD_ROOT
from treelens.core.table import names
from treelens.evaluation.statistics import FEWEST_TO_RANK
from treelens.report import charts, scope, wording
from treelens.report.cells import (
    Numbers,
    channel_cell,
    count_cell,
    interval_cell,
)
from treelens.report.items import Cell, Items, Plot, TextTable, formatted, slug, text_frame
from treelens.report.rows import Row, groups, records
from treelens.report.stored import CorpusGroup, StoredTables


def _label(tables: StoredTables, row: Row) -> str:
    """The system's label without its model, which the table's title names."""
    label = tables.labels.system(row).removeprefix(tables.labels.model(row["model"])).strip()
    return label[:1].upper() + label[1:]


def _uas(row: Row) -> Numbers:
    uas = wording.percent(row["uas"])
    if wording.text(row["uas_root"]) == GOLD_ROOT:
        return Numbers(f"{uas} (gold root)", {"from the gold root": uas})
    return Numbers(uas, {"": uas})


def _table(tables: StoredTables, rows: pd.DataFrame) -> pd.DataFrame:
    columns: dict[str, Cell] = {
        "Language": "language",
        "Method": partial(_label, tables),
        "Sentences": "sentences",
        "Head": channel_cell,
        "Decoder": "decoder",
        "Adjacent": "adjacent",
        "UUAS": "uuas",
        "95% interval": interval_cell,
        "Cross-validated": "cross_validated",
        "Non-adjacent": "long_uuas",
        "UAS": _uas,
        "LAS": "las",
        "Gold trees": count_cell("gold_trees"),
        "Seconds a sentence": formatted("seconds_per_sentence", wording.number, ".3f"),
        "Seconds of training": count_cell("training_seconds"),
        "Device": "device",
    }
    return text_frame(rows, columns)


def _draw(rows: pd.DataFrame) -> Figure:
    """Each method's mean over the languages. Only one language's figures have intervals."""
    measures = ["uuas", "low", "high", "long_uuas", "adjacent", "gold_trees"]
    by_method = {
        alike["label"].iloc[0]: {measure: mean_over_languages(alike, measure) for measure in measures}
        for alike in comparable(rows, "language")
    }
    means = pd.DataFrame(by_method).T.sort_values("uuas")
    figure, (every_edge, long_edges) = charts.panels(2, 2, 0.1 + 0.2 * len(means), sharey=True, sharex=True)
    places, is_supervised = np.arange(len(means)), (means["gold_trees"] > 0).to_numpy()
    for axes, measure, title in ((every_edge, "uuas", "UUAS (%)"), (long_edges, "long_uuas", "Non-adjacent edges (%)")):
        kinds = {"Unsupervised": ~is_supervised, "Learnt from gold trees": is_supervised}
        for index, (kind, is_of_kind) in enumerate(kinds.items()):
            if is_of_kind.any():
                scores = 100 * means[measure][is_of_kind]
                axes.barh(places[is_of_kind], scores, 0.65, color=charts.COLOURS[index], label=kind)
        for place, score in enumerate(means[measure]):
            axes.text(1, place, wording.percent(score), va="center", size=7, color="w" if score > 0.1 else "k")
        axes.set_xlabel(title)
    if rows["language"].nunique() == 1:
        every_edge.hlines(places, 100 * means["low"], 100 * means["high"], "k", lw=0.8)
    every_edge.axvline(100 * means["adjacent"].mean(), color="k", ls=":", label="Adjacent words")
    every_edge.set_yticks(places, [charts.short(label) for label in means.index])
    charts.legend(figure)
    return figure


def _agreement(tables: StoredTables, pairs: pd.DataFrame) -> pd.DataFrame:
    """A square of the methods, with the shared edges pooled over the languages."""
    others = pairs[[f"other_{name}" for name in names(SCORER)]].set_axis(names(SCORER), axis=1)
    pairs = pairs.assign(
        one=[_label(tables, row) for row in records(pairs)], other=[_label(tables, row) for row in records(others)]
    )
    labels = list(dict.fromkeys([*pairs["one"], *pairs["other"]]))
    cells = np.full((len(labels), len(labels)), "", object)
    np.fill_diagonal(cells, Numbers("–", {}))
    for first, rows in groups(pairs, ["one", "other"]):
        one, other = labels.index(first["one"]), labels.index(first["other"])
        cells[one, other] = cells[other, one] = wording.percent(rows["shared"].sum() / max(1, rows["edges"].sum()))
    square = pd.DataFrame(cells, columns=[str(number) for number in range(1, len(labels) + 1)])
    square.insert(0, "Method", [f"{number}. {label}" for number, label in enumerate(labels, 1)])
    return square


def _lineup_items(tables: StoredTables, group: CorpusGroup, is_first: bool) -> Items:
    """A model's first lineup is that with the most sentences. Any other is named by its size."""
    first, rows, corpus = group
    model, protocol = tables.labels.model(first["model"]), first["protocol"]
    size = "" if is_first else wording.quantity(rows["label"].nunique(), "system")
    subject = ", ".join(filter(None, [model, corpus, size and f"{size} on {wording.size(rows)}"]))
    name, title = slug("all-methods", model, protocol, corpus, size), f"All methods: {subject}"
    note = (
        f"Protocol {protocol}, on sentences that all these methods scored. A head or layer with "
        "a cross-validated figure is the best on these sentences, and so is the one behind its UAS. Times are "
        "those of whole jobs, with the loading of the model and any stored attention or states that they read."
    )
    can_rank = (rows["sentences"] >= FEWEST_TO_RANK).all() and rows["uuas"].notna().all()
    cautions = [] if can_rank else [f"Under {FEWEST_TO_RANK} sentences support no ranking."]
    yield TextTable(name, title, note, ["all_methods"], _table(tables, rows), cautions=cautions, rows=rows)
    if can_rank:
        note = "Each bar is a mean over the languages, on sentences that all these methods scored."
        yield Plot(name, title, note, ["all_methods"], partial(_draw, rows), rows=rows)
    pairs = scope.about_the_same(tables.main_rows("method_agreement"), rows, ["language", "model", "sentence_set"])
    yield TextTable(
        slug("method-agreement", model, protocol, corpus, size),
        f"Agreement between methods: {subject}",
        f"The percentage of one method's edges that the other's trees have too, under protocol {protocol}.",
        ["method_agreement"],
        _agreement(tables, pairs),
        rows=rows,
    )


def items(tables: StoredTables) -> Items:
    every = tables.main_rows("all_methods")
    rows, left_out = every[every["note"].isna()], every[every["note"].notna()]
    rows = rows.assign(label=[_label(tables, row) for row in records(rows)], lineup="")
    for lineup in comparable(rows, "system", by=["model"]):
        rows.loc[lineup.index, "lineup"] = str(list(lineup["label"]))
    shown = set()
    for group in tables.over_languages(rows, "system", by=["model", "lineup"]):
        model = (group.first["model"], group.first["protocol"], group.corpus)
        yield from _lineup_items(tables, group, is_first=model not in shown)
        shown.add(model)
    if len(left_out):
        frame = text_frame(left_out, {"Language": "language", "System": tables.labels.system, "Why": "note"})
        note = "These stand beside no other method."
        yield TextTable("all-methods-left-out", "All methods: left out", note, ["all_methods"], frame)
