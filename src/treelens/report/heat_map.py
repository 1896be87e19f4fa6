"""UUAS by layer and head, or by layer. It is laid out by hand, so that each language's grid is square."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from treelens.analysis.conditions import like
from treelens.core.columns import REFERENCE_BASELINE
from treelens.report import charts, wording
from treelens.report.items import Box, Panel, Plot, slug
from treelens.report.rows import Row, groups
from treelens.report.stored import StoredTables

# Margins, in inches.
_LEFT, _RIGHT, _BOTTOM, _TITLE, _GAP = 0.42, 0.58, 0.36, 0.3, 0.1


@dataclass(frozen=True)
class _Layout:
    """A figure's size in inches, and a box for each language, in so many columns."""

    width: float
    height: float
    columns: int
    boxes: list[Box]


@dataclass(frozen=True)
class _Scale:
    """In percent: the top of the colour bar, and the baseline in each language."""

    highest: float
    baselines: Sequence[float]


def _squares(count: int) -> _Layout:
    """The layout with a grid of heads for each language."""
    columns = min(count, 6)
    width = charts.COLUMN if count < 3 else charts.PAGE
    step = (width - _LEFT - _RIGHT) / columns
    side = step - _GAP
    height = _BOTTOM + math.ceil(count / columns) * (side + _TITLE)
    boxes = []
    for index in range(count):
        row, column = divmod(index, columns)
        left, bottom = _LEFT + column * step, height - (row + 1) * (side + _TITLE)
        boxes.append((left / width, bottom / height, side / width, side / height))
    return _Layout(width, height, columns, boxes)


def _strips(languages: Sequence[str]) -> _Layout:
    """The layout with a column of layers for each language, and its name below."""
    width = charts.COLUMN if len(languages) < 9 else charts.PAGE
    step = (width - _LEFT - _RIGHT - _GAP) / len(languages)
    bottom = 0.25 + 0.045 * max(len(charts.short(wording.language(language))) for language in languages)
    strip_height = 2.0
    height = bottom + strip_height + _GAP
    boxes = [
        ((_LEFT + index * step) / width, bottom / height, step / width, strip_height / height)
        for index in range(len(languages))
    ]
    return _Layout(width, height, len(languages), boxes)


def _ticks(count: int) -> list[int]:
    step = next(step for step in (1, 2, 4, 8, 16, 32, count) if count <= 5 * step)
    return sorted({1, *range(step, count + 1, step)})


def _best(channels: pd.DataFrame) -> pd.Series:
    return channels.loc[channels["correct"].idxmax()]


def _label_square(axes: Axes, heads: pd.DataFrame, index: int, layout: _Layout) -> None:
    count, best = len(layout.boxes), _best(heads)
    separator = ": " if count == 1 else "\n"
    score = f"{wording.percent(best['uuas'])} at {wording.channel(best)}"
    axes.set_title(f"{charts.short(wording.language(best['language']))}{separator}{score}", size=7, y=1)
    in_last_row = index // layout.columns == (count - 1) // layout.columns
    axes.set_xticks(_ticks(heads["head"].max()) if in_last_row else [])


def _label_strip(axes: Axes, layers: pd.DataFrame, layout: _Layout) -> None:
    _, _, width, _ = layout.boxes[0]
    charts.name_ticks(axes, [wording.language(layers["language"].iloc[0])], room=width * layout.width, first=1)


def _mark_baselines(bar: Axes, baselines: Sequence[float]) -> None:
    for baseline in baselines:
        bar.axhline(baseline, color=charts.COLOURS[1], lw=1.2 if len(baselines) == 1 else 0.5)


def _draw(by_language: Sequence[pd.DataFrame], layout: _Layout, has_heads: bool, scale: _Scale) -> Figure:
    figure = Figure(figsize=(layout.width, layout.height))
    for index, (channels, box) in enumerate(zip(by_language, layout.boxes, strict=True)):
        axes = figure.add_axes(box)
        cells = channels.assign(column=channels["head"].fillna(1))  # a layer is a row of one cell
        grid = 100 * cells.pivot(index="layer", columns="column", values="uuas")
        grid = grid.reindex(range(1, int(cells["layer"].max()) + 1))  # a layer that was not scored stays blank
        image = charts.cells_image(axes, grid, from_bottom=True, vmin=0, vmax=scale.highest)
        best = _best(cells)
        corner = (best["column"] - 0.5, best["layer"] - 0.5)
        axes.add_patch(Rectangle(corner, 1, 1, fill=False, ec="k", lw=1, clip_on=False))
        if has_heads:
            _label_square(axes, channels, index, layout)
        else:
            _label_strip(axes, channels, layout)
        axes.set_yticks([] if index % layout.columns else _ticks(len(grid)))
        axes.spines[:].set_visible(False)
    _, top_row, _, row_height = layout.boxes[0]
    _, bottom, _, _ = layout.boxes[-1]
    bar = (1 - (_RIGHT - 0.02) / layout.width, bottom, 0.09 / layout.width, top_row + row_height - bottom)
    _mark_baselines(figure.colorbar(image, cax=figure.add_axes(bar), label="UUAS (%)").ax, scale.baselines)
    if has_heads:
        middle = 0.5 + (_LEFT - _RIGHT - _GAP) / 2 / layout.width
        figure.supxlabel("Attention head", x=middle, y=0.03 / layout.height)
    figure.supylabel("Layer", x=0.03 / layout.width)
    return figure


def highest_uuas(tables: StoredTables, protocol: str) -> float:
    """The percentage at which every heat map under the protocol ends, so that one colour means one score."""
    rows = tables.headlines("systems", with_series=True)
    rows = rows[(rows["protocol"] == protocol) & rows["layer"].notna()]
    channels = tables.headlines("uuas", with_series=True)
    channels = channels[(channels["protocol"] == protocol) & channels["layer"].notna()]
    return 100 * float(max([0.01, *channels["uuas"].dropna(), *rows[REFERENCE_BASELINE].dropna()]))


def panel(tables: StoredTables, system: Row, channels: pd.DataFrame, other: Row | None = None) -> Panel:
    """For a grid of those `channels` from layer 1 up, whose cells open `system` in its language and protocol."""
    layers = int(channels["layer"].max())
    return Panel(
        language=system["language"],
        system=tables.labels.system(system),
        protocol=system["protocol"],
        layers=layers,
        heads=int(channels["head"].max()) if channels["head"].notna().any() else None,
        blank_layers=sorted(set(range(1, layers)) - set(channels["layer"])),
        other=None if other is None else tables.labels.system(other),
    )


def heat_map(
    tables: StoredTables, rows: pd.DataFrame, corpus: str, cautions: Sequence[str] = (), implied: str | None = None
) -> Plot:
    """From one system's headline rows of the `uuas` table. Its title leaves out the `implied` method."""
    first, by_language = rows.iloc[0], [channels for _, channels in groups(rows, ["language"])]
    label, protocol = tables.labels.system(first, implied), first["protocol"]
    has_heads = wording.channel_kind(first) == "head"
    if has_heads:
        layout = _squares(len(by_language))
        name, title = slug("heads", label, protocol, corpus), f"UUAS by layer and head: {label}"
        note = (
            f"As Figure 1 of Ravishankar et al., but with the heads in their own order; protocol {protocol}. "
            "The best head is outlined."
        )
    else:
        layout = _strips(list(rows["language"].unique()))
        name, title = slug("by-layer", label, protocol, corpus), f"UUAS by layer: {label}"
        note = f"Protocol {protocol}. Each language's best layer is outlined."
    panels = [panel(tables, channels.iloc[0], channels) for channels in by_language]
    systems = like(tables.headlines("systems"), first, "language")
    baselines = 100 * systems.loc[systems["language"].isin(rows["language"]), REFERENCE_BASELINE].dropna()
    note += (
        " All maps under this protocol share their scale, on which an orange line is a language's adjacent baseline."
    )
    draw = partial(_draw, by_language, layout, has_heads, _Scale(highest_uuas(tables, protocol), list(baselines)))
    return Plot(name, wording.on_corpus(title, corpus), note, ["uuas"], draw, panels, cautions=cautions, rows=rows)
