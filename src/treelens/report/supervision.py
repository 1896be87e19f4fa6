"""For a read-out that learns from gold trees: how much of its score is the supervision's."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from treelens.analysis.conditions import comparable, mean_over_languages
from treelens.core.system import RANDOM_WEIGHTS, UNSEEN_LANGUAGE, probe_parts
from treelens.report import charts, wording
from treelens.report.cells import (
    count_cell,
)
from treelens.report.items import Cell, Items, Plot, TextTable, slug, text_frame
from treelens.report.rows import Row, records
from treelens.report.stored import StoredTables

_OVERLAP = "Some of these sentences may be in the selection set, so the figures are inflated."


def overlap_warnings(rows: pd.DataFrame) -> list[str]:
    return [_OVERLAP] if (rows["data_mode"] == "overlap").any() else []


def _variation(row: Row, label: str) -> str:
    if row["variant"] == RANDOM_WEIGHTS:
        return "Random weights"
    return "Unseen language" if row["probe"] == UNSEEN_LANGUAGE else label


def _draw(means: pd.DataFrame, main: str) -> Figure:
    figure, axes = charts.single(2.3)
    curve = means[means["variation"] == main].sort_values("gold_trees")
    axes.plot(curve["gold_trees"], 100 * curve["uuas"], label=main, **charts.series(0))
    for index, row in enumerate(records(means.drop(curve.index)), 1):
        axes.plot(row["gold_trees"], 100 * row["uuas"], ls="none", label=row["variation"], **charts.series(index))
    for column, label, dashes in (("best_head", "Best single head", "--"), ("adjacent", "Adjacent", ":")):
        if len(curve) and curve[column].notna().all():
            axes.axhline(100 * curve[column].iloc[-1], color=charts.GREY, ls=dashes, label=label)
    axes.set(xscale="log", xlabel="Gold trees", ylabel="Mean UUAS (%)")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.tick_params(which="minor", labelbottom=False)
    charts.legend(figure)
    return figure


def _means(rows: pd.DataFrame) -> Iterator[dict[str, Any]]:
    for variation in comparable(rows, "language"):
        measures = ["gold_trees", "sentences", "adjacent", "best_head", "uuas", "long_uuas"]
        means = {measure: mean_over_languages(variation, measure) for measure in measures}
        yield dict(variation[["variant", "probe"]].iloc[0]) | means


def supervision(tables: StoredTables, rows: pd.DataFrame, label: str, stem: str) -> Items:
    """Each model's variations. `label` is what the main one is called, and `stem` begins the files' names."""
    rows = rows.assign(training_data=[probe_parts(probe)[1] for probe in rows["probe"]]).dropna(subset="uuas")
    for variations in comparable(rows, "language", "training", by=["training_data"]):
        yield from _variations(tables, variations, label, stem)


def _variations(tables: StoredTables, rows: pd.DataFrame, label: str, stem: str) -> Items:
    """In the languages where all of them were scored on the same sentences."""
    count = len(rows.drop_duplicates(["variant", "probe"]))
    languages = [alike for alike in comparable(rows, "training") if len(alike) == count]
    if count < 2 or not languages:
        return
    rows = pd.concat(languages)
    means = pd.DataFrame(_means(rows))
    means["variation"] = [_variation(row, label) for row in records(means)]
    means = means.sort_values(["variation", "gold_trees"])
    columns: dict[str, Cell] = {
        "Variation": "variation",
        "Gold trees": count_cell("gold_trees"),
        "Sentences": count_cell("sentences"),
        "Adjacent": "adjacent",
        "Best head": "best_head",
        "UUAS": "uuas",
        "Non-adjacent": "long_uuas",
    }
    model = tables.labels.model(rows["model"].iloc[0])
    if data := rows["training_data"].iloc[0]:
        model += f" (from {data})"
    name, title = slug(stem, model, rows["protocol"].iloc[0]), f"How much supervision matters: {model} {label.lower()}"
    note = (
        f"Means over {wording.quantity(len(languages), 'language')}, where all have the same sentences. "
        "An unseen language gave no tree to the selection set."
    )
    warnings = overlap_warnings(rows)
    yield TextTable(name, title, note, ["systems"], text_frame(means, columns), cautions=warnings, rows=rows)
    yield Plot(name, title, note, ["systems"], partial(_draw, means, label), cautions=warnings, rows=rows)
