"""The stored tables as a reader wants them: in percent, with a short name for each system."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd


def percent(value: Any) -> str:
    return "–" if pd.isna(value) else f"{100 * value:.1f}"


def system_name(row: Any) -> str:
    """The model, and whatever sets this use of it apart from the plainest."""
    if pd.isna(row["model"]):
        return str(row["method"])
    details = [row["variant"]] if row["variant"] != "pretrained" else []
    details += [row["data_mode"]] if pd.notna(row["data_mode"]) else []
    details += [f"seed {row['seed']}"] if pd.notna(row["seed"]) and row["seed"] else []
    details += (
        [f"{row['context_words']} context words"] if pd.notna(row.get("context_words")) and row["context_words"] else []
    )
    details += ["bfloat16"] if row.get("precision") == "bfloat16" else []
    return str(row["model"]) + (f" ({', '.join(details)})" if details else "")


def _head(row: Any) -> str:
    return "" if pd.isna(row["layer"]) else f"{row['layer']}-{row['head']}"


def _interval(row: Any) -> str:
    return "–" if pd.isna(row["low"]) else f"{percent(row['low'])}–{percent(row['high'])}"


def _view(table: pd.DataFrame, columns: Mapping[str, Any]) -> pd.DataFrame:
    """A column's source is a function of the row, or the name of a column, which is shown in percent if it is real."""

    def cell(row: Any, source: str | Callable[[Any], str]) -> str:
        if callable(source):
            return source(row)
        return (
            percent(row[source]) if table[source].dtype == float else "" if pd.isna(row[source]) else str(row[source])
        )

    rows = [{name: cell(row, source) for name, source in columns.items()} for row in table.to_dict("records")]
    return pd.DataFrame(rows, columns=list(columns))


def headline(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["headline"].astype(bool)]


def best_heads(table: pd.DataFrame) -> pd.DataFrame:
    start = {"language": "language", "model": system_name, "protocol": "protocol", "sentences": "sentences"}
    scores = {"head": _head, "UUAS": "uuas", "95% interval": _interval, "adjacent": "adjacent"}
    return _view(headline(table), {**start, **scores})


def cpmi(table: pd.DataFrame) -> pd.DataFrame:
    def decoding(row: Any) -> str:
        return f"{'absolute' if row['absolute'] else 'signed'}, {row['symmetrisation']}, {row['decoder']}"

    start = {"language": "language", "model": system_name, "protocol": "protocol", "decoding": decoding}
    scores = {"sentences": "sentences", "UUAS": "uuas", "95% interval": _interval}
    ran = {name: name for name in ("adjacent", "random", "length_matched") if table[name].notna().any()}
    return _view(headline(table), {**start, **scores, **ran})


def baselines(uuas: pd.DataFrame) -> pd.DataFrame:
    names = ("language", "method", "protocol", "decoder", "sentences")
    return _view(uuas[uuas["model"].isna()], {**{name: name for name in names}, "UUAS": "uuas"})


def finetune(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each system and a column for each language."""
    columns = {"system": system_name, "protocol": "protocol", "sentences": "subset", "language": "language"}
    cells = _view(headline(table), {**columns, "cell": lambda row: f"{percent(row['uuas'])} {_head(row)}".strip()})
    wide = cells.pivot_table("cell", ["sentences", "protocol", "system"], "language", "first", "", sort=False)
    return wide.reset_index()


def parser(table: pd.DataFrame) -> pd.DataFrame:
    start = {"language": "language", "model": system_name, "test set": "test_set", "sentences": "sentences"}
    return _view(table, {**start, "UAS": "uas", "LAS": "las", "note": "note"})


def treebanks(table: pd.DataFrame) -> pd.DataFrame:
    names = ("language", "treebank", "release", "licence", "sentences", "words", "invalid", "model")
    return _view(table, {**{name: name for name in names}, "% unknown words": "unknown_share", "note": "note"})


def skipped(table: pd.DataFrame) -> pd.DataFrame:
    names = ("language", "method", "model", "variant", "position", "sent_id", "reason")
    return _view(table, {name: name for name in names})


def notes(treebanks: pd.DataFrame) -> dict[str, str]:
    """Each note on a treebank, with the languages that it is about."""
    noted = treebanks.dropna(subset="note").drop_duplicates("language")
    return {note: ", ".join(rows["language"]) for note, rows in noted.groupby("note")}
