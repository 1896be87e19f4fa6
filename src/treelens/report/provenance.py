"""What one table or figure was made from, for a reader. Its record has the same, for a program."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import pandas as pd

from treelens.core.columns import ANNOTATION, FED, PROCEDURE, SCORER, SUBSET, TRAINED
from treelens.core.table import names
from treelens.report import scope, wording
from treelens.report.items import Cell, Item, TextTable, formatted, text_frame
from treelens.report.rows import groups, records
from treelens.report.stored import StoredTables
from treelens.store.provenance import Recorder

_SETTINGS = [*names(SCORER, FED, PROCEDURE, SUBSET, ANNOTATION), "channels"]
_TREEBANKS: dict[str, Cell] = {
    "Treebank": "source",
    "Release": "version",
    "Licence": "licence",
    "Learnt from": "learnt_from",
    "SHA-256": "sha256",
}
_MODELS: dict[str, Cell] = {"Kind": "kind", "Name": "source", "Revision": "version", "SHA-256": "sha256"}
_TRAINING: dict[str, Cell] = {
    "Trained on": "data",
    "Sentences": "sentences",
    "Steps": "steps",
    "Learning rate": formatted("learning_rate", wording.number, "g"),
    "Trained in": "trained_in",
    "Settings": "settings",
}


def _settings(tables: StoredTables, rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each way in which a system was run, with the stored tables' own names and values."""
    columns = [name for name in _SETTINGS if name in rows]
    if not columns:
        return pd.DataFrame()
    ways = []
    for first, of_one_way in groups(rows, columns):
        way = {name: wording.text(first[name]) for name in columns}
        if "language" in rows:
            way["scored on"] = wording.size(scope.with_sentences(tables, of_one_way))
        ways.append(way)
    return pd.DataFrame(ways)


def _training(tables: StoredTables, rows: pd.DataFrame) -> pd.DataFrame:
    """A fine-tuned model is trained by one method and scored by another, so only the other columns need agree."""
    training = tables.whole("training")
    trained_for = training[training["method"].isin(rows.get("method", [])) | training["data_mode"].notna()]
    own = scope.about_the_same(trained_for, rows, [name for name in names(TRAINED) if name != "method"])
    return text_frame(own, {"Trained": tables.labels.system, **_TRAINING})


def _rows(tables: StoredTables, item: Item) -> pd.DataFrame:
    """An item that does not say which rows it shows gets all those of its first stored table."""
    return tables.whole(item.sources[0]) if item.rows is None else item.rows


def shareable(tables: StoredTables, source: Mapping[str, Any]) -> dict[str, Any]:
    """A source of a record, without its place on this machine."""
    own = {key: value for key, value in source.items() if key != "folder"}
    files = {PurePath(name).name: checksum for name, checksum in source["files"].items()}
    return own | {"name": tables.short_paths.get(source["name"], source["name"]), "files": files}


def recorder_of(tables: StoredTables, item: Item, report: Recorder) -> Recorder:
    """For the item's files: the report's recorder, with only the item's own tables and sources."""
    recorded = {(source["kind"], source["name"]): source for source in report.sources}
    sources = []
    for row in records(scope.sources(tables, _rows(tables, item), item.sources).drop_duplicates(["kind", "source"])):
        files = {row["source"]: row["sha256"]} if pd.notna(row["sha256"]) else {}
        unrecorded = {"kind": row["kind"], "name": row["source"], "files": files}  # such as weights that come with us
        sources.append(recorded.get((row["kind"], row["source"]), unrecorded))
    return report.narrowed([f"table/{name}" for name in item.sources], sources)


def parts(tables: StoredTables, item: Item) -> list[TextTable]:
    rows = _rows(tables, item)
    sources = scope.sources(tables, rows, item.sources)
    is_treebank = sources["kind"] == "treebank"
    frames = {
        "Treebanks, whether scored or learnt from": text_frame(sources[is_treebank], _TREEBANKS),
        "Models and files": text_frame(sources[~is_treebank], _MODELS),
        "Settings": _settings(tables, rows),
        "Training": _training(tables, rows) if "variant" in rows else pd.DataFrame(),
    }
    return [TextTable("", title, "", [], frame) for title, frame in frames.items() if len(frame)]
