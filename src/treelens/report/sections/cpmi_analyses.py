"""What PMI's trees look like: the poster's analyses of perplexity, arc length, relations and agreement."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from treelens.report import charts, wording
from treelens.report.items import Cell, Items, Plot, Table, alike, formatted, groups, slug, view
from treelens.report.sections.cpmi import one_matrix
from treelens.report.sections.relations import shown
from treelens.report.study import Study
from treelens.store.tables import PMI_SYSTEM

_LONGEST = 8


def _labelled(table: pd.DataFrame) -> pd.DataFrame:
    """With a `label` that tells apart each system in each language."""
    rows = one_matrix(table)
    several = [name for name in ("system", "language") if rows[name].nunique() > 1] or ["system"]
    return rows.assign(label=[", ".join(names) for names in rows[several].to_numpy()])


def _perplexity(rows: pd.DataFrame) -> Figure:
    systems = rows.groupby("label", sort=False)
    figure, axes = charts.panels(len(systems), 4, 1.5, sharey=True)
    for panel, (label, own) in zip(axes, systems, strict=True):
        x, y = np.log(own["pseudo_perplexity"]), 100 * own["uuas"]
        panel.plot(x, y, ".", color=charts.COLOURS[0], alpha=0.7 if len(own) < 200 else 0.25, mew=0, ms=5)
        if x.nunique() > 2:
            ends = [x.min(), x.max()]
            panel.plot(ends, np.polyval(np.polyfit(x, y, 1), ends), color=charts.COLOURS[1])
        panel.set(title=charts.short(label), ylim=(-3, 103))
    figure.supxlabel("Log pseudo-perplexity, by the word")
    figure.supylabel("Sentence UUAS (%)")
    return figure


def _arc_lengths(rows: pd.DataFrame) -> Figure:
    systems = rows.assign(length=rows["length"].clip(upper=_LONGEST)).groupby("label", sort=False)
    figure, axes = charts.panels(len(systems), 3 if len(systems) < 10 else 4, 1.2, sharex=True, sharey=True)
    for panel, (label, own) in zip(axes, systems, strict=True):
        counts = own.groupby("length")[["gold", "predicted"]].sum().astype(float)
        shares, lengths = 100 * counts / counts.sum(), counts.index.to_numpy(float)
        panel.bar(lengths - 0.2, shares["gold"], 0.4, color="#bbbbbb", label="Gold")
        panel.bar(lengths + 0.2, shares["predicted"], 0.4, color=charts.COLOURS[0], label="Decoded")
        panel.set_title(charts.short(label), size=7)
        panel.set_xticks(range(1, _LONGEST + 1), [*map(str, range(1, _LONGEST)), f"≥{_LONGEST}"])
    figure.supxlabel("Arc length in words")
    figure.supylabel("Share of arcs (%)")
    charts.legend(figure)
    return figure


def _in_percent(values: pd.DataFrame, label: str) -> Figure:
    cells = (100 * values).map(lambda value: wording.number(value, ".0f"))
    return charts.matrix(100 * values, label, cells, vmin=0, vmax=100)


def _other(row: Any) -> str:
    return wording.system_name({name: row[f"other_{name}"] for name in PMI_SYSTEM}, "cpmi")


def _agreement(rows: pd.DataFrame) -> Items:
    records, first = rows.to_dict("records"), rows.iloc[0]
    rows = rows.assign(one=[wording.system_name(row, "cpmi") for row in records], other=list(map(_other, records)))
    key, title = (
        slug("agreement", first["language"], first["protocol"]),
        f"Agreement between systems: {first['language']}",
    )
    note = f"The Jaccard index of two systems' edges, on the sentences that both scored; protocol {first['protocol']}."
    if len(rows) > 1:
        grid = charts.wide(rows, "other", "one", "jaccard")
        yield Plot(
            key, title, note, ["agreement"], partial(charts.matrix, grid, "Jaccard index", grid.map(wording.number))
        )
    columns: dict[str, Cell] = {"System": "one", "Other system": "other", "Sentences": "sentences"}
    yield Table(
        key, title, note, ["agreement"], view(rows, columns | {"Jaccard": formatted("jaccard", wording.number)})
    )


def items(study: Study) -> Items:
    for first, _ in groups(one_matrix(study["systems"]), ["protocol"]):
        protocol = first["protocol"]
        perplexity, arcs, relations, correlations = (
            _labelled(alike(study[name], first, ["protocol"]))
            for name in ("perplexity", "arc_lengths", "relations", "perplexity_correlation")
        )
        under = f"Protocol {protocol}; each system is on its own sentences."
        if len(perplexity := perplexity.dropna(subset="uuas")):
            key, title = slug("perplexity", protocol), "Accuracy against pseudo-perplexity"
            note = f"A point is one sentence, and the line is the least-squares fit. {under}"
            yield Plot(key, title, note, ["perplexity"], partial(_perplexity, perplexity))
            columns: dict[str, Cell] = {"System": "label", "Sentences": "sentences"}
            for name in ("pearson", "spearman"):
                columns[name.title()] = formatted(name, wording.number)
                columns[f"p ({name.title()})"] = formatted(f"{name}_p", wording.p_value)
            note = f"The correlation of a sentence's UUAS with its log pseudo-perplexity. {under}"
            yield Table(key, title, note, ["perplexity_correlation"], view(correlations, columns))
        if len(relations):
            yield Plot(
                slug("arc-lengths", protocol), "Arc lengths", under, ["arc_lengths"], partial(_arc_lengths, arcs)
            )
            labels = relations["label"].unique()
            for column, which in (("recall", "all arcs"), ("long_recall", "arcs longer than one")):
                grid = charts.wide(shown(relations), "label", "relation", column).reindex(labels)
                title, draw = f"Recall by relation: {which}", partial(_in_percent, grid, "Recall (%)")
                yield Plot(slug("pmi-relations", which, protocol), title, under, ["relations"], draw)
    for _, rows in groups(study["agreement"], ["language", "protocol"]):
        yield from _agreement(rows)
