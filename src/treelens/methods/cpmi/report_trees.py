"""What PMI's trees look like: the poster's analyses of perplexity, arc length, relations and agreement."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from treelens.core.table import names
from treelens.methods.attention.report_relations import main_relations
from treelens.methods.cpmi import ESTIMATE
from treelens.methods.cpmi.report import kin_rows
from treelens.report import charts, rare, wording
from treelens.report.cells import p_cell
from treelens.report.items import Cell, Items, Plot, TextTable, formatted, slug, text_frame
from treelens.report.rows import groups, wide
from treelens.report.stored import StoredTables

_LONGEST_ARC = 8


def _labelled(tables: StoredTables, name: str, protocol: str) -> pd.DataFrame:
    """A table's rows under the protocol, with a `label` that tells apart each system in each language."""
    rows = kin_rows(tables, name)
    rows = rows[rows["protocol"] == protocol]
    varying = [column for column in ("system", "language") if rows[column].nunique() > 1] or ["system"]
    named = rows.assign(language=rows["language"].map(wording.language))
    return rows.assign(label=[", ".join(parts) for parts in named[varying].to_numpy()])


def _protocol_note(protocol: str) -> str:
    return f"Protocol {protocol}; each system is on its own sentences."


def _draw_perplexity(rows: pd.DataFrame) -> Figure:
    systems = rows.groupby("label", sort=False)
    figure, axes = charts.panels(len(systems), 4, 1.5, sharey=True)
    for panel, (label, sentences) in zip(axes, systems, strict=True):
        x, y = np.log(sentences["pseudo_perplexity"]), 100 * sentences["uuas"]
        panel.plot(x, y, ".", color=charts.COLOURS[0], alpha=0.7 if len(sentences) < 200 else 0.25, mew=0, ms=5)
        if x.nunique() > 2:
            ends = [x.min(), x.max()]
            panel.plot(ends, np.polyval(np.polyfit(x, y, 1), ends), color=charts.COLOURS[1])
        panel.set(title=charts.short(label), ylim=(-3, 103))
    figure.supxlabel("Log pseudo-perplexity, by the word")
    figure.supylabel("Sentence UUAS (%)")
    return figure


def _perplexity(tables: StoredTables, protocol: str) -> Items:
    sentences = _labelled(tables, "perplexity", protocol).dropna(subset="uuas")
    if sentences.empty:
        return
    name, title = slug("perplexity", protocol), "Accuracy against pseudo-perplexity"
    note = f"A point is one sentence, and the line is the least-squares fit. {_protocol_note(protocol)}"
    yield Plot(name, title, note, ["perplexity"], partial(_draw_perplexity, sentences), rows=sentences)
    columns: dict[str, Cell] = {
        "System": "label",
        "Sentences": "sentences",
        "Pearson": formatted("pearson", wording.number),
        "p (Pearson)": p_cell("pearson_p"),
        "Spearman": formatted("spearman", wording.number),
        "p (Spearman)": p_cell("spearman_p"),
    }
    note = f"The correlation of a sentence's UUAS with its log pseudo-perplexity. {_protocol_note(protocol)}"
    frame = text_frame(_labelled(tables, "perplexity_correlation", protocol), columns)
    yield TextTable(name, title, note, ["perplexity_correlation"], frame, rows=sentences)


def _draw_arc_lengths(rows: pd.DataFrame) -> Figure:
    systems = rows.assign(length=rows["length"].clip(upper=_LONGEST_ARC)).groupby("label", sort=False)
    figure, axes = charts.panels(len(systems), 3 if len(systems) < 10 else 4, 1.2, sharex=True, sharey=True)
    for panel, (label, arcs) in zip(axes, systems, strict=True):
        counts = arcs.groupby("length")[["gold", "predicted"]].sum().astype(float)
        shares, lengths = 100 * counts / counts.sum(), counts.index.to_numpy(float)
        panel.bar(lengths - 0.2, shares["gold"], 0.4, color="#bbbbbb", label="Gold")
        panel.bar(lengths + 0.2, shares["predicted"], 0.4, color=charts.COLOURS[0], label="Decoded")
        panel.set_title(charts.short(label), size=7)
        panel.set_xticks(range(1, _LONGEST_ARC + 1), [*map(str, range(1, _LONGEST_ARC)), f"≥{_LONGEST_ARC}"])
    figure.supxlabel("Arc length in words")
    figure.supylabel("Share of arcs (%)")
    charts.legend(figure)
    return figure


def _arcs(tables: StoredTables, protocol: str) -> Items:
    relations, note = _labelled(tables, "relations", protocol), _protocol_note(protocol)
    if relations.empty:
        return
    draw = partial(_draw_arc_lengths, _labelled(tables, "arc_lengths", protocol))
    yield Plot(slug("arc-lengths", protocol), "Arc lengths", note, ["arc_lengths"], draw, rows=relations)
    for recall, total, arcs in (("recall", "total", "all arcs"), ("long_recall", "long_total", "arcs longer than one")):
        shown, systems = main_relations(relations), relations["label"].unique()
        recalls, counts = (wide(shown, "relation", "label", name).reindex(columns=systems) for name in (recall, total))
        cells = (100 * recalls).map(lambda percent: wording.number(percent, ".0f"))
        draw = partial(rare.matrix, 100 * recalls, counts, "Recall (%)", cells)
        name, title = slug("pmi-relations", arcs, protocol), f"Recall by relation: {arcs}"
        yield Plot(name, title, f"{note} {rare.FIGURE_NOTE}", ["relations"], draw, rows=relations)


def _agreement(tables: StoredTables, rows: pd.DataFrame) -> Items:
    language, protocol = rows["language"].iloc[0], rows["protocol"].iloc[0]
    others = pd.DataFrame({column: rows[f"other_{column}"] for column in names(ESTIMATE)})
    shown = pd.concat([rows, rows.assign(**others)])
    rows = rows.assign(
        one=tables.labels.systems(rows, implied="cpmi"), other=tables.labels.systems(others, implied="cpmi")
    )
    name, title = slug("agreement", language, protocol), f"Agreement between systems: {wording.language(language)}"
    note = f"The Jaccard index of two systems' edges, on the sentences that both scored; protocol {protocol}."
    # This table names no variant, so two variants of a plug-in's method could not be told apart in a grid.
    if len(rows) > 1 and not rows.duplicated(["one", "other"]).any():
        grid = wide(rows, "other", "one", "jaccard")
        draw = partial(charts.matrix, grid, "Jaccard index", grid.map(wording.number))
        yield Plot(name, title, note, ["agreement"], draw, rows=shown)
    columns: dict[str, Cell] = {
        "System": "one",
        "Other system": "other",
        "Sentences": "sentences",
        "Jaccard": formatted("jaccard", wording.number),
    }
    yield TextTable(name, title, note, ["agreement"], text_frame(rows, columns), rows=shown)


def items(tables: StoredTables) -> Items:
    for protocol in kin_rows(tables, "systems")["protocol"].unique():
        yield from _perplexity(tables, protocol)
        yield from _arcs(tables, protocol)
    for _, rows in groups(tables.headlines("agreement"), ["language", "protocol"]):
        yield from _agreement(tables, rows)
