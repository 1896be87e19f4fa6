"""A model's methods side by side."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from treelens.core.columns import SCORER
from treelens.core.readings import GOLD_ROOT
from treelens.core.table import names
from treelens.report import charts, wording
from treelens.report.items import Cell, Items, Plot, TextTable, formatted, slug, text_frame
from treelens.report.rows import Row, groups, matching, records
from treelens.report.stored import StoredTables


def _label(tables: StoredTables, row: Row) -> str:
    """The system's label without its model, which the table's title names."""
    label = tables.labels.system(row).removeprefix(tables.labels.model(row["model"])).strip()
    return label[:1].upper() + label[1:]


def _uas(row: Row) -> str:
    from_gold_root = wording.text(row["uas_root"]) == GOLD_ROOT
    return wording.percent(row["uas"]) + (" (gold root)" if from_gold_root else "")


def _table(tables: StoredTables, rows: pd.DataFrame) -> pd.DataFrame:
    columns: dict[str, Cell] = {
        "Language": "language",
        "Method": partial(_label, tables),
        "Sentences": "sentences",
        "Head": wording.channel,
        "Decoder": "decoder",
        "Adjacent": "adjacent",
        "UUAS": "uuas",
        "95% interval": wording.interval,
        "Cross-validated": "cross_validated",
        "Non-adjacent": "long_uuas",
        "UAS": _uas,
        "LAS": "las",
        "Gold trees": formatted("gold_trees", wording.number, ","),
        "Seconds a sentence": formatted("seconds_per_sentence", wording.number, ".3f"),
        "Seconds of training": formatted("training_seconds", wording.number, ",.0f"),
        "Device": "device",
        "Note": "note",
    }
    return text_frame(rows, columns)


def _draw(rows: pd.DataFrame) -> Figure:
    """Each method's mean over the languages. Only one language's figures have intervals."""
    measures = ["uuas", "low", "high", "long_uuas", "adjacent", "gold_trees"]
    means = rows.groupby("label", sort=False)[measures].mean().astype(float).sort_values("uuas")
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
    square = pd.DataFrame("", labels, [str(number) for number in range(1, len(labels) + 1)])
    square.iloc[:, :] = np.where(np.eye(len(labels)), "–", "")
    for first, rows in groups(pairs, ["one", "other"]):
        one, other = labels.index(first["one"]), labels.index(first["other"])
        agreement = wording.percent(rows["shared"].sum() / max(1, rows["edges"].sum()))
        square.iloc[one, other] = square.iloc[other, one] = agreement
    square.insert(0, "Method", [f"{number}. {label}" for number, label in enumerate(labels, 1)])
    return square


def items(tables: StoredTables) -> Items:
    for first, rows, corpus in tables.by_corpus(tables.main_rows("all_methods"), ["model", "protocol"]):
        model, protocol = tables.labels.model(first["model"]), first["protocol"]
        name, title = slug("all-methods", model, protocol, corpus), wording.on_corpus(f"All methods: {model}", corpus)
        note = (
            f"Protocol {protocol}, on the sentences that all of a language's methods were given. A head or layer with "
            "a cross-validated figure is the best on these sentences, and so is the one behind its UAS. Times are "
            "those of whole jobs, with the loading of the model and any stored attention or states that they read."
        )
        yield TextTable(name, title, note, ["all_methods"], _table(tables, rows), rows=rows)

        scored = rows.dropna(subset="uuas")
        scored = scored.assign(label=[_label(tables, row) for row in records(scored)])
        scored = scored[scored.groupby("language")["label"].transform("size") == scored["label"].nunique()]
        if len(scored):
            note = "Each bar is a mean over the languages, on the sentences that all the methods were given."
            yield Plot(name, title, note, ["all_methods"], partial(_draw, scored), rows=scored)

        pairs = matching(tables.main_rows("method_agreement"), first, ["model", "protocol"])
        pairs = pairs[pairs["language"].isin(rows["language"])]
        if len(pairs):
            yield TextTable(
                slug("method-agreement", model, protocol, corpus),
                wording.on_corpus(f"Agreement between methods: {model}", corpus),
                f"The percentage of one method's edges that the other's trees have too, under protocol {protocol}.",
                ["method_agreement"],
                _agreement(tables, pairs),
                rows=rows,
            )
