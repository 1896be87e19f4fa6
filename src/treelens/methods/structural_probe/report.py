"""Structural and labelled probes: by language, by layer, and by the amount of supervision."""

from collections.abc import Iterator
from functools import partial

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from treelens.analysis.conditions import comparable, counterparts, mean_over_languages
from treelens.core.columns import SYSTEM
from treelens.core.system import PRETRAINED, SELECTED
from treelens.core.table import names
from treelens.report import charts, wording
from treelens.report.cells import (
    interval_cell,
)
from treelens.report.findings import against_baseline
from treelens.report.items import Cell, Items, Plot, TextTable, formatted, slug, text_frame
from treelens.report.rows import Row, first_protocol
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
    every_reading = tables.main_rows("probe_layers")
    labelled = every_reading[every_reading["root"] == "predicted"].drop_duplicates(
        [*names(SYSTEM), "protocol", "layer"]
    )
    headlines = group.among(tables.headlines("probe_layers"))
    return headlines.assign(**counterparts(headlines, labelled, "read_out", by=["layer"])[["uas", "las"]])


def _note(first: Row) -> str:
    return (
        f"A supervised probe, which used {first['gold_trees']:,} gold trees; its layer was chosen on a tenth of them. "
        f"Protocol {first['protocol']}, {first['decoder']} decoding. UAS and LAS are from the probe's own root and "
        "labels. The distance correlation is Spearman's, over all the words, in sentences of 5 to 50."
    )


def _by_language(group: CorpusGroup, layers: pd.DataFrame, label: str) -> TextTable:
    first, rows, corpus = group
    rows = rows.assign(**counterparts(rows, layers, by=["layer"])[["uas", "las", "distance_correlation"]])
    columns: dict[str, Cell] = {
        "Language": "language",
        "Sentences": "sentences",
        "Layer": "layer",
        "Adjacent": "adjacent",
        "UUAS": "uuas",
        "95% interval": interval_cell,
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
    means = pd.DataFrame(
        {"layer": languages["layer"].iloc[0], **{name: mean_over_languages(languages, name) for name in measures}}
        for languages in comparable(layers, "language", by=["layer"])
    )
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
    draw = partial(_draw_layers, means, mean_over_languages(rows, "adjacent"), first["layer"])
    yield Plot(name, title, note, ["probe_layers"], draw, cautions=cautions, rows=rows)


def items(tables: StoredTables) -> Items:
    for group in tables.over_languages(_main_probes(tables)):
        layers, label = _every_layer(tables, group), tables.labels.system(group.first, implied="structural_probe")
        yield _by_language(group, layers, label)
        if layers["layer"].nunique() > 1:
            yield from _by_layer(group, layers, label)
    yield from supervision(tables, _probes(tables), "Structural probe", "probe-supervision")


def findings(tables: StoredTables) -> Iterator[str]:
    for first, rows, corpus in tables.over_languages(first_protocol(_main_probes(tables))):
        yield against_baseline(
            rows, f"The {tables.labels.system(first)}, supervised by {first['gold_trees']:,} trees,", corpus
        )
