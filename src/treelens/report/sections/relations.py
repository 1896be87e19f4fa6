"""Which relations the heads track: Figures 2, 5 and 6 of Ravishankar et al. (2021)."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from treelens.report import charts, wording
from treelens.report.items import Items, Plot, Table, alike, slug
from treelens.report.sections.attention import pretrained
from treelens.report.study import ONE_SYSTEM, Study, cautions

_SHOWN = "advcl advmod amod aux case cc conj csubj det mark nmod nsubj obj obl punct".split()
_SELECTED = ["amod", "case", "det", "nsubj", "obj"]
_REACH = 5


def shown(rows: pd.DataFrame, wanted: Sequence[str] = _SHOWN) -> pd.DataFrame:
    """The paper's relations; or for another scheme, as many of its most frequent ones."""
    counts = rows.groupby("relation")["total" if "total" in rows else "count"].sum()
    if sum(name in counts for name in wanted) < min(3, len(counts)):
        wanted = list(counts.nlargest(len(wanted)).index)
    return rows[rows["relation"].isin(wanted)].sort_values("relation", kind="stable")


def _grid(rows: pd.DataFrame, languages: Sequence[str], values: str) -> pd.DataFrame:
    return charts.wide(rows, "relation", "language", values).reindex(columns=languages)


def _against_position(rows: pd.DataFrame, apart: bool) -> Figure:
    relations = rows.groupby("relation")
    figure, axes = charts.panels(len(relations) if apart else 1, 5, 1.25 if apart else 2.2, sharex=True, sharey=True)
    for index, (relation, own) in enumerate(relations):
        style = {"title": charts.short(relation)} if apart else {}
        panel = axes[index if apart else 0]
        points = 100 * own["positional"], 100 * own["recall"]
        panel.plot(
            *points, ls="none", alpha=0.8, mew=0, label=charts.short(relation), **charts.series(0 if apart else index)
        )
        panel.set(xlim=(0, 104), ylim=(0, 104), xticks=[0, 50, 100], yticks=[0, 50, 100], **style)
    for panel in axes:
        panel.axline((0, 0), slope=1, color=charts.GREY, lw=0.6, zorder=0)
    figure.supxlabel("Positional baseline (%)")
    figure.supylabel("Best head's recall (%)")
    if not apart:
        charts.legend(figure)
    return figure


def _offsets(rows: pd.DataFrame, languages: Sequence[str]) -> Figure:
    offsets = [offset for offset in range(-_REACH, _REACH + 1) if offset]
    rows = rows.assign(offset=rows["offset"].clip(-_REACH, _REACH))
    relations = rows.groupby("relation")
    figure, axes = charts.panels(len(relations), 5, 0.3 + 0.105 * len(languages), sharex=True, sharey=True)
    for panel, (relation, own) in zip(axes, relations, strict=True):
        grid = (
            own.pivot_table("share", "language", "offset", "sum").reindex(columns=offsets).fillna(0).reindex(languages)
        )
        image = charts.cells_image(panel, 100 * grid, vmin=0, vmax=100)
        panel.axvline(_REACH - 0.5, color="w", lw=0.6)
        panel.set_title(charts.short(relation))
        panel.set_xticks([0, _REACH - 1, _REACH, 2 * _REACH - 1], [f"≤−{_REACH}", "−1 ", " 1", f"≥{_REACH}"], size=6)
        panel.set_yticks(range(len(languages)), list(map(charts.short, languages)), size=6)
        panel.spines[:].set_visible(False)
    figure.colorbar(image, ax=axes, label="Share of the relation's arcs (%)", pad=0.015, aspect=40)
    figure.supxlabel("The dependent's offset from its head")
    return figure


def _one_model(rows: pd.DataFrame, corpus: str, differs: Sequence[str]) -> Items:
    name, languages = wording.system_name(rows.iloc[0], "attention"), list(rows["language"].unique())
    key, about = (name, rows["protocol"].iloc[0], corpus), wording.on_corpus(name, corpus)
    rows = rows.assign(where=list(map(wording.head, rows.to_dict("records")))).sort_values("relation", kind="stable")
    rows["cell"] = [wording.with_head(row["recall"], row) for row in rows.to_dict("records")]
    recall = 100 * _grid(shown(rows), languages, "recall")
    heads = _grid(shown(rows), languages, "where" if len(languages) > 4 else "cell").astype(str).fillna("")
    chosen = "Each relation's head is chosen on the edges that it is scored on, which flatters the rare ones."
    draw = partial(charts.matrix, recall, "Recall (%)", heads, vmin=0, vmax=100)
    note = f"As Figure 2 (left) of Ravishankar et al.; cells name the head, and a blank one has no arcs. {chosen}"
    yield Plot(
        slug("relations", *key), f"The best head by relation: {about}", note, ["relations"], draw, cautions=differs
    )
    scatters = [(False, shown(rows, _SELECTED), "2 (right)"), (True, shown(rows), "6")]
    for apart, own, figure in scatters[: len(languages)]:  # with one language, each panel would hold one point
        yield Plot(
            slug("positional-all" if apart else "positional", *key),
            f"{'Each relation' if apart else 'Five relations'} against the positional baseline: {about}",
            f"As Figure {figure} of Ravishankar et al. A point is one language, and the baseline is the share of the "
            "relation's arcs at its most frequent offset.",
            ["relations"],
            partial(_against_position, own, apart),
            cautions=differs,
        )
    frame = _grid(rows, languages, "cell").astype(str).fillna("").rename_axis("Relation").reset_index()
    note = f"Recall, and the head. {chosen}"
    yield Table(slug("relations", *key), f"All relations: {about}", note, ["relations"], frame, cautions=differs)


def items(study: Study) -> Items:
    relations, best = pretrained(study["relations"]), pretrained(study["best_heads"])
    for first, rows, corpus in study.by_corpus(relations, ONE_SYSTEM):
        own = alike(best[best["language"].isin(rows["language"])], first, ONE_SYSTEM)
        yield from _one_model(rows, corpus, cautions(map(study.attention_differences, own.to_dict("records"))))
    offsets = study["offsets"].merge(relations[["language", "protocol"]].drop_duplicates())
    for first, rows, corpus in study.by_corpus(offsets, ["protocol"]):
        yield Plot(
            slug("offsets", first["protocol"], corpus),
            f"Where dependents stand{f': {corpus}' if corpus else ''}",
            f"As Figure 5 of Ravishankar et al., from the gold trees under protocol {first['protocol']}. "
            "A blank row has no arcs.",
            ["offsets"],
            partial(_offsets, shown(rows), list(rows["language"].unique())),
        )
