"""Attention in pretrained models: Table 1 and Figure 1 of Ravishankar et al. (2021)."""

from collections.abc import Sequence

import pandas as pd

from treelens.report import charts, wording
from treelens.report.heat_map import heat_map
from treelens.report.items import Cell, Items, Table, alike, formatted, slug, view
from treelens.report.study import ONE_SYSTEM, Study, cautions, with_published


def pretrained(table: pd.DataFrame) -> pd.DataFrame:
    return table[(table["method"] == "attention") & (table["variant"] == "pretrained")]


def table_1(rows: pd.DataFrame, name: str, title: str, source: str, differs: Sequence[str]) -> Table:
    """`rows` has a `system` column, and a row for each system and language."""
    cells = [wording.with_head(row["uuas"], row) for row in rows.to_dict("records")]
    scores, shown = (charts.wide(rows.assign(cell=cells), "language", "system", own) for own in ("uuas", "cell"))
    best = scores.eq(scores.max(axis=1), axis=0).to_numpy().nonzero()
    frame = shown.fillna("").rename_axis("Language").reset_index()
    if len(frame) > 1:
        frame.loc[len(frame)] = ["Mean", *map(wording.percent, scores.mean(skipna=False))]
    note = f"As Table 1 of Ravishankar et al.: UUAS and the best head, under protocol {rows['protocol'].iloc[0]}. "
    bold = {(int(row), int(column) + 1) for row, column in zip(*best, strict=True)}
    return Table(name, title, note + "Each language's best is bold.", [source], frame, bold, cautions=differs)


def _best_heads(study: Study, rows: pd.DataFrame, corpus: str) -> Table:
    records, name = rows.to_dict("records"), wording.system_name(rows.iloc[0], "attention")
    differences = [study.attention_differences(row) for row in records]
    rows = with_published(rows)
    rows["difference"] = (rows["uuas"] - rows["published"]).where([not own for own in differences])
    columns: dict[str, Cell] = {
        **{"Language": "language", "Sentences": "sentences", "Adjacent": "adjacent", "Head": wording.head},
        **{"UUAS": "uuas", "95% interval": wording.interval, "Cross-validated": "cross_validated"},
        **{"p": formatted("p_adjusted", wording.p_value), "Published": "published"},
        **{"Published head": "published_head", "Difference": "difference"},
    }
    return Table(
        slug("best-heads", name, rows["protocol"].iloc[0], corpus),
        wording.on_corpus(f"The best head: {name}", corpus),
        f"Protocol {rows['protocol'].iloc[0]}. The head is chosen on the sentences that it is scored on; the "
        "cross-validated figure chooses it on others, and p tests that figure against the adjacent baseline.",
        ["best_heads"],
        view(rows, columns, mean=True),
        cautions=cautions(own for own, head in zip(differences, rows["published_head"], strict=True) if head),
    )


def items(study: Study) -> Items:
    best = pretrained(study["best_heads"])
    for first, rows, corpus in study.by_corpus(best, ["protocol"]):
        # Models on different samples have different baselines, and the first one's is shown.
        adjacent = rows.drop_duplicates("language").assign(system="Adjacent", layer=None, uuas=lambda t: t["adjacent"])
        models = rows.assign(system=[wording.system_name(row, "attention") for row in rows.to_dict("records")])
        mixed = (rows.groupby("language")["subset"].nunique() > 1).any()
        yield table_1(
            pd.concat([adjacent, models]),
            slug("table-1", first["protocol"], corpus),
            wording.on_corpus("Pretrained models", corpus),
            "best_heads",
            ["The models were given different samples; the baseline is on the first one's."] if mixed else [],
        )
    for first, rows, corpus in study.by_corpus(best, ONE_SYSTEM):
        yield (table := _best_heads(study, rows, corpus))
        heads = alike(study["uuas"], first, ONE_SYSTEM)
        yield heat_map(heads[heads["language"].isin(rows["language"])], corpus, table.cautions)
