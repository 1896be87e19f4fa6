"""A fair test of left-to-right models, and where attention goes when it goes to no word in particular."""

from collections.abc import Iterator
from functools import partial

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from treelens.core.columns import SCORER
from treelens.core.table import names
from treelens.methods.attention.report import attention_rows
from treelens.report import charts, wording
from treelens.report.findings import mean_score, where
from treelens.report.items import Cell, Items, Plot, TextTable, slug, text_frame
from treelens.report.rows import first_protocol, groups
from treelens.report.stored import StoredTables

_SINKS = {"special_tokens": "To special tokens", "first_word": "To the first word"}


def _like_for_like(tables: StoredTables, rows: pd.DataFrame) -> TextTable:
    protocol = rows["protocol"].iloc[0]
    usual = attention_rows(tables.headlines("systems"))[
        ["language", "model", "protocol", "symmetrisation", "direction", "root"]
    ]
    columns: dict[str, Cell] = {
        "Language": "language",
        "Model": lambda row: tables.labels.model(row["model"]),
        "Reads": lambda row: "left to right" if row["left_to_right"] else "both ways",
        "Sentences": "sentences",
        "Adjacent": "adjacent",
        "Its usual read-out": wording.read_out,
        "UUAS so": "usual_uuas",
        "Lower triangle": "uuas",
        "Head": wording.channel,
        "95% interval": wording.interval,
        "Cross-validated": "cross_validated",
    }
    note = (
        f"Protocol {protocol}. A left-to-right model attends only to earlier words, so here every model is also "
        "limited to that lower triangle of its matrices, and decoded by the maximum spanning tree."
    )
    frame = text_frame(rows.merge(usual, on=["language", "model", "protocol"]), columns)
    return TextTable(
        slug("like-for-like", protocol), "Like for like", note, ["like_for_like", "systems"], frame, rows=rows
    )


def _draw_sinks(heads: pd.DataFrame) -> Figure:
    figure, axes = charts.panels(len(_SINKS), len(_SINKS), 1.9, sharey=True)
    for panel, (column, title) in zip(axes, _SINKS.items(), strict=True):
        grid = heads.pivot_table(column, "layer", "head").reindex(range(1, heads["layer"].max() + 1))
        image = charts.cells_image(panel, 100 * grid, from_bottom=True, vmin=0, vmax=100)
        panel.set(title=title, xlabel="Attention head")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        panel.yaxis.set_major_locator(MaxNLocator(integer=True))
        panel.spines[:].set_visible(False)
    axes[0].set_ylabel("Layer")
    figure.colorbar(image, ax=axes, label="Share of attention (%)", pad=0.015)
    return figure


def _sinks(tables: StoredTables, sinks: pd.DataFrame) -> Items:
    one_system = ["language", "model"]
    means = sinks.groupby(one_system, sort=False)[list(_SINKS)].mean().reset_index()
    best = first_protocol(attention_rows(tables.headlines("systems")))
    rows = best.merge(sinks, on=[*one_system, "layer", "head"], suffixes=("", "_of_sinks"))
    columns: dict[str, Cell] = {
        "Language": "language",
        "Model": lambda row: tables.labels.system(row, implied="attention"),
        "All heads: special tokens": "special_tokens_mean",
        "All heads: first word": "first_word_mean",
        "Best head": wording.channel,
        "Its special tokens": "special_tokens",
        "Its first word": "first_word",
        "Its trees with that word as hub": "first_word_hub",
    }
    note = "The mean share of a word's attention. For a left-to-right model, the special token is the one at its start."
    frame = text_frame(rows.merge(means, on=one_system, suffixes=("", "_mean")), columns)
    yield TextTable("sinks", "Attention sinks", note, ["sinks", "systems"], frame, rows=rows)
    for first, heads in groups(sinks, names(SCORER)):
        label = tables.labels.system(first, implied="attention")
        note = "The mean share of a word's attention."
        yield Plot(
            slug("sinks", label), f"Attention sinks: {label}", note, ["sinks"], partial(_draw_sinks, heads), rows=heads
        )


def items(tables: StoredTables) -> Items:
    for _, rows in groups(tables.all_rows("like_for_like"), ["protocol"]):
        yield _like_for_like(tables, rows)
    sinks = attention_rows(tables.all_rows("sinks"))
    if len(sinks):
        yield from _sinks(tables, sinks)


def findings(tables: StoredTables) -> Iterator[str]:
    rows = first_protocol(tables.all_rows("like_for_like"))
    for first, encoder in groups(rows[~rows["left_to_right"].astype(bool)], ["model"]):
        model = tables.labels.model(first["model"])
        yield (
            f"Limited to earlier words, as a left-to-right model is, the best head of {model} scores "
            f"{mean_score(encoder)} {where(encoder)}, and not {mean_score(encoder, 'usual_uuas')}."
        )
