"""Minimal pairs, from BLiMP's JSON lines or from a spreadsheet's CSV or TSV."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from treelens.corpus.sampling import sample_positions
from treelens.corpus.text import read_lines
from treelens.errors import TreelensError

_USUAL_COLUMNS = {
    "good": ("sentence_good", "good_sentence", "good", "grammatical", "sentence_grammatical", "acceptable"),
    "bad": ("sentence_bad", "bad_sentence", "bad", "ungrammatical", "sentence_ungrammatical", "unacceptable"),
    "paradigm": ("uid", "paradigm"),
    "pair": ("pairid", "pair_id", "pair"),
}
_SEPARATORS = "\t,;|"

Cells = list[tuple[str, Any]]
"""A row's values, each with its column's name."""


@dataclass(frozen=True, slots=True)
class MinimalPair:
    """Two sentences, of which only the `good` one is acceptable.

    Attributes:
        paradigm: As its file gives it, or else that file's name.
        pair: Its number in the paradigm: as its file gives it, or else counted from 0.
    """

    good: str
    bad: str
    paradigm: str
    pair: int


def _plain_name(column: str) -> str:
    return re.sub(r"[\s_-]+", "_", column.strip().casefold())


def _json_rows(path: Path, lines: Sequence[tuple[int, str]]) -> Iterator[tuple[int, Cells]]:
    for number, line in lines:
        try:
            if line.strip():
                yield number, json.loads(line, object_pairs_hook=lambda cells: {"cells": cells})["cells"]
        except (ValueError, TypeError) as error:
            raise TreelensError(f"{path}:{number}: is not one JSON object on a line of its own ({error})") from None


def _table_rows(path: Path, lines: Sequence[tuple[int, str]]) -> Iterator[tuple[int, Cells]]:
    """The first row that has anything names the columns, and shows the separator."""
    first = next(line for _, line in lines if line.strip(f' "{_SEPARATORS}'))
    separator = max(_SEPARATORS, key=lambda candidate: len(next(csv.reader([first], delimiter=candidate))))
    reader = csv.reader((f"{line}\n" for _, line in lines), delimiter=separator, strict=True, skipinitialspace=True)
    names: list[str] = []
    start = 0
    try:
        for cells in reader:
            number, start = lines[start][0], reader.line_num
            if any(cell.strip() for cell in cells[len(names) :]) and names:
                raise TreelensError(
                    f"{path}:{number}: has more cells than there are columns; put a cell with {separator!r} in quotes"
                )
            if any(cell.strip() for cell in cells) and names:
                yield number, list(zip(names, cells + [""] * len(names), strict=False))
            elif any(cell.strip() for cell in cells):
                names = cells[: max(place for place, cell in enumerate(cells, 1) if cell.strip())]
    except csv.Error as error:
        advice = 'put the whole cell in quotes, and write each " in it twice'
        raise TreelensError(
            f"{path}:{lines[start][0]}: a quotation mark is not as in CSV ({error}); {advice}"
        ) from None


def _rows(path: Path) -> Iterator[tuple[int, Cells]]:
    """Each with the number of its line."""
    lines = [(number, line) for number, line in read_lines(path) if not re.fullmatch(r"sep=.", line)]  # Excel's hint
    first = next((line.lstrip() for _, line in lines if line.strip(f' "{_SEPARATORS}')), None)
    if first is None:
        return iter(())
    return _json_rows(path, lines) if first.startswith(("{", "[")) else _table_rows(path, lines)


def _cell(cells: Cells, role: str, named: str | None, where: str) -> Any:
    """The value in the one column that plays this role, or None if there is none."""
    wanted = [_plain_name(named)] if named else _USUAL_COLUMNS[role]
    found = [(name, value) for name, value in cells if _plain_name(name) in wanted]
    if len(found) > 1:
        advice = f"name one as `{role}`, or rename the other" if role in ("good", "bad") else "rename one"
        raise TreelensError(f"{where}: the columns '{found[0][0]}' and '{found[1][0]}' are ambiguous; {advice}")
    if not found and role in ("good", "bad"):
        missing = f"'{named}'" if named else f"for the {role} sentence"
        listed = ", ".join(repr(name) for name, _ in cells)
        raise TreelensError(f"{where}: there is no column {missing} among {listed}; name it as `{role}`")
    return found[0][1] if found else None


def _sentence(cells: Cells, role: str, named: str | None, where: str) -> str:
    text = _cell(cells, role, named, where)
    if not isinstance(text, str) or not text.strip():
        raise TreelensError(
            f"{where}: the {role} sentence is {'empty' if isinstance(text, str | None) else 'not text'}"
        )
    return text.strip()


def read_pairs(path: Path, good: str | None = None, bad: str | None = None) -> list[MinimalPair]:
    """`good` and `bad` name the sentences' columns, where those have none of the usual names."""
    if good and bad and _plain_name(good) == _plain_name(bad):
        raise TreelensError(f"`good` and `bad` both name the column '{good}'")
    pairs: list[MinimalPair] = []
    so_far: Counter[str] = Counter()
    for number, cells in _rows(path):
        where = f"{path}:{number}"
        paradigm = str(_cell(cells, "paradigm", None, where) or "").strip() or Path(path.name.removesuffix(".gz")).stem
        stated = str(_cell(cells, "pair", None, where)).strip()
        pair = int(stated) if re.fullmatch(r"[0-9]{1,18}", stated) else so_far[paradigm]
        pairs.append(
            MinimalPair(_sentence(cells, "good", good, where), _sentence(cells, "bad", bad, where), paradigm, pair)
        )
        so_far[paradigm] += 1
    if not pairs:
        raise TreelensError(f"{path}: holds no pairs; a table needs a row of column names, and then a row for each")
    return pairs


def by_paradigm(pairs: Sequence[MinimalPair]) -> dict[str, list[MinimalPair]]:
    grouped: dict[str, list[MinimalPair]] = {}
    for pair in pairs:
        grouped.setdefault(pair.paradigm, []).append(pair)
    return grouped


def sampled(pairs: Sequence[MinimalPair], seed: int, count: int | None) -> list[MinimalPair]:
    """At most `count` of each paradigm. A smaller sample lies inside a larger one."""
    return [
        of_paradigm[position - 1]
        for of_paradigm in by_paradigm(pairs).values()
        for position in sorted(sample_positions(len(of_paradigm), seed, count))
    ]
