"""Where systems go wrong: by the length of the sentence, by that of the arc, and by part of speech."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import pandas as pd

from treelens.analysis.conditions import comparable, first_seeds
from treelens.evaluation.statistics import share
from treelens.report import scope, wording
from treelens.report.items import Items, TextTable, slug
from treelens.report.rows import groups
from treelens.report.stored import StoredTables


@dataclass(frozen=True)
class _Breakdown:
    """`starts` are the first lengths of the ranges that the report pools. The stored table has each length."""

    column: str
    title: str
    note: str
    starts: Sequence[int] = ()

    def ranges(self, rows: pd.DataFrame) -> pd.Series:
        if not self.starts:
            return rows[self.column]
        labels = [str(start) if end == start + 1 else f"{start}–{end - 1}" for start, end in pairwise(self.starts)]
        bounds = [*self.starts, float("inf")]
        return pd.cut(
            rows[self.column].astype(int), bounds, right=False, labels=[*labels, f"{self.starts[-1]} or more"]
        )


_BREAKDOWNS = (
    _Breakdown("sentence_length", "UUAS by the sentence's length", "Lengths are in words.", (1, 11, 21, 31, 41)),
    _Breakdown("arc_length", "Recall by the gold arc's length", "Adjacent words are 1 apart.", (1, 2, 3, 4, 7)),
    _Breakdown("upos", "Recall by part of speech", "It is that of the gold arc's dependent."),
)


def _table(tables: StoredTables, breakdown: _Breakdown, rows: pd.DataFrame) -> TextTable:
    """A row for each system, and above those of each set of sentences, a row of its sizes."""
    rows, lines = rows.assign(range=breakdown.ranges(rows)), []
    for lineup in comparable(rows, "system"):
        for place, system in enumerate(comparable(lineup)):
            first, sums = system.iloc[0], system.groupby("range", observed=True)[["correct", "total"]].sum()
            about = {"Language": first["language"], "Subset": first["subset"]}
            if place == 0:
                lines.append(about | {"System": "Out of"} | sums["total"].astype(str).to_dict())
            shares = dict(zip(sums.index, map(wording.percent, share(sums["correct"], sums["total"])), strict=True))
            lines.append(about | {"System": tables.labels.system(first), "Head": wording.channel(first)} | shares)
    headings = ["Language", "Subset", "System", "Head", *rows["range"].drop_duplicates().sort_values()]
    frame = pd.DataFrame(lines).reindex(columns=headings).fillna("")
    name, note = f"by_{breakdown.column}", f"{breakdown.note} A system with several heads or layers is at its best one."
    shown = rows.drop(columns=["sentences"], errors="ignore")  # which counts those of one length
    return TextTable(slug(name, scope.protocol(rows)), breakdown.title, note, [name], frame, rows=shown)


def items(tables: StoredTables) -> Items:
    for breakdown in _BREAKDOWNS:
        for _, rows in groups(first_seeds(tables.main_rows(f"by_{breakdown.column}")), ["protocol"]):
            yield _table(tables, breakdown, rows)
