"""Which figures may be pooled, ranked, subtracted, correlated or joined into a curve.

A figure carries its conditions, which are the columns of `RESULT`. Whoever combines figures names the conditions that
are meant to differ, and `held_equal` keeps all the others equal. So a column that is added to `RESULT` is respected
everywhere at once. A head, a layer or a relation is no condition, and is matched by name where `by` lists it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from treelens.core.columns import CHANNEL, FED, PROCEDURE, RESULT, SCORER
from treelens.core.table import names
from treelens.errors import TreelensError, choose

_ONLY_LABELS = [*names(CHANNEL), "headline", "subset"]
_CONDITIONS = [name for name in names(RESULT) if name not in _ONLY_LABELS]
_READ_OUT = [name for name in names(PROCEDURE) if name != "protocol"]
_GROUPS = {
    "language": ["language", "sentence_set"],
    "sentences": ["selection", "sentence_set"],
    "training": ["variant", "probe", "data_mode", "seed"],
    "input": [*names(FED), "context_words"],
    "read_out": _READ_OUT,
    "system": [*names(SCORER, FED), "channels", *_READ_OUT],
}
"""Names for conditions that differ together. Any one condition can be named by its column too."""


def held_equal(differing: Iterable[str]) -> list[str]:
    """The columns in which figures must agree, if only these conditions are meant to differ.

    In one language they must be of the very same sentences. Across languages, those must have been selected alike.
    """
    known = {name: [name] for name in _CONDITIONS} | _GROUPS
    free = {column for name in differing for column in known[choose("condition", name, known)]}
    if "language" not in free:
        free.add("selection")
    return [name for name in _CONDITIONS if name not in free]


def comparable(rows: pd.DataFrame, *differing: str, by: Sequence[str] = ()) -> Iterator[pd.DataFrame]:
    """The rows in groups that may be combined, in order of appearance.

    Args:
        rows: Of any table. A condition that it has no column for cannot set its rows apart.
        differing: The conditions that are meant to differ within a group.
        by: Further columns that a group's rows must agree in.

    Example:
        >>> for languages in comparable(aggregation.table("systems"), "language"):
        ...     print(languages["uuas"].mean())
    """
    columns = [name for name in dict.fromkeys([*held_equal(differing), *by]) if name in rows]
    if not columns:
        raise TreelensError("these rows have none of the columns that say under which conditions they were counted")
    places = defaultdict(list)  # with this many columns, pandas' groupby is slower
    for place, key in enumerate(keys(rows, columns)):
        places[key].append(place)
    for of_group in places.values():
        yield rows.take(of_group)


def matching(table: pd.DataFrame, row: Mapping[str, Any], columns: Sequence[str]) -> pd.DataFrame:
    """The rows that agree with `row` in those columns, where null agrees with null."""
    agrees = np.ones(len(table), bool)
    for name in columns:
        is_same = table[name].isna() if pd.isna(row[name]) else table[name].eq(row[name])
        agrees &= is_same.to_numpy(bool, na_value=False)
    return table[agrees]


def like(table: pd.DataFrame, row: Mapping[str, Any], *differing: str) -> pd.DataFrame:
    """The rows of `table` that are comparable with `row`."""
    return matching(table, row, [name for name in held_equal(differing) if name in table and name in row])


def keys(table: pd.DataFrame, columns: Sequence[str]) -> list[tuple[Any, ...]]:
    """Each row's values in those columns, with None for any kind of null."""
    values = [table[name].to_numpy(object, na_value=None) for name in columns]
    return list(zip(*values, strict=True)) if values else [()] * len(table)


def counterparts(rows: pd.DataFrame, others: pd.DataFrame, *differing: str, by: Sequence[str] = ()) -> pd.DataFrame:
    """For each of `rows`, under its index, the one of `others` that it is comparable with, or else nulls."""
    columns = [name for name in [*held_equal(differing), *by] if name in rows and name in others]
    places = {key: place for place, key in enumerate(keys(others, columns))}
    if len(places) < len(others):
        raise ValueError(f"several rows are alike but for {differing}, so none is the counterpart")
    found = [places.get(key, -1) for key in keys(rows, columns)]
    return others.reset_index(drop=True).reindex(found).set_axis(rows.index)


def check_comparable(rows: pd.DataFrame, *differing: str) -> None:
    """For whatever is about to combine these rows, and did not group them itself."""
    unequal = [name for name in held_equal(differing) if name in rows and rows[name].nunique(dropna=False) > 1]
    if unequal:
        raise ValueError(f"figures that differ in {', '.join(unequal)} cannot be combined")


def first_seeds(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows less those that repeat another under a higher seed. To show or rank the best seed would flatter it."""
    if rows.empty:
        return rows
    repeats = comparable(rows, "seed", "sentences", by=["selection"])
    higher = [label for alike in repeats for label in alike.index[(alike["seed"] > alike["seed"].min()).fillna(False)]]
    return rows.drop(higher)


def mean_over_languages(rows: pd.DataFrame, column: str) -> float:
    """Each language counts equally. It is NaN if any has no figure."""
    check_comparable(rows, "language")
    return float(rows[column].astype(float).mean(skipna=False))
