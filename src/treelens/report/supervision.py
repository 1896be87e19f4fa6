"""For a read-out that learns from gold trees: how much of its score is the supervision's."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from treelens.core.system import RANDOM_WEIGHTS, UNSEEN_LANGUAGE
from treelens.report import charts, wording
from treelens.report.items import Cell, Items, Plot, TextTable, formatted, slug, text_frame
from treelens.report.rows import Row, groups, records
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
        if curve[column].notna().all():
            axes.axhline(100 * curve[column].iloc[-1], color=charts.GREY, ls=dashes, label=label)
    axes.set(xscale="log", xlabel="Gold trees", ylabel="Mean UUAS (%)")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.tick_params(which="minor", labelbottom=False)
    charts.legend(figure)
    return figure


def supervision(tables: StoredTables, rows: pd.DataFrame, label: str, stem: str) -> Items:
    """One model's variations, on the languages that all of them were run on.

    `label` is what the main variation is called, and `stem` begins the files' names.
    """
    languages_by_variation = [set(variation["language"]) for _, variation in groups(rows, ["variant", "probe"])]
    languages = set.intersection(*languages_by_variation)
    if len(languages_by_variation) < 2 or not languages:
        return
    measures = ["gold_trees", "sentences", "adjacent", "best_head", "uuas", "long_uuas"]
    rows = rows[rows["language"].isin(languages)]
    variations = rows.groupby(["variant", "probe"])
    means = variations[measures].mean().astype(float).reset_index()
    means["variation"] = [_variation(row, label) for row in records(means)]
    means = means.sort_values(["variation", "gold_trees"])
    columns: dict[str, Cell] = {
        "Variation": "variation",
        "Gold trees": formatted("gold_trees", wording.number, ",.0f"),
        "Sentences": formatted("sentences", wording.number, ",.0f"),
        "Adjacent": "adjacent",
        "Best head": "best_head",
        "UUAS": "uuas",
        "Non-adjacent": "long_uuas",
    }
    model = tables.labels.model(rows["model"].iloc[0])
    name, title = slug(stem, model, rows["protocol"].iloc[0]), f"How much supervision matters: {model} {label.lower()}"
    note = (
        f"Means over {wording.quantity(len(languages), 'language')}. "
        "An unseen language gave no tree to the selection set."
    )
    warnings = overlap_warnings(rows)
    if means["sentences"].nunique() > 1:
        warnings.append("The variations are scored on different samples.")
    yield TextTable(name, title, note, ["systems"], text_frame(means, columns), cautions=warnings, rows=rows)
    yield Plot(name, title, note, ["systems"], partial(_draw, means, label), cautions=warnings, rows=rows)
