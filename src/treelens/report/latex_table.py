"""A table as LaTeX that fits the width of a page, with no package but booktabs and longtable.

Nothing is scaled. A wide table is set in `\\footnotesize` with its headings and text wrapped, and if that is not
enough, its columns are dealt out to several parts. Each part repeats the columns that tell the rows apart.

Widths are in em, estimated from above for Computer Modern, which is wider than Times.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from treelens.report.drawing.latex import UNICODE_NOTE, escaped
from treelens.report.export import numeric, typeset
from treelens.report.items import TextTable


@dataclass(frozen=True)
class _Style:
    """A size of type: the room on a page of the `article` class at 10 to 12 points, and the gap between columns."""

    commands: str
    page_width: float
    page_lines: int
    gap: float


_PLAIN = _Style("", page_width=31, page_lines=40, gap=1.2)
_COMPACT = _Style(r"\footnotesize\setlength{\tabcolsep}{0.4em}", page_width=38.5, page_lines=46, gap=0.8)
_WRAPPED_TEXT = 10
"""No text is wrapped narrower than this, and only a wider word is broken."""
_BOLD = 1.16
_WIDTHS = {
    " ijlf.,;:'!|[]": 0.34,
    "rst()I-": 0.4,
    "0123456789acegovz/*–†{}\\": 0.53,
    "bdhknpquxy_": 0.56,
    "m%#": 0.84,
    "MW": 1.03,
    "…—": 1.34,
}


@lru_cache(maxsize=1 << 16)
def _width(text: str) -> float:
    total = 0.0
    for character in unicodedata.normalize("NFD", text):
        if not unicodedata.combining(character):
            otherwise = 0.79 if character.isascii() or character == "−" else 1.0
            total += next((width for characters, width in _WIDTHS.items() if character in characters), otherwise)
    return total


def _wrapped(text: str, room: float) -> list[str]:
    lines = [""]
    for word in text.split():
        if _width(joined := f"{lines[-1]} {word}".lstrip()) <= room:
            lines[-1] = joined
            continue
        if lines[-1]:
            lines.append("")
        for character in word:
            if _width(lines[-1] + character) > room:
                lines.append("")
            lines[-1] += character
    return lines


@dataclass(frozen=True)
class _Column:
    """`bold` are the numbers of rows. Figures are never wrapped."""

    heading: str
    cells: Sequence[str]
    is_numeric: bool
    bold: frozenset[int] = frozenset()

    def _widest_cell(self) -> float:
        return max(
            (_width(cell) * (_BOLD if row in self.bold else 1) for row, cell in enumerate(self.cells)), default=0
        )

    def unwrapped_width(self) -> float:
        return max(_width(self.heading), self._widest_cell())

    def least_width(self) -> float:
        widest_word = max(map(_width, self.heading.split()), default=0)
        heading = min(max(widest_word, _width(self.heading) / 3), _WRAPPED_TEXT)
        return max(heading, self._widest_cell() if self.is_numeric else min(self._widest_cell(), _WRAPPED_TEXT))

    def lines(self, room: float) -> list[list[str]]:
        """As LaTeX, the lines of the heading and then of each cell."""
        found = [[escaped(line) for line in _wrapped(self.heading, room)]]
        for row, cell in enumerate(self.cells):
            form, own_room = (r"\textbf{%s}", room / _BOLD) if row in self.bold else ("%s", room)
            found.append([form % escaped(line) for line in ([cell] if self.is_numeric else _wrapped(cell, own_room))])
        return found


def _columns(table: TextTable) -> list[_Column]:
    return [
        _Column(
            str(heading),
            [typeset(cell) for cell in cells],
            is_numeric,
            frozenset(row for row, column in table.bold if column == index),
        )
        for index, ((heading, cells), is_numeric) in enumerate(
            zip(table.for_reading().items(), numeric(table), strict=True)
        )
    ]


def _least_width(columns: Sequence[_Column]) -> float:
    return sum(column.least_width() + _COMPACT.gap for column in columns)


def _keys_and_others(columns: list[_Column]) -> tuple[list[_Column], list[_Column]]:
    """The first few columns that tell the rows apart, or if those would crowd out the others, the rows' numbers."""
    rows = len(columns[0].cells)
    for count in range(1, len(columns)):
        last = columns[count - 1]
        is_a_score = last.is_numeric and any("." in cell for cell in last.cells)  # it differs only by chance
        if is_a_score or _least_width(columns[:count]) > _COMPACT.page_width / 2:
            break
        if len(set(zip(*(column.cells for column in columns[:count]), strict=True))) == rows:
            return columns[:count], columns[count:]
    return [_Column("Row", [str(row + 1) for row in range(rows)], is_numeric=True)], columns


def _dealt(keys: list[_Column], others: list[_Column], room: float) -> list[list[_Column]]:
    parts = [[*keys, others[0]]]
    for column in others[1:]:
        if _least_width([*parts[-1], column]) > room:
            parts.append([*keys])
        parts[-1].append(column)
    return parts


def _parts(columns: list[_Column]) -> list[list[_Column]]:
    """As few as fit, and of about equal widths."""
    room = _COMPACT.page_width
    if _least_width(columns) <= room or len(columns) < 2:
        return [columns]
    keys, others = _keys_and_others(columns)
    fewest = len(_dealt(keys, others, room))
    while room > 1 and len(_dealt(keys, others, room - 1)) == fewest:
        room -= 1
    return _dealt(keys, others, room)


def _rooms(columns: Sequence[_Column]) -> list[float]:
    """The spare width goes to the columns by how much they lack: first to those of text, and then to headings."""
    rooms = [column.least_width() for column in columns]
    spare = max(0.0, _COMPACT.page_width - _least_width(columns))
    for is_numeric in (False, True):
        lacking = [(each.unwrapped_width() - each.least_width()) * (each.is_numeric == is_numeric) for each in columns]
        if total := sum(lacking):
            given = min(spare, total)
            rooms = [room + given * lack / total for room, lack in zip(rooms, lacking, strict=True)]
            spare -= given
    return rooms


def _stacked(lines: Sequence[str], alignment: str, position: str) -> str:
    if len(lines) == 1:
        return lines[0]
    return rf"\begin{{tabular}}[{position}]{{@{{}}{alignment}@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"


def _environment(columns: Sequence[_Column], rooms: Sequence[float], style: _Style) -> Iterator[str]:
    alignments = ["r" if column.is_numeric else "l" for column in columns]
    rounding = 1e-6
    rows = list(zip(*(column.lines(room + rounding) for column, room in zip(columns, rooms, strict=True)), strict=True))
    is_long = sum(max(map(len, row)) for row in rows) > style.page_lines
    name = "longtable" if is_long else "tabular"
    yield ("" if is_long else r"\noindent") + rf"\begin{{{name}}}{{{''.join(alignments)}}}"
    yield r"\toprule"
    for index, row in enumerate(rows):
        cells = (_stacked(cell, side, "t" if index else "b") for cell, side in zip(row, alignments, strict=True))
        yield " & ".join(cells) + r" \\"
        if index == 0:
            yield from [r"\midrule", r"\endhead"] if is_long else [r"\midrule"]
    yield r"\bottomrule"
    yield rf"\end{{{name}}}"


def _body(columns: list[_Column]) -> str:
    unwrapped = [column.unwrapped_width() for column in columns]
    if sum(unwrapped) + _PLAIN.gap * len(columns) <= _PLAIN.page_width:
        return "\n".join(_environment(columns, unwrapped, _PLAIN))
    parts = ["\n".join(_environment(part, _rooms(part), _COMPACT)) for part in _parts(columns)]
    return f"{{{_COMPACT.commands}%\n" + "\n\\par\\medskip\n".join(parts) + "}"


def as_latex(table: TextTable) -> str:
    body = _body(_columns(table))
    packages = "booktabs,longtable" if r"\begin{longtable}" in body else "booktabs"
    comments = [f"% {escaped(comment)}" for comment in (table.title, table.note, *table.cautions)]
    return "\n".join([*comments, rf"% Needs \usepackage{{{packages}}}.", UNICODE_NOTE, body]) + "\n"
