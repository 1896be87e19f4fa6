"""For each method, a table and a figure over steps, with a line for each series."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from treelens.analysis.conditions import comparable, counterparts, mean_over_languages
from treelens.report import charts, wording
from treelens.report.cells import channel_cell, interval_cell
from treelens.report.items import Cell, Items, Plot, TextTable, slug, text_frame
from treelens.report.labels import method_label
from treelens.report.rows import Row
from treelens.report.stored import StoredTables


@dataclass(frozen=True)
class _Line:
    """`points` has the means of its `rows` at each step."""

    label: str
    points: pd.DataFrame
    rows: pd.DataFrame

    @property
    def languages(self) -> int:
        return int(self.rows["language"].nunique())


def _label(tables: StoredTables, first: Row) -> str:
    model = tables.fine_tuned_from.get(first["series"], first["series"])
    return tables.labels.system({**first, "model": model}, implied=first["method"])


def _curves(tables: StoredTables) -> pd.DataFrame:
    """The `curves` table, with each relation's recall under `recall NAME`, and the `steps` that a row is joined to."""
    rows = tables.whole("curves").dropna(subset="uuas").assign(steps="")
    for curve in comparable(rows, "model", by=["series"]):
        rows.loc[curve.index, "steps"] = str(list(curve["step"]))
    for relation, recalls in tables.whole("relation_curves").groupby("relation"):
        rows[f"recall {relation}"] = counterparts(rows, recalls)["recall"]
    return rows


def _lines(tables: StoredTables, rows: pd.DataFrame) -> list[_Line]:
    """Each joins checkpoints that were read out alike, on the same sentences, in languages with all its steps."""
    return [_line(tables, alike) for alike in comparable(rows, "language", "model", by=["series", "steps"])]


def _recall_columns(table: pd.DataFrame) -> list[str]:
    return [name for name in table if name.startswith("recall ")]


def _line(tables: StoredTables, rows: pd.DataFrame) -> _Line:
    """The mean over the languages. Only one language's figure has an interval."""
    languages = rows["language"].nunique()
    measures = ["uuas", "low", "high", "adjacent", "attention_uas", *_recall_columns(rows)]
    points = pd.DataFrame(
        {"step": step, "sentences": at_step["sentences"].sum()}
        | {measure: mean_over_languages(at_step, measure) for measure in measures}
        for step, at_step in rows.groupby("step")
    )
    if languages > 1:
        points[["low", "high"]] = float("nan")
    return _Line(_label(tables, rows.iloc[0]), points, rows)


def _draw(lines: list[_Line]) -> Figure:
    every_point = pd.concat(line.points for line in lines)
    titles = {"uuas": "UUAS", "attention_uas": "Attention UAS"}
    titles |= {name: f"Recall of {name.removeprefix('recall ')}" for name in _recall_columns(every_point)}
    titles = {name: title for name, title in titles.items() if name == "uuas" or every_point[name].notna().any()}
    figure, panels = charts.panels(len(titles), 3, 1.6)
    for axes, (measure, title) in zip(panels, titles.items(), strict=True):
        for index, line in enumerate(lines):
            if measure not in line.points:
                continue
            steps, style = line.points["step"].astype(float), charts.series(index)
            axes.plot(steps, 100 * line.points[measure], label=charts.short(line.label), **style)
            if measure == "uuas":
                low, high = 100 * line.points["low"], 100 * line.points["high"]
                axes.fill_between(steps, low, high, color=style["color"], alpha=0.2, lw=0)
                axes.axhline(100 * line.points["adjacent"].iloc[-1], color=charts.GREY, ls=":", label="Adjacent")
        axes.set_title(f"{title} (%)")
        charts.step_axis(axes, every_point["step"])
    charts.legend(figure)
    return figure


def _table(tables: StoredTables, rows: pd.DataFrame) -> pd.DataFrame:
    columns: dict[str, Cell] = {
        "Series": partial(_label, tables),
        "Step": "step",
        "Language": "language",
        "Sentences": "sentences",
        "Adjacent": "adjacent",
        "Head": channel_cell,
        "UUAS": "uuas",
        "95% interval": interval_cell,
        "Cross-validated": "cross_validated",
        "Attention UAS": "attention_uas",
    }
    return text_frame(rows, columns | {name.replace("recall", "Recall of", 1): name for name in _recall_columns(rows)})


def items(tables: StoredTables) -> Items:
    for first, rows, corpus in tables.over_languages(_curves(tables), "system", "sentences", by=["method"]):
        lines = _lines(tables, rows)
        name = slug("curves", first["method"], first["protocol"], corpus)
        title = wording.on_corpus(f"Over training: {method_label(first['method'])}", corpus)
        note = (
            f"Protocol {first['protocol']}. Any head or layer is chosen anew at each step, and for each relation. "
            "A relation's recall is the share of its gold edges that the undirected trees contain."
        )
        sources = ["curves", "relation_curves"]
        yield TextTable(name, title, note, sources, _table(tables, pd.concat(line.rows for line in lines)), rows=rows)
        cautions = []
        if len({(line.languages, count) for line in lines for count in line.points["sentences"]}) > 1:
            cautions.append("The lines are not all scored on the same sentences; the table gives their numbers.")
        if any(line.languages > 1 for line in lines):
            note += " A line is the mean over its languages, whose intervals are in the table."
        else:
            note += " Bands are 95% intervals."
        yield Plot(name, title, note, sources, partial(_draw, lines), cautions=cautions, rows=rows)


def findings(tables: StoredTables) -> Iterator[str]:
    for first, rows, _ in tables.over_languages(_curves(tables), "model", by=["series", "steps"]):
        line = _line(tables, rows)
        start, end = line.points.iloc[0], line.points.iloc[-1]
        course = f"scores {wording.percent(end['uuas'])} at step {end['step']:,.0f}"
        if len(line.points) > 1:
            course += f", from {wording.percent(start['uuas'])} at step {start['step']:,.0f}"
        size = (
            f"{wording.quantity(int(end['sentences']), 'sentence')} in {wording.quantity(line.languages, 'language')}"
        )
        yield (
            f"Along {line.label}, {method_label(first['method'])} {course}, against "
            f"{wording.percent(end['adjacent'])} for adjacent words ({first['protocol']}; {size})."
        )
