"""Structural and labelled probes: by language, by layer, and by the amount of supervision."""

from collections.abc import Iterator
from functools import partial

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from treelens.core.system import PRETRAINED, SELECTED
from treelens.report import charts, wording
from treelens.report.findings import mean_score, where
from treelens.report.items import Cell, Items, Plot, TextTable, formatted, slug, text_frame
from treelens.report.rows import ONE_SYSTEM, Row, first_protocol, groups, matching
from treelens.report.stored import CorpusGroup, StoredTables
from treelens.report.supervision import overlap_warnings, supervision

_CORRELATION = formatted("distance_correlation", wording.number)


def _probes(tables: StoredTables) -> pd.DataFrame:
    systems = tables.headlines("systems")
    return systems[systems["method"] == "structural_probe"]


def _main_probes(tables: StoredTables) -> pd.DataFrame:
    """The probes' rows, less the variations that test how much the supervision matters."""
    rows = _probes(tables)
    return rows[(rows["variant"] == PRETRAINED) & (rows["probe"] == SELECTED)]


def _every_layer(tables: StoredTables, group: CorpusGroup) -> pd.DataFrame:
    """The headline's rows, with the UAS and LAS of the first decoding that takes the probe's own root."""
    rows = matching(tables.main_rows("probe_layers"), group.first, ONE_SYSTEM)
    rows = rows[rows["language"].isin(group.rows["language"])]
    labelled = rows[rows["root"] == "predicted"].drop_duplicates(["language", "layer"])
    headlines = rows[rows["headline"].astype(bool)].drop(columns=["uas", "las"])
    return headlines.merge(labelled[["language", "layer", "uas", "las"]], how="left", on=["language", "layer"])


def _note(first: Row) -> str:
    return (
        f"A supervised probe, which used {first['gold_trees']:,} gold trees; its layer was chosen on a tenth of them. "
        f"Protocol {first['protocol']}, {first['decoder']} decoding. UAS and LAS are from the probe's own root and "
        "labels. The distance correlation is Spearman's, over all the words, in sentences of 5 to 50."
    )


def _by_language(group: CorpusGroup, layers: pd.DataFrame, label: str) -> TextTable:
    first, rows, corpus = group
    chosen = layers.loc[layers["chosen"].astype(bool), ["language", "uas", "las", "distance_correlation"]]
    rows = rows.drop(columns=["uas", "las"]).merge(chosen, on="language")
    columns: dict[str, Cell] = {
        "Language": "language",
        "Sentences": "sentences",
        "Layer": "layer",
        "Adjacent": "adjacent",
        "UUAS": "uuas",
        "95% interval": wording.interval,
        "Non-adjacent": "long_uuas",
        "UAS": "uas",
        "LAS": "las",
        "Distance correlation": _CORRELATION,
    }
    name, title = slug("probe", label, first["protocol"], corpus), wording.on_corpus(f"Probe: {label}", corpus)
    frame = text_frame(rows, columns, mean=True)
    return TextTable(
        name, title, _note(first), ["systems", "probe_layers"], frame, cautions=overlap_warnings(rows), rows=rows
    )


def _draw_layers(means: pd.DataFrame, adjacent: float, chosen: int) -> Figure:
    figure, (scores, correlation) = charts.panels(2, 2, 1.8, sharex=True)
    for index, column in enumerate(["uuas", "uas", "las"]):
        scores.plot(means["layer"], 100 * means[column], label=column.upper(), **charts.series(index))
    scores.axhline(100 * adjacent, color=charts.GREY, ls=":", label="Adjacent, UUAS")
    correlation.plot(means["layer"], means["distance_correlation"], **charts.series(6))
    for axes, label in ((scores, "Score (%)"), (correlation, "Distance correlation")):
        axes.axvline(chosen, color=charts.GREY, lw=0.5, label="Chosen layer")
        axes.set(xlabel="Layer", ylabel=label)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    charts.legend(figure)
    return figure


def _by_layer(group: CorpusGroup, layers: pd.DataFrame, label: str) -> Items:
    first, rows, corpus = group
    measures = ["uuas", "long_uuas", "uas", "las", "distance_correlation"]
    means = layers.groupby("layer")[measures].mean().astype(float).reset_index()
    columns: dict[str, Cell] = {
        "Layer": "layer",
        "UUAS": "uuas",
        "Non-adjacent": "long_uuas",
        "UAS": "uas",
        "LAS": "las",
        "Distance correlation": _CORRELATION,
    }
    name = slug("probe-by-layer", label, first["protocol"], corpus)
    title = wording.on_corpus(f"Probe by layer: {label}", corpus)
    note = _note(first)
    bold = {(int(row), 0) for row in means.index[means["layer"] == first["layer"]]}
    cautions = overlap_warnings(rows)
    yield TextTable(name, title, note, ["probe_layers"], text_frame(means, columns), bold, cautions=cautions, rows=rows)
    draw = partial(_draw_layers, means, rows["adjacent"].mean(), first["layer"])
    yield Plot(name, title, note, ["probe_layers"], draw, cautions=cautions, rows=rows)


def items(tables: StoredTables) -> Items:
    for group in tables.by_corpus(_main_probes(tables), ONE_SYSTEM):
        layers, label = _every_layer(tables, group), tables.labels.system(group.first, implied="structural_probe")
        yield _by_language(group, layers, label)
        if layers["layer"].nunique() > 1:
            yield from _by_layer(group, layers, label)
    for _, rows in groups(_probes(tables), ["model", "protocol"]):
        yield from supervision(tables, rows, "Structural probe", "probe-supervision")


def findings(tables: StoredTables) -> Iterator[str]:
    for first, rows, corpus in tables.by_corpus(first_protocol(_main_probes(tables)), ONE_SYSTEM):
        subject = f"The {tables.labels.system(first)}, supervised by {first['gold_trees']:,} trees,"
        yield f"{subject} scores {mean_score(rows)} at layer {first['layer']}, {where(rows, corpus)}."
