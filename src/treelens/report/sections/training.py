"""Whether the trained models learned."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from treelens.report import charts, wording
from treelens.report.items import Cell, Items, Plot, Table, alike, formatted, groups, slug, view
from treelens.report.study import Study
from treelens.store.tables import TRAINED

_KINDS = {"parser": "parsers", "lstm": "language models", "word2vec": "Word2Vec", "pos_cpmi": "probes"}
_SIZES = ("sentences", "words", "vocabulary", "epochs")
_POINTS = 60


def _curves(rows: pd.DataFrame, method: str) -> Figure:
    runs = list(groups(rows, TRAINED))
    figure, axes = charts.single(2.2, charts.PAGE if len(runs) > 4 else charts.COLUMN)
    for index, (first, own) in enumerate(runs):
        means = own.groupby(own["step"] // max(1, len(own) // _POINTS))[["step", "loss"]].mean().astype(float)
        style, label = charts.series(index), charts.short(wording.system_name(first, method))
        axes.plot(means["step"], means["loss"], label=label, markevery=(index, 12), **style)
        if len(validated := own.dropna(subset="validation_loss")):
            axes.plot(validated["step"], validated["validation_loss"], color=style["color"], ls="--")
    if rows["validation_loss"].notna().any():
        axes.plot([], color=charts.GREY, ls="--", label="Validation")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set(xlabel="Epoch" if method == "word2vec" else "Step", ylabel="Loss by the word")
    settled = rows.groupby(TRAINED, dropna=False)["loss"].median().max()
    if 0 < 4 * settled < axes.get_ylim()[1]:  # or the first few steps would flatten all the rest
        axes.set_ylim(0, 2 * settled)
    charts.legend(figure)
    return figure


def items(study: Study) -> Items:
    for first, rows in groups(study["training"], ["method", "data_mode"]):
        method = first["method"]
        kind = _KINDS.get(method, "ensembles") + (", paper mode" if first["data_mode"] == "paper" else "")
        columns: dict[str, Cell] = {"Model": "name"}
        columns |= {name.title(): formatted(name, wording.number, ",") for name in _SIZES}
        columns |= {
            "Perplexity": formatted("perplexity", wording.number, ".0f"),
            "Unigram": formatted("unigram_perplexity", wording.number, ".0f"),
            "Own distances": formatted("own_correlation", wording.number),
            "Supervised distances": formatted("supervised_correlation", wording.number),
            "Accuracy": "accuracy",
        }
        rows = rows.assign(name=[wording.system_name(row, method) for row in rows.to_dict("records")])
        note = f"Trained on {first['data']}." if rows["data"].nunique() == 1 else "Each on data of its own."
        note += " Perplexity is on the validation set, as are the distances' rank correlations with gold." * (
            method == "lstm"
        )
        key, loss = slug("training", kind), alike(study["loss"], first, ["method", "data_mode"])
        yield Table(key, f"Training: {kind}", note, ["training"], view(rows, columns))
        note = "Each point is the mean over a run of steps."
        note += " ON-LSTM-SYD's training loss includes its ranking loss." * ("onlstm_syd" in set(rows["model"]))
        yield Plot(key, f"Training curves: {kind}", note, ["loss"], partial(_curves, loss, method))
