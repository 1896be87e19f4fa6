"""UUAS by layer and head. It is laid out by hand, so that the page can tell which cell a click is in."""

import math
from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from treelens.evaluation.counted import best_rows
from treelens.report import charts, wording
from treelens.report.items import Plot, groups, slug

_LEFT, _RIGHT, _BOTTOM, _TITLE, _GAP = 0.42, 0.58, 0.36, 0.3, 0.1
Box = tuple[float, float, float, float]


def _layout(count: int) -> tuple[tuple[float, float], int, list[Box]]:
    """The figure's size, its columns, and each panel's (left, bottom, width, height) as shares of that size."""
    columns, width = min(count, 6), charts.COLUMN if count < 3 else charts.PAGE
    step = (width - _LEFT - _RIGHT) / columns
    side, rows = step - _GAP, math.ceil(count / columns)
    height = _BOTTOM + rows * (side + _TITLE)
    corners = [
        (_LEFT + index % columns * step, height - (index // columns + 1) * (side + _TITLE)) for index in range(count)
    ]
    return (width, height), columns, [(x / width, y / height, side / width, side / height) for x, y in corners]


def _ticks(count: int) -> list[int]:
    step = next(step for step in (1, 2, 4, 8, 16, 32, count) if count <= 5 * step)
    return sorted({1, *range(step, count + 1, step)})


def _draw(languages: Sequence[pd.DataFrame]) -> Figure:
    size, columns, boxes = _layout(len(languages))
    figure, between = Figure(figsize=size), ": " if len(languages) == 1 else "\n"
    top = 100 * max(0.01, *(heads["uuas"].fillna(0).max() for heads in languages))
    for index, (heads, box) in enumerate(zip(languages, boxes, strict=True)):
        axes, grid = figure.add_axes(box), 100 * heads.pivot(index="layer", columns="head", values="uuas")
        image = charts.cells_image(axes, grid, 1, vmin=0, vmax=top)
        best = best_rows(heads, ["language"]).iloc[0]
        axes.add_patch(
            Rectangle((best["head"] - 0.5, best["layer"] - 0.5), 1, 1, fill=False, ec="k", lw=1, clip_on=False)
        )
        title = f"{charts.short(best['language'])}{between}{wording.percent(best['uuas'])} at {wording.head(best)}"
        axes.set_title(title, size=7, y=1)
        axes.set_xticks(_ticks(grid.shape[1]) if index >= len(languages) - 1 - (len(languages) - 1) % columns else [])
        axes.set_yticks([] if index % columns else _ticks(grid.shape[0]))
        axes.spines[:].set_visible(False)
    bar = (1 - (_RIGHT - 0.02) / size[0], boxes[-1][1], 0.09 / size[0], boxes[0][1] + boxes[0][3] - boxes[-1][1])
    figure.colorbar(image, cax=figure.add_axes(bar), label="UUAS (%)")
    figure.supxlabel("Attention head", x=0.5 + (_LEFT - _RIGHT - _GAP) / 2 / size[0], y=0.03 / size[1])
    figure.supylabel("Layer", x=0.03 / size[0])
    return figure


def heat_map(rows: pd.DataFrame, corpus: str, cautions: Sequence[str] = ()) -> Plot:
    """From one system's rows of the `uuas` table."""
    first, languages = rows.iloc[0], [own for _, own in groups(rows, ["language"])]
    name = wording.system_name(first, "attention")
    clickable = [
        {"language": own["language"].iloc[0], "system": wording.system_name(first), "protocol": first["protocol"]}
        | {"box": box, "layers": int(own["layer"].max()), "heads": int(own["head"].max())}
        for own, box in zip(languages, _layout(len(languages))[2], strict=True)
    ]
    return Plot(
        slug("heads", name, first["protocol"], corpus),
        wording.on_corpus(f"UUAS by layer and head: {name}", corpus),
        f"As Figure 1 of Ravishankar et al., but with the heads in their own order; protocol {first['protocol']}. "
        "The best head is outlined.",
        ["uuas"],
        lambda: _draw(languages),
        clickable,
        cautions=cautions,
    )
