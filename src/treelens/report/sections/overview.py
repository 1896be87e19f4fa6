"""Every system with its interval and its test, and the data behind them."""

from collections.abc import Iterator

import pandas as pd

from treelens.core.columns import REFERENCE_BASELINE
from treelens.registry.traits import baseline_methods
from treelens.report import wording
from treelens.report.items import Cell, Items, TextTable, formatted, text_frame
from treelens.report.labels import REFERENCE_LABEL
from treelens.report.rows import records
from treelens.report.stored import StoredTables


def every_system(tables: StoredTables) -> Items:
    columns: dict[str, Cell] = {
        "Language": "language",
        "System": tables.labels.system,
        "Protocol": "protocol",
        "Decoder": "decoder",
        "Read-out": lambda row: "" if row["method"] in baseline_methods() else wording.read_out(row),
        "Subset": "subset",
        "Sentences": "sentences",
        "Head": wording.channel,
        "UUAS": "uuas",
        "95% interval": wording.interval,
        "Cross-validated": "cross_validated",
        "Non-adjacent": "long_uuas",
        REFERENCE_LABEL: REFERENCE_BASELINE,
        "p": formatted("p_adjusted", wording.p_value),
    }
    note = (
        "Intervals are a bootstrap over sentences. p is from a two-sided paired test against the adjacent baseline, "
        "with Holm's correction over the system's languages; a best head is tested as cross-validated. "
        "A model in ‘paper mode’ is scored on sentences that it was trained on."
    )
    rows = tables.headlines("systems", with_series=True)
    yield TextTable("systems", "Every system", note, ["systems"], text_frame(rows, columns), rows=rows)


def _unscored_treebanks(tables: StoredTables) -> pd.DataFrame:
    """As rows of the `treebanks` table, those that it lacks: test sets, training data and further annotations."""
    sources = tables.whole("sources").query("kind == 'treebank'").drop_duplicates("source")
    others = sources[~sources["source"].isin(tables.whole("treebanks")["treebank"])]
    notes = [
        f"The annotation ‘{row['annotation']}’" if pd.notna(row["annotation"]) else "Only trained or tested on"
        for row in records(others)
    ]
    described = others.rename(columns={"source": "treebank", "version": "release"}).assign(note=notes)
    return described[["treebank", "release", "licence", "note"]]


def _treebanks(tables: StoredTables) -> TextTable:
    columns: dict[str, Cell] = {
        "Language": "language",
        "Treebank": "treebank",
        "Release": "release",
        "Licence": "licence",
        "Sentences": "sentences",
        "Words": "words",
        "Invalid": "invalid",
        "Model": lambda row: tables.labels.model(wording.text(row["model"])),
        "Unknown words": "unknown_share",
        "Sharing a piece": "sharing_share",
        "Note": "note",
    }
    note = "These are the treebanks' whole sizes. A score means little where the model does not know many of the words."
    rows = tables.named_by_series(tables.whole("treebanks")).drop_duplicates()
    rows = pd.concat([rows, _unscored_treebanks(tables)], ignore_index=True)
    return TextTable("treebanks", "Treebanks", note, ["treebanks", "sources"], text_frame(rows, columns))


def _skipped(tables: StoredTables) -> TextTable:
    columns: dict[str, Cell] = {
        "Language": "language",
        "System": tables.labels.system,
        "Annotation": "annotation",
        "Position": "position",
        "Sentence": "sent_id",
        "Reason": "reason",
    }
    note = "What one scorer had to skip is left out for every system of that language."
    return TextTable("skipped", "Skipped sentences", note, ["skipped"], text_frame(tables.whole("skipped"), columns))


def data(tables: StoredTables) -> Items:
    yield _treebanks(tables)
    if len(tables.whole("skipped")):
        yield _skipped(tables)


def skipped_finding(tables: StoredTables) -> Iterator[str]:
    count = tables.skipped_sentences()
    if count:
        yield f"{wording.quantity(count, 'sentence')} had to be skipped; the section ‘Data’ says why."
