"""Table 1 and Figure 1 of Ravishankar et al. (2021), and the controls for position, chance and faulty alignment."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd

from treelens.core.columns import MODEL_RUN
from treelens.core.readings import GOLD_ROOT_NOTE
from treelens.core.system import PRETRAINED, RANDOM_WEIGHTS
from treelens.core.table import names
from treelens.methods.attention import PUBLISHED_FIT, published
from treelens.report import charts, wording
from treelens.report.findings import against_baseline, cautions
from treelens.report.heat_map import heat_map
from treelens.report.items import Cell, Items, Plot, TextTable, formatted, slug, text_frame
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


_SAME_MODEL = ["language", "model", "protocol"]


def _random_weights(tables: StoredTables, group: CorpusGroup) -> Items:
    """The control's columns end in `_random`, and are null where it was not run."""
    first, rows, corpus = group
    label = tables.labels.system(first, implied="attention")
    name, title = slug("controls", label, first["protocol"], corpus), wording.on_corpus(f"Controls: {label}", corpus)
    columns: dict[str, Cell] = {
        "Language": "language",
        "Sentences": "sentences",
        "Adjacent": "adjacent",
        "Best head": "uuas",
        "Non-adjacent": "long_uuas",
        "Control's sentences": "sentences_random",
        "Random weights": "uuas_random",
        "Random, non-adjacent": "long_uuas_random",
    }
    note = (
        "‘Non-adjacent’ is the best head's recall of the gold edges longer than one, of which the baseline finds none."
    )
    controlled = rows.dropna(subset="uuas_random")
    shown = pd.concat(
        [
            rows,
            controlled.assign(
                variant=RANDOM_WEIGHTS,
                seed=controlled["seed_random"],
                subset=controlled["subset_random"],
                sentences=controlled["sentences_random"],
            ),
        ]
    )
    warnings = []
    if (controlled["subset"] != controlled["subset_random"]).any():
        warnings.append("The control is on other sentences than the model.")
    yield TextTable(name, title, note, ["systems"], text_frame(rows, columns, mean=True), cautions=warnings, rows=shown)
    if len(controlled):
        series = {"adjacent": "Adjacent", "uuas": "Pretrained", "uuas_random": "Random weights"}
        values = rows.set_index("language")[list(series)].rename(wording.language).rename(columns=series)
        draw = partial(charts.dots, values, "UUAS (%)")
        yield Plot(name, title, "The best head of each.", ["systems"], draw, cautions=warnings, rows=shown)


def _diagnosed(tables: StoredTables, group: CorpusGroup) -> str:
    """The model and its variant, without the decoding."""
    system = tables.labels.system(dict(group.first) | {"root": None}, implied=group.first["method"])
    return f"{system} {group.corpus}".strip()


def _prefix_alignment(tables: StoredTables, group: CorpusGroup) -> TextTable:
    """The diagnostic's columns end in `_prefix`."""
    first, rows, _ = group
    label = _diagnosed(tables, group)
    shown = pd.concat([rows, rows.assign(method="prefix_attention")])
    rows = published.with_figures(rows)
    columns: dict[str, Cell] = {
        "Language": "language",
        "By words": "uuas",
        "Head": wording.channel,
        "By prefixes": "uuas_prefix",
        "Its head": lambda row: wording.channel({"layer": row["layer_prefix"], "head": row["head_prefix"]}),
        "Its correct edges": "correct_prefix",
        "Published": "published",
        "Published head": "published_head",
    }
    return TextTable(
        slug("alignment", label, first["protocol"]),
        f"Diagnostic: prefix alignment, {label}",
        "Prefix alignment is wrong on purpose: it starts a new word at every piece without ##. It is no result.",
        ["systems"],
        text_frame(rows, columns, mean=True),
        cautions=cautions(published.differences(tables, row) for row in records(rows) if row["published_head"]),
        rows=shown,
    )


def _fitted(heads: pd.DataFrame) -> dict[str, Any]:
    """One language's row, from that of every head under the fit. Its root counts as one more correct edge."""
    heads = heads.assign(fit=(heads["correct"] + heads["sentences"]) / heads["total"])
    best = records(published.with_figures(heads.nlargest(1, "fit")))[0]
    by_name = {wording.channel(row): row["fit"] for row in records(heads)}
    at_theirs = by_name.get(best["published_head"], float("nan"))
    return best | {"at_theirs": at_theirs, "difference": at_theirs - best["published"]}


def _published_fit(tables: StoredTables, group: CorpusGroup) -> TextTable:
    label, rows = _diagnosed(tables, group), group.rows
    columns: dict[str, Cell] = {
        "Language": "language",
        "Sentences": "sentences",
        "The fit": "fit",
        "Its head": wording.channel,
        "Published": "published",
        "Published head": "published_head",
        "The fit at that head": "at_theirs",
        "Difference": "difference",
    }
    note = (
        "Prefix alignment, the arc score A[h, d]² · A[d, h], Chu-Liu-Edmonds from the gold root, and the root counted "
        "as correct. It was chosen to fit the published row, its exponent included, and is no result."
    )
    frame = text_frame(pd.DataFrame(_fitted(heads) for _, heads in groups(rows, ["language"])), columns, mean=True)
    title = f"Diagnostic: the closest fit to the published row, {label}"
    return TextTable(slug("published-fit", label), title, note, ["uuas"], frame, cautions=[GOLD_ROOT_NOTE], rows=rows)


def controls(tables: StoredTables) -> Items:
    systems = tables.headlines("systems")
    pretrained = attention_rows(systems)

    random = attention_rows(systems, RANDOM_WEIGHTS)
    beside_random = pretrained.merge(random, how="left", on=_SAME_MODEL, suffixes=("", "_random"))
    for group in tables.by_corpus(beside_random, ONE_SYSTEM):
        yield from _random_weights(tables, group)

    prefix_aligned = systems[systems["method"] == "prefix_attention"]
    by_words = systems[systems["method"] == "attention"]
    beside_prefix = by_words.merge(
        prefix_aligned, on=["language", "protocol", *names(MODEL_RUN)], suffixes=("", "_prefix")
    )
    for group in tables.by_corpus(beside_prefix, ONE_SYSTEM):
        yield _prefix_alignment(tables, group)

    every_reading = tables.main_rows("uuas")
    is_fit = (every_reading["method"] == "prefix_attention") & (every_reading["decoder"] == PUBLISHED_FIT.decoder)
    for group in tables.by_corpus(every_reading[is_fit & (every_reading["total"] > 0)], ONE_SYSTEM):
        yield _published_fit(tables, group)

    uuas = tables.headlines("uuas")
    is_control = uuas.index.isin(attention_rows(uuas, RANDOM_WEIGHTS).index) | (uuas["method"] == "prefix_attention")
    for _, rows, corpus in tables.by_corpus(uuas[is_control], ONE_SYSTEM):
        yield heat_map(tables, rows, corpus, implied="attention")
