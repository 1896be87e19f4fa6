"""What fine-tuning changed: Table 1 and Figures 3, 4 and 7 of Ravishankar et al. (2021)."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from treelens.report import charts, wording
from treelens.report.heat_map import heat_map
from treelens.report.items import Items, Plot, Table, alike, groups, slug, view
from treelens.report.sections.attention import table_1
from treelens.report.study import ONE_SYSTEM, Study, beside_published, cautions, published_attention

_PAPER_MODE = "As in the paper, attention is decoded on the very sentences that the parser was trained on."


def _variant(row: Any) -> str:
    if row["variant"] == "pretrained":
        return "Adjacent" if pd.isna(row["model"]) else "Pretrained"
    return f"{row['variant']}, seed {row['seed']}" if row["seed"] else str(row["variant"])


def _named(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(system=list(map(_variant, table.to_dict("records"))))


def _by_layer(rows: pd.DataFrame) -> Figure:
    variants = rows.groupby("system", sort=False)
    figure = Figure(figsize=(charts.PAGE if len(variants) > 2 else charts.COLUMN, 3.1), layout="constrained")
    axes = figure.subplots(2, len(variants), squeeze=False, sharex=True, sharey="row")
    for column, (variant, own) in zip(axes.T, variants, strict=True):
        for panel, measure in zip(column, ("best", "mean"), strict=True):
            changes = 100 * own.pivot(index="layer", columns="language", values=f"{measure}_change")
            panel.axhline(0, color="k", lw=0.5)
            panel.plot(changes, color=charts.COLOURS[5], lw=0.5, alpha=0.7, label=["One language"] * changes.shape[1])
            panel.plot(changes.mean(axis=1), color=charts.COLOURS[1], label="Mean over languages")
            panel.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        column[0].set_title(variant)
    axes[0, 0].set_ylabel("Change in best head\n(UUAS points)")
    axes[1, 0].set_ylabel("Change in mean head\n(UUAS points)")
    figure.supxlabel("Layer")
    charts.legend(figure)
    return figure


def _against_published(study: Study, rows: pd.DataFrame) -> pd.DataFrame | None:
    records = rows.to_dict("records")
    rows = rows.assign(theirs=[(published_attention(row) or [None])[0] for row in records])
    if rows.loc[rows["model"].notna(), "theirs"].isna().all():
        return None
    rows["same"] = [not study.attention_differences(row) for row in records]
    means = rows.groupby("system", sort=False).agg(
        uuas=("uuas", "mean"), theirs=("theirs", lambda own: own.astype(float).mean(skipna=False)), same=("same", "all")
    )
    rows = pd.concat([rows, means.reset_index().assign(language="Mean")])
    rows["cell"] = [
        beside_published(r.uuas, None if pd.isna(r.theirs) else r.theirs, r.same) for r in rows.itertuples()
    ]
    return charts.wide(rows, "language", "system", "cell").fillna("").rename_axis("Language").reset_index()


def _means(rows: pd.DataFrame, layers: pd.DataFrame, parsers: pd.DataFrame) -> pd.DataFrame:
    top = layers["layer"].max()
    last, tuned = layers[layers["layer"] == top].groupby("system"), rows.dropna(subset="data_mode")
    measures = {
        "Change in the best head": tuned.groupby("system")["change"].mean().map(wording.points),
        f"Change in layer {top}'s best head": last["best_change"].mean().map(wording.points),
        f"Change in layer {top}'s mean head": last["mean_change"].mean().map(wording.points),
        **{name.upper(): parsers.set_index("system")[name].map(wording.percent) for name in ("uas", "las")},
    }
    frame = pd.DataFrame(measures).reindex(tuned["system"].unique()).T.dropna(how="all").fillna("")
    return frame.rename_axis("Measure").reset_index()


def _attention(study: Study, first: pd.Series, tuned: pd.DataFrame, about: str) -> Items:
    table, key = study["finetune"], (about, first["protocol"])
    plain = table[table["data_mode"].isna() & (table["model"].isna() | (table["model"] == first["model"]))]
    plain = plain.merge(tuned[["language", "subset", "protocol"]].drop_duplicates())
    rows = _named(pd.concat([plain.drop_duplicates(["language", "method"]), tuned]))
    differs = cautions(map(study.attention_differences, tuned.to_dict("records")))
    differs += [_PAPER_MODE] if first["data_mode"] == "paper" else []
    yield table_1(rows, slug("table-1", *key), f"The best head of each variant: {about}", "finetune", differs)
    if (frame := _against_published(study, rows)) is not None:
        note = "In brackets are the figures of Ravishankar et al., with our difference where the setting is theirs."
        title = f"Beside the published table: {about}"
        yield Table(slug("published", *key), title, note, ["finetune"], frame, cautions=differs)
    layers = _named(alike(study["layers"], first, ["model", "data_mode", "protocol"]))
    parsers = _named(alike(study["parser_means"], first, ["model", "data_mode"]))
    note = "Changes are in UUAS points from the pretrained model, on the same sentences."
    sources, frame = ["finetune", "layers", "parser_means"], _means(rows, layers, parsers)
    yield Table(slug("means", *key), f"Means over languages: {about}", note, sources, frame, cautions=differs)
    note, draw = f"As Figure 3 of Ravishankar et al. {note}", partial(_by_layer, layers)
    yield Plot(slug("layers", *key), f"Change by layer: {about}", note, ["layers"], draw, cautions=differs)


def _parsers(study: Study, first: pd.Series, rows: pd.DataFrame, about: str, differs: Sequence[str]) -> Items:
    rows, sources = _named(rows), ["parser", "parser_means"]
    if len(tested := rows.dropna(subset="uas")):
        means = _named(alike(study["parser_means"], first, ["model", "data_mode"])).set_index("system")
        draw = partial(charts.dots, means[["uas", "las"]].rename(columns=str.upper), "Mean over languages (%)")
        note = "As Figure 4 of Ravishankar et al., whose MBERT is the variant ‘frozen’."
        yield Plot(
            slug("parser-means", about), f"UAS and LAS by variant: {about}", note, sources, draw, cautions=differs
        )
        for measure in ("uas", "las"):
            draw = partial(charts.dots, charts.wide(tested, "language", "system", measure), f"{measure.upper()} (%)")
            title, note = f"{measure.upper()} by language: {about}", "As Figure 7 of Ravishankar et al."
            yield Plot(slug(measure, about), title, note, sources[:1], draw, cautions=differs)
    columns = {"Language": "language", "Variant": "system", "Test set": "test_set", "Sentences": "sentences"}
    frame = view(rows, {**columns, "UAS": "uas", "LAS": "las", "Note": "note"})
    note = "On treebanks that were not trained on, counted as the CoNLL 2018 scorer does."
    yield Table(slug("parser", about), f"Supervised parsing: {about}", note, sources[:1], frame, cautions=differs)


def _about(row: Any) -> str:
    return f"{wording.model_name(row['model'])}, {'paper mode' if row['data_mode'] == 'paper' else 'held out'}"


def items(study: Study) -> Items:
    tuned = study["finetune"].dropna(subset="data_mode")
    for first, rows in groups(tuned, ["model", "data_mode", "protocol"]):
        yield from _attention(study, first, rows, _about(first))
    for first, rows in groups(study["parser"], ["model", "data_mode"]):
        own = alike(tuned, first, ["model", "data_mode"])
        sampled = ["samples of the test sets"] if own["subset"].str.startswith("sample").any() else []
        yield from _parsers(study, first, rows, _about(first), cautions([study.schedule_differences(first), sampled]))
    heads = study["uuas"].query("method == 'attention'").dropna(subset="data_mode")
    for _, rows, corpus in study.by_corpus(heads, ONE_SYSTEM):
        yield heat_map(rows, corpus, cautions(map(study.attention_differences, rows.head(1).to_dict("records"))))
