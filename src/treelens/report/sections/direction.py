"""Directed trees, and trees whose shape is a warning."""

from collections.abc import Iterator

import pandas as pd

from treelens.core.columns import DECODING, SCORER
from treelens.core.readings import GOLD_ROOT, GOLD_ROOT_NOTE
from treelens.core.table import names
from treelens.report import wording
from treelens.report.items import Cell, Items, TextTable, slug, text_frame
from treelens.report.rows import ONE_SYSTEM, groups, is_baseline
from treelens.report.stored import StoredTables

_MOSTLY = 0.5
_COLUMNS: dict[str, Cell] = {
    "Sentences": "sentences",
    "Head": wording.channel,
    "UAS": "uas",
    "95% interval": wording.interval,
    "Cross-validated": "cross_validated",
    "Without the root": "uas_without_root",
    "UUAS": "uuas",
    "LAS": "las",
    "Left-branching": "left_branching",
    "Right-branching": "right_branching",
}


def with_first_word_as_hub(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows, other than baselines', in most of whose trees the first word has more edges than any other."""
    return rows[(rows["first_word_hub"] > _MOSTLY) & ~is_baseline(rows)]


def hub_warning(rows: pd.DataFrame, subject: str) -> str:
    share = wording.percent(rows["first_word_hub"].mean())
    return f"The first word is the hub of {share}% of the trees of {subject}, which suggests a sink, not syntax."


def hub_findings(tables: StoredTables) -> Iterator[str]:
    for first, rows in groups(with_first_word_as_hub(tables.headlines("systems")), ONE_SYSTEM):
        yield hub_warning(
            rows, f"{tables.labels.system(first)} on {wording.size(rows, every_name=True)}, under {first['protocol']}"
        )


def _table(name: str, title: str, rows: pd.DataFrame, first_column: dict[str, Cell], mean: bool) -> TextTable:
    note = (
        f"Protocol {rows['protocol'].iloc[0]}. UAS is the share of words that get their gold head, and any head or "
        "layer is the best by UAS. In a left-branching tree each word's head is the next word."
    )
    cautions = [GOLD_ROOT_NOTE] if (rows["root"] == GOLD_ROOT).all() else []
    frame = text_frame(rows, first_column | _COLUMNS, mean)
    return TextTable(name, title, note, ["directed_trees"], frame, cautions=cautions, rows=rows)


def items(tables: StoredTables) -> Items:
    """A table for each system that has several languages, and one for each language's other systems."""
    rows = tables.main_rows("directed_trees")
    one_decoding = names(SCORER, DECODING)
    in_several = rows.groupby(one_decoding, dropna=False)["language"].transform("size") > 1
    for first, languages, corpus in tables.by_corpus(rows[in_several], one_decoding):
        label = wording.on_corpus(tables.labels.system(first), corpus)
        name = slug("directed-trees", *label.split(", "), first["protocol"])
        yield _table(name, f"Directed trees: {label}", languages, {"Language": "language"}, mean=True)
    for first, systems in groups(rows[~in_several], ["language", "protocol"]):
        name, title = (
            slug("directed-trees", first["language"], first["protocol"]),
            f"Directed trees: {wording.language(first['language'])}",
        )
        yield _table(name, title, systems, {"System": tables.labels.system}, mean=False)
