"""The layer-by-head heat map."""

import math

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from treelens.evaluation.counted import best_rows

_MAX_COLUMNS = 6


def heat_map(uuas: pd.DataFrame, title: str) -> Figure:
    """One model's heads under one decoding, with a panel for each language on a shared scale."""
    languages = uuas.groupby("language", sort=False)
    columns = min(len(languages), _MAX_COLUMNS)
    rows = math.ceil(len(languages) / columns)
    figure = Figure(figsize=(max(6, 2.1 * columns + 1), 2.2 * rows + 0.9), layout="constrained")
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    top = 100 * max(uuas["uuas"].fillna(0).max(), 0.01)
    for panel, (language, heads) in zip(panels, languages, strict=False):
        grid = 100 * heads.pivot(index="layer", columns="head", values="uuas")
        extent = (0.5, grid.shape[1] + 0.5, 0.5, grid.shape[0] + 0.5)
        image = panel.imshow(grid, "viridis", vmin=0, vmax=top, origin="lower", extent=extent, aspect="auto")
        best = best_rows(heads, ["language"]).iloc[0]
        panel.add_patch(Rectangle((best["head"] - 0.5, best["layer"] - 0.5), 1, 1, fill=False, ec="#d55e00", lw=1.8))
        label = f"{language}: {100 * best['uuas']:.1f} at {best['layer']}-{best['head']}"
        panel.set_title(label, fontsize=10, parse_math=False)
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_locator(MaxNLocator(6, integer=True))
    for unused in panels[len(languages) :]:
        unused.set_axis_off()
    figure.colorbar(image, ax=panels.tolist(), label="UUAS (%)", fraction=0.05, pad=0.02)
    figure.supxlabel("attention head")
    figure.supylabel("layer")
    figure.suptitle(title, parse_math=False, wrap=True)
    return figure
