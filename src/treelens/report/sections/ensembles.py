"""Ensembles of heads, and how much of their score is the supervision's."""

from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from treelens.report import charts, wording
from treelens.report.items import Cell, Items, Plot, Table, alike, formatted, groups, slug, view
from treelens.report.study import ONE_SYSTEM, Study

_PROBE = "An ensemble is a supervised probe: its weights were learnt from gold trees."
_OVERLAP = "Some of these sentences may be in the selection set, so the figures are inflated."


def main_ensembles(study: Study) -> pd.DataFrame:
    return study["systems"].query(
        "method == 'ensemble' and variant == 'pretrained' and probe in ('selected', 'bundled')"
    )


def _curve(means: pd.DataFrame) -> Figure:
    figure, axes = charts.single(2.3)
    curve = means[(means["variant"] == "pretrained") & (means["probe"] != "unseen-language")].sort_values("gold_trees")
    axes.plot(curve["gold_trees"], 100 * curve["uuas"], label="Ensemble", **charts.series(0))
    for index, row in enumerate(means.drop(curve.index).to_dict("records"), 1):
        axes.plot(row["gold_trees"], 100 * row["uuas"], ls="none", label=row["variation"], **charts.series(index))
    for column, label, dashes in (("best_head", "Best single head", "--"), ("adjacent", "Adjacent", ":")):
        axes.axhline(100 * curve[column].iloc[-1], color=charts.GREY, ls=dashes, label=label)
    axes.set(xscale="log", xlabel="Gold trees", ylabel="Mean UUAS (%)")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.tick_params(which="minor", labelbottom=False)
    charts.legend(figure)
    return figure


def _variation(row: Any) -> str:
    if row["variant"] == "random":
        return "Random weights"
    return "Unseen language" if row["probe"] == "unseen-language" else "Ensemble"


def _variations(rows: pd.DataFrame, key: str, name: str) -> Items:
    kinds = rows.groupby(["variant", "probe"], sort=False)
    shared = set.intersection(*(set(own["language"]) for _, own in kinds))
    if len(kinds) < 2 or not shared:
        return
    measures = ["gold_trees", "sentences", "adjacent", "best_head", "uuas", "long_uuas"]
    means = (
        rows[rows["language"].isin(shared)].groupby(["variant", "probe"])[measures].mean().astype(float).reset_index()
    )
    means["variation"] = list(map(_variation, means.to_dict("records")))
    means = means.sort_values(["variation", "gold_trees"])
    columns: dict[str, Cell] = {
        **{"Variation": "variation", "Gold trees": lambda row: f"{row['gold_trees']:,.0f}"},
        **{"Sentences": lambda row: f"{row['sentences']:,.0f}", "Adjacent": "adjacent", "Best head": "best_head"},
        **{"UUAS": "uuas", "Non-adjacent": "long_uuas"},
    }
    note = (
        f"Means over {wording.counted(len(shared), 'language')}. An unseen language gave no tree to the selection set."
    )
    title = f"How much supervision matters: {name}"
    warned = [_OVERLAP] if (rows["data_mode"] == "overlap").any() else []
    warned += ["The variations are scored on different samples."] if means["sentences"].nunique() > 1 else []
    yield Table(key, title, note, ["systems"], view(means, columns), cautions=warned)
    yield Plot(key, title, note, ["systems"], partial(_curve, means), cautions=warned)


def items(study: Study) -> Items:
    every = study["systems"].query("method == 'ensemble'")
    for first, rows, corpus in study.by_corpus(main_ensembles(study), ONE_SYSTEM):
        name = wording.model_name(first["model"])
        key, title = (
            slug("ensemble", name, first["protocol"], corpus),
            wording.on_corpus(f"Ensemble: {name}", corpus),
        )
        overlap = [_OVERLAP] if first["data_mode"] == "overlap" else []
        note = f"{_PROBE} It used {first['gold_trees']:,}. Protocol {first['protocol']}, {first['decoder']} decoding."
        columns: dict[str, Cell] = {
            **{"Language": "language", "Sentences": "sentences", "Adjacent": "adjacent", "Best head": "best_head"},
            **{"Ensemble": "uuas", "95% interval": wording.interval, "p": formatted("p_adjusted", wording.p_value)},
            "Non-adjacent": "long_uuas",
        }
        yield Table(key, title, note, ["systems"], view(rows, columns, mean=True), cautions=overlap)
        values = rows.set_index("language")[["adjacent", "best_head", "uuas"]]
        draw = partial(charts.dots, values.set_axis(["Adjacent", "Best single head", "Ensemble"], axis=1), "UUAS (%)")
        yield Plot(key, title, note, ["systems"], draw, cautions=overlap)
    for first, _ in groups(every, ["model", "protocol"]):
        name = wording.model_name(first["model"])
        yield from _variations(
            alike(every, first, ["model", "protocol"]), slug("supervision", name, first["protocol"]), name
        )
