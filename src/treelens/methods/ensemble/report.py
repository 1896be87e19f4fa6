"""Ensembles of heads, and how much of their score is the supervision's."""

from collections.abc import Iterator
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from treelens.core.system import PRETRAINED, RANDOM_WEIGHTS
from treelens.report import charts, wording
from treelens.report.findings import mean_score, where
from treelens.report.items import Cell, Items, Plot, TextTable, formatted, slug, text_frame
from treelens.report.rows import ONE_SYSTEM, Row, first_protocol, groups, matching, records
from treelens.report.stored import CorpusGroup, StoredTables

_SUPERVISED = "An ensemble is a supervised probe: its weights were learnt from gold trees."
_OVERLAP = "Some of these sentences may be in the selection set, so the figures are inflated."


def _ensembles(tables: StoredTables) -> pd.DataFrame:
    systems = tables.headlines("systems")
    return systems[systems["method"] == "ensemble"]


def _main_ensembles(tables: StoredTables) -> pd.DataFrame:
    """Without the variations that test how much the supervision matters."""
    rows = _ensembles(tables)
    return rows[(rows["variant"] == PRETRAINED) & rows["probe"].isin(["selected", "bundled"])]


def _overlap_warnings(rows: pd.DataFrame) -> list[str]:
    return [_OVERLAP] if (rows["data_mode"] == "overlap").any() else []


def _by_language(tables: StoredTables, group: CorpusGroup) -> Items:
    first, rows, corpus = group
    model, warnings = tables.labels.model(first["model"]), _overlap_warnings(rows)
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
    directed = matching(tables.all_rows("directed_trees"), first, ONE_SYSTEM).query("root == 'predicted'")
    rows = rows.assign(own_uas=rows["language"].map(directed.groupby("language")["uas"].first()).astype(float))
    yield TextTable(
        name, title, note, ["systems", "directed_trees"], text_frame(rows, columns, mean=True), cautions=warnings
    )
    series = {"adjacent": "Adjacent", "best_head": "Best single head", "uuas": "Ensemble"}
    values = rows.set_index("language")[list(series)].rename(columns=series)
    yield Plot(name, title, note, ["systems"], partial(charts.dots, values, "UUAS (%)"), cautions=warnings)


def _variation(row: Row) -> str:
    if row["variant"] == RANDOM_WEIGHTS:
        return "Random weights"
    return "Unseen language" if row["probe"] == "unseen-language" else "Ensemble"


def _draw_supervision(means: pd.DataFrame) -> Figure:
    figure, axes = charts.single(2.3)
    curve = means[means["variation"] == "Ensemble"].sort_values("gold_trees")
    axes.plot(curve["gold_trees"], 100 * curve["uuas"], label="Ensemble", **charts.series(0))
    for index, row in enumerate(records(means.drop(curve.index)), 1):
        axes.plot(row["gold_trees"], 100 * row["uuas"], ls="none", label=row["variation"], **charts.series(index))
    for column, label, dashes in (("best_head", "Best single head", "--"), ("adjacent", "Adjacent", ":")):
        axes.axhline(100 * curve[column].iloc[-1], color=charts.GREY, ls=dashes, label=label)
    axes.set(xscale="log", xlabel="Gold trees", ylabel="Mean UUAS (%)")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.tick_params(which="minor", labelbottom=False)
    charts.legend(figure)
    return figure


def _supervision(tables: StoredTables, rows: pd.DataFrame) -> Items:
    """One model's variations, on the languages that all of them were run on."""
    languages_by_variation = [set(variation["language"]) for _, variation in groups(rows, ["variant", "probe"])]
    languages = set.intersection(*languages_by_variation)
    if len(languages_by_variation) < 2 or not languages:
        return
    measures = ["gold_trees", "sentences", "adjacent", "best_head", "uuas", "long_uuas"]
    variations = rows[rows["language"].isin(languages)].groupby(["variant", "probe"])
    means = variations[measures].mean().astype(float).reset_index()
    means["variation"] = [_variation(row) for row in records(means)]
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
    name, title = slug("supervision", model, rows["protocol"].iloc[0]), f"How much supervision matters: {model}"
    note = (
        f"Means over {wording.quantity(len(languages), 'language')}. "
        "An unseen language gave no tree to the selection set."
    )
    warnings = _overlap_warnings(rows)
    if means["sentences"].nunique() > 1:
        warnings.append("The variations are scored on different samples.")
    yield TextTable(name, title, note, ["systems"], text_frame(means, columns), cautions=warnings)
    yield Plot(name, title, note, ["systems"], partial(_draw_supervision, means), cautions=warnings)


def items(tables: StoredTables) -> Items:
    for group in tables.by_corpus(_main_ensembles(tables), ONE_SYSTEM):
        yield from _by_language(tables, group)
    for _, rows in groups(_ensembles(tables), ["model", "protocol"]):
        yield from _supervision(tables, rows)


def findings(tables: StoredTables) -> Iterator[str]:
    for first, rows, corpus in tables.by_corpus(first_protocol(_main_ensembles(tables)), ONE_SYSTEM):
        subject = f"The {tables.labels.system(first)}, a probe supervised by {first['gold_trees']:,} trees,"
        finding = f"{subject} scores {mean_score(rows)} {where(rows, corpus)}"
        if rows["best_head"].notna().any():
            finding += f"; the best head, {mean_score(rows, 'best_head')}"
        yield f"{finding}."
