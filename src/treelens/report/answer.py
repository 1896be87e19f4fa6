"""The table that opens the report: each language's best system."""

import pandas as pd

from treelens.core.columns import REFERENCE_BASELINE
from treelens.core.decoding import GOLD_ROOT
from treelens.core.system import RANDOM_WEIGHTS
from treelens.registry.traits import methods_with
from treelens.report import wording
from treelens.report.items import Cell, Items, TextTable, formatted, text_frame
from treelens.report.labels import REFERENCE_LABEL
from treelens.report.rows import SAME_SENTENCES, is_baseline
from treelens.report.stored import StoredTables

TITLE = "The best systems"


def _contenders(tables: StoredTables) -> pd.DataFrame:
    rows = tables.headlines("systems", with_series=True).dropna(subset="uuas")
    is_control = is_baseline(rows) | rows["method"].isin(methods_with("diagnostic"))
    is_control |= rows["variant"] == RANDOM_WEIGHTS
    saw_the_answer = rows["data_mode"].isin(["paper", "overlap"]) | (rows["root"] == GOLD_ROOT)
    return rows[~is_control & ~saw_the_answer]


def items(tables: StoredTables) -> Items:
    rows = _contenders(tables)
    if rows.empty:
        return
    # A best head's plain score is flattered by its choice, which would favour systems with many heads.
    rows = rows.assign(merit=rows["cross_validated"].fillna(rows["uuas"]))
    comparable = rows.groupby(SAME_SENTENCES, sort=False)["merit"]
    best = rows.assign(compared=comparable.transform("size")).loc[comparable.idxmax()]
    columns: dict[str, Cell] = {
        "Language": "language",
        "Best system": tables.labels.system,
        "Head": wording.channel,
        "UUAS": "uuas",
        "95% interval": wording.interval,
        REFERENCE_LABEL: REFERENCE_BASELINE,
        "Sentences": formatted("sentences", wording.number, ","),
        "Subset": "subset",
        "Protocol": "protocol",
        "Systems compared": "compared",
    }
    note = (
        "Systems are compared only under one protocol and on the same sentences, so a language may have several rows. "
        "Any head is compared by its cross-validated figure. Supervised systems take part; controls, diagnostics, and "
        "systems that were shown these sentences' trees or roots do not."
    )
    frame = text_frame(best, columns)
    yield TextTable("best-systems", "Each language's best system", note, ["systems"], frame, rows=best)
