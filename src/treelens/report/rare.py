"""Sets apart a relation with too few arcs for its score to mean much."""

import pandas as pd
from matplotlib.figure import Figure

from treelens.report import charts
from treelens.report.cells import Numbers
from treelens.report.rows import Row

FEWEST_ARCS = 20
TABLE_NOTE = f"† marks a relation with under {FEWEST_ARCS} arcs."
FIGURE_NOTE = (
    f"Beside each relation is its number of arcs, or their range. A cell with under {FEWEST_ARCS} has no colour, "
    "and gives only that number."
)


def arcs_cell(row: Row) -> Numbers:
    arcs = row["total"]
    return Numbers(f"{arcs}†" if arcs < FEWEST_ARCS else str(arcs), {"": str(arcs)})


def last(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of the `relations` table, with those relations last that are rare in all of them."""
    is_rare = rows.groupby("relation")["total"].transform("max") < FEWEST_ARCS
    return pd.concat([rows[~is_rare], rows[is_rare]])


def _label(relation: str, arcs: pd.Series) -> str:
    fewest, most = arcs.min(), arcs.max()
    return f"{relation} (n = {most})" if fewest == most else f"{relation} ({fewest}–{most})"


def _labelled_cells(arcs: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    arcs = arcs.fillna(0).astype(int)
    labels = [_label(str(relation), counts) for relation, counts in arcs.iterrows()]
    return cells.mask(arcs < FEWEST_ARCS, "n=" + arcs.astype(str)).set_axis(labels)


def cells_fit(arcs: pd.DataFrame, cells: pd.DataFrame) -> bool:
    return charts.cells_fit(_labelled_cells(arcs, cells))


def matrix(percents: pd.DataFrame, arcs: pd.DataFrame, label: str, cells: pd.DataFrame) -> Figure:
    """`charts.matrix` with a row for each relation. The three frames have one shape."""
    cells = _labelled_cells(arcs, cells)
    values = percents.astype(float).mask(arcs.fillna(0).astype(int) < FEWEST_ARCS).set_axis(cells.index)
    return charts.matrix(values, label, cells, vmin=0, vmax=100)
