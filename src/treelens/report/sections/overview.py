"""The tables of every study: each language's best system, every system's interval, and the data."""

from collections.abc import Iterator

import pandas as pd

from treelens.core.columns import REFERENCE_BASELINE
from treelens.core.readings import GOLD_ROOT
from treelens.core.system import RANDOM_WEIGHTS
from treelens.plan.method import baseline_methods, methods_with
from treelens.report import wording
from treelens.report.items import Cell, Items, TextTable, formatted, text_frame
from treelens.report.labels import REFERENCE_LABEL
from treelens.report.rows import SAME_SENTENCES, is_baseline, records
from treelens.report.stored import StoredTables

BEST_SYSTEMS_TITLE = "The best systems"


def _contenders(tables: StoredTables) -> pd.DataFrame:
    rows = tables.headlines("systems", with_series=True).dropna(subset="uuas")
    is_control = is_baseline(rows) | rows["method"].isin(methods_with("diagnostic"))
    is_control |= rows["variant"] == RANDOM_WEIGHTS
    saw_the_answer = rows["data_mode"].isin(["paper", "overlap"]) | (rows["root"] == GOLD_ROOT)
    return rows[~is_control & ~saw_the_answer]


def best_systems(tables: StoredTables) -> Items:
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
