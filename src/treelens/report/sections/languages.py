"""Do the same heads track the same relations in every language?"""

from functools import partial

import pandas as pd

from treelens.report import charts, wording
from treelens.report.items import Cell, Items, Plot, Table, alike, groups, slug, view
from treelens.report.study import Study
from treelens.store.tables import HEADS


def parallel(study: Study, table: pd.DataFrame, other: str) -> pd.DataFrame:
    """Only PUD's rows where it has several, since other treebanks differ in more than language."""
    pud = table[table["language"].map(study.is_pud).astype(bool) & table[other].map(study.is_pud).astype(bool)]
    return pud if (pud["language"] != pud[other]).any() else table


def _correlations(rows: pd.DataFrame, name: str) -> Items:
    key, title = slug("head-correlation", name, rows["protocol"].iloc[0]), f"Rank correlation of the heads: {name}"
    overall = rows[rows["relation"].isna()]
    if len(overall) > 1:
        grid = charts.wide(overall, "other_language", "language", "spearman")
        cells = grid.map(lambda value: wording.number(value).replace("0.", "."))
        note = "Spearman's correlation between two languages' UUAS over all heads."
        yield Plot(key, title, note, ["head_correlation"], partial(charts.matrix, grid, "Spearman's ρ", cells))
    means = rows.fillna({"relation": "All edges"}).groupby("relation")["spearman"].agg(["size", "mean", "min", "max"])
    means = means.sort_values("mean", ascending=False).sort_index(key=lambda names: names != "All edges", kind="stable")
    frame = means[["mean", "min", "max"]].map(wording.number).set_axis(["Mean", "Lowest", "Highest"], axis=1)
    frame.insert(0, "Pairs", means["size"].astype(str))
    note = "Spearman's correlation over all heads, for pairs of languages that both have enough edges of the relation."
    yield Table(key, f"{title}, by relation", note, ["head_correlation"], frame.rename_axis("Relation").reset_index())


def _transfer(rows: pd.DataFrame, name: str) -> Items:
    key, title = (
        slug("head-transfer", name, rows["protocol"].iloc[0]),
        f"One language's best head in the others: {name}",
    )
    rows = rows.assign(loss=rows["uuas"] - rows["best"])
    uuas, loss = (100 * charts.wide(rows, "chosen_on", "language", column) for column in ("uuas", "loss"))
    cells, names = uuas.map(lambda value: wording.number(value, ".0f")), ("Scored on", "Head chosen on")
    draw = partial(charts.matrix, loss, "Shortfall (points)", cells, names)
    yield Plot(key, title, "Cells give the UUAS, and colours the shortfall.", ["head_transfer"], draw)
    others = rows[rows["language"] != rows["chosen_on"]].groupby(["chosen_on", "layer", "head"], sort=False)
    means = others.agg(uuas=("uuas", "mean"), loss=("loss", "mean"), worst=("loss", "min")).reset_index()
    columns: dict[str, Cell] = {"Chosen on": "chosen_on", "Head": wording.head, "Mean UUAS elsewhere": "uuas"}
    frame = view(means, columns | {"Mean shortfall": "loss", "Largest shortfall": "worst"}, mean=True)
    yield Table(key, title, "A shortfall is in points from each language's own best head.", ["head_transfer"], frame)


def items(study: Study) -> Items:
    for first, rows in groups(study["head_correlation"].query("variant == 'pretrained'"), HEADS):
        name = wording.system_name(first)
        yield from _correlations(parallel(study, rows, "other_language"), name)
        yield from _transfer(parallel(study, alike(study["head_transfer"], first, HEADS), "chosen_on"), name)
