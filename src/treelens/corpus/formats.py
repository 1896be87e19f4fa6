"""Splits a file of CoNLL-U, CoNLL-U Plus, CoNLL-X, CoNLL-2009 or Malt-TAB into sentences of CoNLL-U rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from treelens.corpus.sentence import MALT_TAB_LINE, ConlluRow, comment_value, is_comment
from treelens.corpus.text import COLOUR_CODE, read_lines
from treelens.errors import TreelensError

MAX_SENTENCE_LINES = 5_000


@dataclass(frozen=True)
class Block:
    """`lines` maps line numbers to text. `declared_columns` come from the file's `# global.columns`, if it has one."""

    lines: dict[int, str]
    declared_columns: tuple[str, ...] | None
    ends_in_blank_line: bool

    def rows(self) -> dict[int, str]:
        """The lines that are no comments."""
        return {number: line for number, line in self.lines.items() if not is_comment(line)}

    def comment(self, key: str) -> str:
        """The value of `# key = value`, or nothing."""
        return comment_value(self.lines.values(), key)


def _declared_columns(line: str, where: str) -> tuple[str, ...]:
    columns = tuple(line.partition("=")[2].split())
    if "FORM" not in columns:
        raise TreelensError(f"{where}: global.columns lacks FORM")
    return columns


def read_blocks(path: Path) -> Iterator[Block]:
    """Comments that stand alone go with the next sentence."""
    columns = None
    lines: dict[int, str] = {}
    has_rows = False
    for number, padded_line in read_lines(path):
        line = padded_line.rstrip("\t ")
        if line.startswith("# global.columns"):
            columns = _declared_columns(line, f"{path}:{number}")
        elif line.strip():
            lines[number] = line
            has_rows = has_rows or not is_comment(line)
            if len(lines) > MAX_SENTENCE_LINES:
                raise TreelensError(
                    f"{path}:{number}: the sentence is longer than the limit of {MAX_SENTENCE_LINES:,} lines; "
                    "are the blank lines between sentences missing?"
                )
        elif has_rows:
            yield Block(lines, columns, ends_in_blank_line=True)
            lines, has_rows = {}, False
    last_block = Block(lines, columns, ends_in_blank_line=False)
    if has_rows or last_block.comment("sent_id") or last_block.comment("text"):
        yield last_block


_CONLLU = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
# A P marks a parser's prediction, which is not read. Any number of columns for semantic roles may follow.
_CONLL_2009 = tuple("ID FORM LEMMA PLEMMA UPOS PPOS FEATS PFEAT HEAD PHEAD DEPREL PDEPREL FILLPRED".split())
# Numbers under HEAD and PHEAD, and a flag under FILLPRED, tell it from CoNLL-2008 and from CoNLL-U with more columns.
_CONLL_2009_LINE = re.compile(r"([^\t]*\t){8}\d+\t(\d+|_)\t([^\t]*\t){2}[Y_](\t.*)?")
_MALT_TAB = ("FORM", "UPOS", "HEAD", "DEPREL")
# CoNLL-X has CoNLL-U's order, and may lack the last two columns. Malt-TAB may lack the relation.
_SHORT_WIDTHS: dict[tuple[str, ...], int] = {_CONLLU: 8, _MALT_TAB: 3}

_ID = re.compile(r"[0-9]{1,9}([-.][0-9]{1,9})?")
_QUOTED_CELL = re.compile(r'"([^"]*""[^"]*)+"')
_QUOTED_TAG = re.compile(r'"\w+"')


class BadRow(Exception):
    """Its message says what is wrong with the line."""


def _is_malt_tab(rows: list[str]) -> bool:
    """Rows that begin with ids have another layout of the same width, such as ID FORM HEAD, which must be declared."""
    first_cells = [row.partition("\t")[0] for row in rows]
    has_ids = len(rows) > 1 and first_cells[0] == "1" and all(map(_ID.fullmatch, first_cells))
    return bool(rows and MALT_TAB_LINE.fullmatch(rows[0])) and not has_ids


def column_names(block: Block) -> tuple[str, ...]:
    """What each of the block's columns holds."""
    if block.declared_columns:
        return block.declared_columns
    rows = list(block.rows().values())
    if _is_malt_tab(rows):
        return _MALT_TAB
    first_row = rows[0] if rows else ""
    if _CONLL_2009_LINE.fullmatch(first_row):
        role_count = len(first_row.split("\t")) - len(_CONLL_2009)
        return _CONLL_2009 + ("ROLE",) * role_count
    return _CONLLU


def _check_decoration(cells: list[str], columns: tuple[str, ...], text: str) -> None:
    """Name what another program has added to the line."""
    if COLOUR_CODE.match(cells[0]):
        raise BadRow("the line holds a terminal's colour codes; save the file again without colour")
    cell_of = dict(zip(columns, cells, strict=False))
    form = cell_of.get("FORM", "")
    quotes_every_cell = cell_of.get("ID", "").startswith('"') or _QUOTED_TAG.fullmatch(cell_of.get("UPOS", ""))
    if quotes_every_cell or (_QUOTED_CELL.fullmatch(form) and form not in text):
        raise BadRow("a spreadsheet has put quotes around a cell; export the file again without quoting")


def _check_width(cells: list[str], columns: tuple[str, ...]) -> None:
    if len(cells) in (len(columns), _SHORT_WIDTHS.get(columns)):
        return
    if len(cells) == 1 and len(cells[0].split()) >= min(len(columns), len(_MALT_TAB) - 1):
        raise BadRow("columns are separated by spaces, which is ambiguous because forms may hold spaces; use tabs")
    cause = f"expected {len(columns)} tab-separated columns, found {len(cells)}"
    if columns == _CONLLU and len(cells) > 1:
        cause += "; to read another layout, name its columns in a first line like '# global.columns = ID FORM HEAD'"
    raise BadRow(cause)


def parse_row(line: str, columns: tuple[str, ...], text: str, place: int) -> ConlluRow:
    """`text` is the sentence's `# text`, which shows whether doubled quotes are really part of a form.

    In a layout without ids, the row's `place` in its sentence is its id.
    """
    cells = line.split("\t")
    _check_decoration(cells, columns, text)
    _check_width(cells, columns)
    if columns != _CONLLU:
        cell_of = {"ID": str(place)} | dict(zip(columns, cells, strict=False))
        cells = [cell_of.get(name, "_") for name in _CONLLU]
    form = cells[_CONLLU.index("FORM")]
    if not form:
        raise BadRow("the word form is empty")
    row = ConlluRow(*[cell.strip(" ") or "_" for cell in cells])
    if not _ID.fullmatch(row.id):
        raise BadRow(f"'{row.id[:20]}' is not a word id, a range or an empty node")
    if not form.strip(" "):  # a form may be nothing but a space
        return row._replace(form=form)
    return row
