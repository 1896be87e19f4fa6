"""What a table or figure is about: its languages, sentences and protocol, and the sources behind it."""

from collections.abc import Sequence

import pandas as pd

from treelens.analysis.conditions import keys
from treelens.core.columns import ANNOTATION, SUBSET, SYSTEM
from treelens.core.table import names
from treelens.report.stored import StoredTables


def about_the_same(table: pd.DataFrame, rows: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """The rows of `table` that agree with any of `rows`, in those of the columns that both have."""
    shared = [name for name in columns if name in rows and name in table]
    wanted = set(keys(rows, shared))
    return table.loc[[key in wanted for key in keys(table, shared)]] if shared else table


def protocol(rows: pd.DataFrame) -> str:
    """Empty unless they are all under one."""
    protocols = rows["protocol"].dropna().unique() if "protocol" in rows else []
    return str(protocols[0]) if len(protocols) == 1 else ""


def with_sentences(tables: StoredTables, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows, or if they have no column `sentences`, the same systems' rows from a table that has."""
    if "sentences" in rows:
        return rows.dropna(subset="sentences")
    return about_the_same(tables.whole("systems"), rows, [*names(SYSTEM, SUBSET, ANNOTATION), "sentence_set"])


def sources(tables: StoredTables, rows: pd.DataFrame, table_names: Sequence[str]) -> pd.DataFrame:
    """The distinct treebanks, models and files behind rows of the named tables."""
    every = tables.whole("sources")
    own = every[every["table"] == table_names[0]]
    candidates = own if len(own) else every[every["table"] == "systems"]
    if "annotation" not in rows:
        candidates = candidates[candidates["annotation"].isna()]
    if "other_model" in rows:
        rows = pd.concat([rows, rows.assign(model=rows["other_model"])])
    behind = about_the_same(candidates, rows, names(SYSTEM, ANNOTATION))
    return behind.drop_duplicates(["kind", "source", "sha256", "learnt_from"])
