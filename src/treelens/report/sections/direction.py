"""Directed trees, and trees whose shape is a warning."""

from collections.abc import Iterator

import pandas as pd

from treelens.analysis.conditions import mean_over_languages
from treelens.core.readings import GOLD_ROOT, GOLD_ROOT_NOTE
from treelens.report import wording
from treelens.report.cells import channel_cell, interval_cell
from treelens.report.items import Cell, Items, TextTable, slug, text_frame
from treelens.report.rows import groups, is_baseline
from treelens.report.stored import StoredTables

_MOSTLY = 0.5
_COLUMNS: dict[str, Cell] = {
    "Sentences": "sentences",
    "Head": channel_cell,
    "UAS": "uas",
    "95% interval": interval_cell,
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
    share = wording.percent(mean_over_languages(rows, "first_word_hub"))
    return f"The first word is the hub of {share}% of the trees of {subject}, which suggests a sink, not syntax."


def hub_findings(tables: StoredTables) -> Iterator[str]:
    for first, rows, _ in tables.over_languages(with_first_word_as_hub(tables.headlines("systems"))):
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
    in_several = [group for group in tables.over_languages(rows) if len(group.rows) > 1]
    for first, languages, corpus in in_several:
        label = wording.on_corpus(tables.labels.system(first), corpus)
        name = slug("directed-trees", *label.split(", "), first["protocol"])
        yield _table(name, f"Directed trees: {label}", languages, {"Language": "language"}, mean=True)
    for first, systems in groups(
        rows.drop([row for group in in_several for row in group.rows.index]), ["language", "protocol"]
    ):
        name, title = (
            slug("directed-trees", first["language"], first["protocol"]),
            f"Directed trees: {wording.language(first['language'])}",
        )
        yield _table(name, title, systems, {"System": tables.labels.system}, mean=False)
