"""Attention in pretrained models: Table 1 and Figure 1 of Ravishankar et al. (2021)."""

from collections.abc import Iterator, Sequence

import pandas as pd

from treelens.core.system import PRETRAINED, RANDOM_WEIGHTS
from treelens.methods.attention import published
from treelens.report import charts, wording
from treelens.report.differences import cautions
from treelens.report.findings import against_baseline
from treelens.report.heat_map import heat_map
from treelens.report.items import Cell, Items, TextTable, formatted, slug, text_frame
from treelens.report.rows import ONE_SYSTEM, first_protocol, groups, matching, records
from treelens.report.stored import CorpusGroup, StoredTables


def attention_rows(table: pd.DataFrame, variant: str = PRETRAINED) -> pd.DataFrame:
    return table[(table["method"] == "attention") & (table["variant"] == variant)]


def table_1(rows: pd.DataFrame, name: str, title: str, source: str, warnings: Sequence[str]) -> TextTable:
    """`rows` has a `system` column, and a row for each system and language."""
    rows = rows.assign(cell=[wording.with_channel(row["uuas"], row) for row in records(rows)])
    scores = charts.wide(rows, "language", "system", "uuas")
    frame = charts.wide(rows, "language", "system", "cell").fillna("").rename_axis("Language").reset_index()
    if len(frame) > 1:
        frame.loc[len(frame)] = ["Mean", *map(wording.percent, scores.mean(skipna=False))]
    is_best = scores.eq(scores.max(axis=1), axis=0).to_numpy()
    bold = {(int(row), int(column) + 1) for row, column in zip(*is_best.nonzero(), strict=True)}
    note = (
        f"As Table 1 of Ravishankar et al.: UUAS and the best head, under protocol {rows['protocol'].iloc[0]}. "
        "Each language's best is bold."
    )
    return TextTable(name, title, note, [source], frame, bold, cautions=warnings, rows=rows)


def _all_models(tables: StoredTables, group: CorpusGroup) -> TextTable:
    first, rows, corpus = group
    first_model = rows.drop_duplicates("language")
    adjacent = first_model.assign(system="Adjacent", layer=None, uuas=first_model["adjacent"])
    models = rows.assign(system=tables.labels.systems(rows, implied="attention"))
    warnings = []
    if (rows.groupby("language")["subset"].nunique() > 1).any():
        warnings.append("The models were given different samples; the baseline is on the first one's.")
    read_outs = {label: wording.read_out(row) for label, row in zip(models["system"], records(models), strict=True)}
    if len(set(read_outs.values())) > 1:
        named = "; ".join(f"{label}: {read_out}" for label, read_out in read_outs.items())
        warnings.append(f"The models are read out differently, so their figures are not like for like. {named}.")
    name, title = slug("table-1", first["protocol"], corpus), wording.on_corpus("Pretrained models", corpus)
    return table_1(pd.concat([adjacent, models]), name, title, "best_heads", warnings)


def _one_model(tables: StoredTables, group: CorpusGroup) -> TextTable:
    first, rows, corpus = group
    label = tables.labels.system(first, implied="attention")
    rows = published.with_figures(rows)
    same_setting = [not published.differences(tables, row) for row in records(rows)]
    rows["difference"] = (rows["uuas"] - rows["published"]).where(same_setting)
    columns: dict[str, Cell] = {
        "Language": "language",
        "Sentences": "sentences",
        "Adjacent": "adjacent",
        "Head": wording.channel,
        "UUAS": "uuas",
        "95% interval": wording.interval,
        "Cross-validated": "cross_validated",
        "p": formatted("p_adjusted", wording.p_value),
        "Published": "published",
        "Published head": "published_head",
        "Difference": "difference",
    }
    return TextTable(
        slug("best-heads", label, first["protocol"], corpus),
        wording.on_corpus(f"The best head: {label}", corpus),
        f"Protocol {first['protocol']}; {wording.read_out(first)}. "
        "The head is chosen on the sentences that it is scored on; the "
        "cross-validated figure chooses it on others, and p tests that figure against the adjacent baseline.",
        ["best_heads"],
        text_frame(rows, columns, mean=True),
        cautions=cautions(published.differences(tables, row) for row in records(rows) if row["published_head"]),
        rows=rows,
    )


def items(tables: StoredTables) -> Items:
    best_heads = attention_rows(tables.headlines("best_heads"))
    for group in tables.by_corpus(best_heads, ["protocol"]):
        yield _all_models(tables, group)
    for group in tables.by_corpus(best_heads, ONE_SYSTEM):
        table = _one_model(tables, group)
        yield table
        heads = matching(tables.headlines("uuas"), group.first, ONE_SYSTEM)
        heads = heads[heads["language"].isin(group.rows["language"])]
        yield heat_map(tables, heads, group.corpus, table.cautions, implied="attention")


def findings(tables: StoredTables) -> Iterator[str]:
    systems = first_protocol(tables.headlines("systems"))
    for first, rows, corpus in tables.by_corpus(attention_rows(systems), ONE_SYSTEM):
        yield against_baseline(rows, f"The best head of {tables.labels.system(first, implied='attention')}", corpus)
    for first, rows in groups(attention_rows(systems, RANDOM_WEIGHTS), ONE_SYSTEM):
        yield against_baseline(rows, f"With random weights, the best head of {tables.labels.model(first['model'])}")
