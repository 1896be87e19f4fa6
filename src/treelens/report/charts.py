"""The figures' common style, and the kinds of chart that several sections draw. Sizes are in inches, as printed."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

COLUMN, PAGE = 3.3, 6.8
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
"""Okabe and Ito's, which stay apart under colour blindness. Markers tell series apart in grey too."""
_MARKERS = "os^DvPX*<>"
GREY = "#777777"
STYLE: dict[Any, Any] = {
    **dict.fromkeys(["font.size", "axes.titlesize", "axes.labelsize", "figure.labelsize"], 8),
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize", "legend.fontsize"], 7),
    **dict.fromkeys(["axes.spines.top", "axes.spines.right", "legend.frameon"], False),
    **dict.fromkeys(["xtick.major.size", "ytick.major.size"], 2),
    **{"axes.linewidth": 0.6, "lines.linewidth": 1.1, "lines.markersize": 3.5, "axes.titlepad": 3},
    **{"text.parse_math": False, "pdf.fonttype": 42, "savefig.dpi": 300},
}


def series(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def short(name: Any) -> str:
    """A label that cannot crowd the plot out."""
    return text if len(text := str(name)) <= 44 else f"{text[:21]}…{text[-22:]}"


def cells_image(axes: Axes, values: Any, first: int = 0, **style: Any) -> AxesImage:
    """A grid whose cells count from `first`, downwards from 0 and upwards from 1.

    A PDF then holds a few pixels a cell: enough that no viewer blurs them, and far quicker than resampling for print.
    """
    grid = np.asarray(values, float)
    rows, columns = grid.shape
    edges = (0.5, columns + 0.5, 0.5, rows + 0.5) if first else (-0.5, columns - 0.5, rows - 0.5, -0.5)
    style |= {"origin": "lower" if first else "upper", "extent": edges, "aspect": "auto", "interpolation": "none"}
    return axes.imshow(grid.repeat(8, 0).repeat(8, 1), "viridis", **style)


def panels(count: int, columns: int, height: float, **shared: Any) -> tuple[Figure, list[Axes]]:
    """`height` is one row's."""
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(COLUMN if count == 1 else PAGE, rows * height + 0.6), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).ravel())
    for index in range(count, len(axes)):
        axes[index].remove()
        axes[index - columns].xaxis.set_tick_params(labelbottom=True)
    return figure, axes[:count]


def single(height: float, width: float = COLUMN) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots()


def legend(figure: Figure) -> None:
    """Above the panels, with each label once, in as many columns as fit."""
    found = {
        label: handle for axes in figure.axes for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    columns = max(1, int(figure.get_figwidth() / (0.4 + 0.052 * max(map(len, found), default=0))))
    figure.legend(found.values(), found, loc="outside upper center", ncols=columns, columnspacing=1, handletextpad=0.4)
    figure.set_figheight(figure.get_figheight() + 0.15 * math.ceil(len(found) / columns))


def name_ticks(axes: Axes, names: Sequence[Any], room: float) -> None:
    """On the x axis, upright if they fit in `room`."""
    labels = list(map(short, names))
    slanted: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    crowded = 0.07 * max(map(len, labels)) * len(labels) > room
    axes.set_xticks(range(len(labels)), labels, **(slanted if crowded else {}))


def dots(values: pd.DataFrame, label: str, bounds: tuple[pd.DataFrame, pd.DataFrame] | None = None) -> Figure:
    """Fractions, shown in percent: a place for each row and a series for each column. `Adjacent` is a grey bar."""
    others = [name for name in values if name != "Adjacent"]
    width = PAGE if len(values) * max(1, len(others)) > 12 else COLUMN
    figure, axes = single(2.3 + 0.035 * max(len(short(name)) for name in values.index), width)
    places = np.arange(len(values))
    for place in places[1::2] if len(others) > 2 else []:
        axes.axvspan(place - 0.5, place + 0.5, color="#f0f0f0", lw=0, zorder=0)
    if "Adjacent" in values:
        axes.hlines(100 * values["Adjacent"], places - 0.4, places + 0.4, GREY, label="Adjacent")
    for index, name in enumerate(others):
        shift = 0.7 * (index - (len(others) - 1) / 2) / len(others)
        errors = bounds and [100 * (bound[name] - values[name]).abs() for bound in bounds]
        axes.errorbar(places + shift, 100 * values[name], errors, ls="none", lw=0.8, label=short(name), **series(index))
    name_ticks(axes, list(values.index), width - 0.5)
    axes.set(ylabel=label, xlim=(-0.6, len(values) - 0.4), axisbelow=True)
    axes.grid(axis="y", lw=0.3)
    legend(figure)
    return figure


def matrix(
    values: pd.DataFrame, label: str, cells: pd.DataFrame, names: tuple[str, str] = ("", ""), **scale: Any
) -> Figure:
    """A heat map with text in its cells. `names` label the x and y axes."""
    rows, columns = values.shape
    margins = [0.055 * max(len(short(name)) for name in names_) for names_ in (values.index, values.columns)]
    width = min(PAGE, max(COLUMN, 1.1 + margins[0] + 0.36 * columns))
    figure, axes = single(max(1.7, 0.6 + 0.7 * margins[1] + 0.21 * rows), width)
    image = cells_image(axes, values, **scale)
    room = width - 1.0 - margins[0]
    if room / columns > 0.05 * cells.map(len).max(axis=None):
        for (row, column), value in np.ndenumerate(values.to_numpy(float)):
            if not np.isnan(value):
                light = np.dot(image.to_rgba(value)[:3], (0.3, 0.59, 0.11)) > 0.5
                style: dict[str, Any] = {"size": 6, "color": "k" if light else "w", "in_layout": False}
                axes.text(column, row, cells.iat[row, column], ha="center", va="center", **style)
    name_ticks(axes, list(values.columns), room)
    axes.set_yticks(range(rows), list(map(short, values.index)))
    axes.set(xlabel=names[0], ylabel=names[1])
    axes.spines[:].set_visible(False)
    figure.colorbar(image, label=label, pad=0.015, aspect=8 + 1.5 * rows)
    return figure


def wide(table: pd.DataFrame, index: str, columns: str, values: str) -> pd.DataFrame:
    """A pivot that keeps the order of appearance."""
    return table.pivot(index=index, columns=columns, values=values).loc[table[index].unique(), table[columns].unique()]
