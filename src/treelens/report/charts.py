"""The figures' common style, and the kinds of chart that several sections draw. Sizes are in inches, as printed."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from treelens.core.columns import REFERENCE_BASELINE
from treelens.report import wording
from treelens.report.labels import REFERENCE_LABEL

COLUMN, PAGE = 3.3, 6.8
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
"""Okabe and Ito's, which stay apart under colour blindness. Markers tell series apart in grey too."""
_MARKERS = "os^DvPX*<>"
GREY = "#777777"
_WIDE_RANGE = 100
"""Steps whose largest is this many times the smallest are drawn on a logarithmic axis."""
STYLE: dict[Any, Any] = {
    "font.size": 8,
    "figure.labelsize": 8,
    # Otherwise a user's matplotlibrc could give a figure that has been laid out a new layout engine.
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "axes.titlesize": 8,
    "axes.titlepad": 3,
    "axes.labelsize": 8,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "xtick.major.size": 2,
    "ytick.major.size": 2,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "savefig.dpi": 300,
}


def series(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def short(name: Any) -> str:
    """A label that cannot crowd the plot out."""
    text = str(name)
    return text if len(text) <= 44 else f"{text[:21]}…{text[-22:]}"


def _longest(names: Iterable[Any]) -> int:
    return max(len(short(name)) for name in names)


def cells_image(
    axes: Axes, values: Any, from_bottom: bool = False, colours: str = "viridis", **scale: Any
) -> AxesImage:
    """A grid whose cells count downwards from 0, or `from_bottom` upwards from 1.

    A PDF then holds a few pixels a cell: enough that no viewer blurs them, and far quicker than resampling for print.
    """
    grid = np.asarray(values, float)
    rows, columns = grid.shape
    extent = (0.5, columns + 0.5, 0.5, rows + 0.5) if from_bottom else (-0.5, columns - 0.5, rows - 0.5, -0.5)
    return axes.imshow(
        grid.repeat(8, 0).repeat(8, 1),
        colours,
        origin="lower" if from_bottom else "upper",
        extent=extent,
        aspect="auto",
        interpolation="none",
        **scale,
    )


def panels(count: int, columns: int, height: float, **shared: Any) -> tuple[Figure, list[Axes]]:
    """`height` is one row's."""
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(COLUMN if count == 1 else PAGE, rows * height + 0.6), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).ravel())
    for unused in range(count, len(axes)):
        axes[unused].remove()
        axes[unused - columns].xaxis.set_tick_params(labelbottom=True)
    return figure, axes[:count]


def single(height: float, width: float = COLUMN) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots()


def legend(figure: Figure) -> None:
    """Above the panels, with each label once, in as many columns as fit."""
    handles = {}
    for axes in figure.axes:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            handles[label] = handle
    entry_width = 0.4 + 0.052 * max(map(len, handles), default=0)
    columns = max(1, int(figure.get_figwidth() / entry_width))
    figure.legend(
        handles.values(), handles, loc="outside upper center", ncols=columns, columnspacing=1, handletextpad=0.4
    )
    figure.set_figheight(figure.get_figheight() + 0.15 * math.ceil(len(handles) / columns))


def name_ticks(axes: Axes, names: Sequence[Any], room: float, first: int = 0) -> None:
    """On the x axis from `first` on, slanted unless they fit in `room`."""
    places, labels = range(first, first + len(names)), [short(name) for name in names]
    if 0.07 * _longest(names) * len(names) > room:
        axes.set_xticks(places, labels, rotation=45, ha="right", rotation_mode="anchor")
    else:
        axes.set_xticks(places, labels)


def step_axis(axes: Axes, steps: pd.Series) -> None:
    positive = steps[steps > 0]
    if len(positive) and positive.max() >= _WIDE_RANGE * positive.min():
        axes.set_xscale("symlog", linthresh=positive.min())
        axes.xaxis.set_major_formatter("{x:,.0f}")
    else:
        axes.locator_params(axis="x", nbins=4, integer=True)
    axes.set_xlabel("Step")


def dots(values: pd.DataFrame, label: str, bounds: Sequence[pd.DataFrame] = ()) -> Figure:
    """Shares, shown in percent: a place for each row and a series for each column.

    The reference baseline's column is a grey bar. `bounds` are the intervals' lower and upper ends, if there are any.
    """
    dotted = [name for name in values if name != REFERENCE_LABEL]
    width = PAGE if len(values) * max(1, len(dotted)) > 12 else COLUMN
    figure, axes = single(2.3 + 0.035 * _longest(values.index), width)
    places = np.arange(len(values))
    if len(dotted) > 2:
        for place in places[1::2]:
            axes.axvspan(place - 0.5, place + 0.5, color="#f0f0f0", lw=0, zorder=0)
    if REFERENCE_LABEL in values:
        axes.hlines(100 * values[REFERENCE_LABEL], places - 0.4, places + 0.4, GREY, label=REFERENCE_LABEL)
    for index, name in enumerate(dotted):
        shift = 0.7 * (index - (len(dotted) - 1) / 2) / len(dotted)
        errors = [100 * (bound[name] - values[name]).abs() for bound in bounds] or None
        axes.errorbar(places + shift, 100 * values[name], errors, ls="none", lw=0.8, label=short(name), **series(index))
    name_ticks(axes, list(values.index), width - 0.5)
    axes.set(ylabel=label, xlim=(-0.6, len(values) - 0.4), axisbelow=True)
    axes.grid(axis="y", lw=0.3)
    legend(figure)
    return figure


def against_baseline(by_language: pd.DataFrame, label: str) -> Figure:
    """One system's UUAS with its intervals, from its rows of the `systems` table, indexed by language."""
    by_language = by_language.rename(wording.language)
    values = pd.DataFrame({label: by_language["uuas"], REFERENCE_LABEL: by_language[REFERENCE_BASELINE]})
    return dots(values, "UUAS (%)", [by_language[end].to_frame(label) for end in ("low", "high")])


def _ink(image: AxesImage, value: float) -> str:
    """A colour that can be read on that value's cell."""
    if np.isnan(value):
        return GREY
    brightness = np.dot(image.to_rgba(np.array(value))[:3], (0.3, 0.59, 0.11))
    return "k" if brightness > 0.5 else "w"


def _write_cells(axes: Axes, image: AxesImage, values: pd.DataFrame, cells: pd.DataFrame) -> None:
    for (row, column), value in np.ndenumerate(values.to_numpy(float)):
        if text := cells.iat[row, column]:
            axes.text(column, row, text, ha="center", va="center", size=6, color=_ink(image, value), in_layout=False)


def _matrix_margins(cells: pd.DataFrame) -> float:
    return 1.0 + 0.05 * _longest(cells.index)


def _cell_width(cells: pd.DataFrame) -> float:
    return 0.05 * float(cells.map(len).max(axis=None))


def cells_fit(cells: pd.DataFrame) -> bool:
    """Whether `matrix` has room for their text."""
    return _matrix_margins(cells) + _cell_width(cells) * len(cells.columns) <= PAGE


def matrix(
    values: pd.DataFrame, label: str, cells: pd.DataFrame, x_label: str = "", y_label: str = "", **scale: Any
) -> Figure:
    """A heat map of `values`, with the text of `cells` in it if that fits. `label` is the colour bar's."""
    rows, columns = values.shape
    cells = cells.set_axis(values.index)
    width = min(PAGE, max(COLUMN, _matrix_margins(cells) + columns * max(0.36, _cell_width(cells) + 0.05)))
    figure, axes = single(max(1.7, 0.6 + 0.04 * _longest(values.columns) + 0.21 * rows), width)
    image = cells_image(axes, values, **scale)
    if cells_fit(cells):
        _write_cells(axes, image, values, cells)
    name_ticks(axes, list(values.columns), width - _matrix_margins(cells))
    axes.set_yticks(range(rows), [short(name) for name in values.index])
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[:].set_visible(False)
    figure.colorbar(image, label=label, pad=0.015, aspect=8 + 1.5 * rows)
    return figure
