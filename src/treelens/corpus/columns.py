"""Turns a line of CoNLL-U, CoNLL-U Plus, CoNLL-X or CoNLL-2009 into a CoNLL-U row."""

import re

from treelens.corpus.blocks import Block
from treelens.corpus.rows import Row
from treelens.corpus.text import COLOUR_CODE

# CoNLL-X has the same order, and may lack the last two.
_CONLLU = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
_SHORT_CONLLX_WIDTH = 8
# A P marks a parser's prediction, which is not read. Any number of columns for semantic roles may follow.
_CONLL_2009 = tuple("ID FORM LEMMA PLEMMA UPOS PPOS FEATS PFEAT HEAD PHEAD DEPREL PDEPREL FILLPRED".split())
# Numbers under HEAD and PHEAD, and a flag under FILLPRED, tell it from CoNLL-2008 and from CoNLL-U with more columns.
_CONLL_2009_LINE = re.compile(r"([^\t]*\t){8}\d+\t(\d+|_)\t([^\t]*\t){2}[Y_](\t.*)?")

_ID = re.compile(r"[0-9]{1,9}([-.][0-9]{1,9})?")
_QUOTED_CELL = re.compile(r'"([^"]*""[^"]*)+"')


class BadRow(Exception):
    """Its message says what is wrong with the line."""


def column_names(block: Block) -> tuple[str, ...]:
    """What each of the block's columns holds."""
    if block.declared_columns:
        return block.declared_columns
    first_row = next((line for line in block.lines.values() if not line.startswith("#")), "")
    if _CONLL_2009_LINE.fullmatch(first_row):
        role_count = len(first_row.split("\t")) - len(_CONLL_2009)
        return _CONLL_2009 + ("ROLE",) * role_count
    return _CONLLU


def _check_decoration(cells: list[str], text: str) -> None:
    """Name what another program has added to the line."""
    if COLOUR_CODE.match(cells[0]):
        raise BadRow("the line holds a terminal's colour codes; save the file again without colour")
    form = cells[1] if len(cells) > 1 else ""
    if cells[0].startswith('"') or (_QUOTED_CELL.fullmatch(form) and form not in text):
        raise BadRow("a spreadsheet has put quotes around a cell; export the file again without quoting")


def _check_width(cells: list[str], columns: tuple[str, ...]) -> None:
    if len(cells) == len(columns) or (columns == _CONLLU and len(cells) == _SHORT_CONLLX_WIDTH):
        return
    if len(cells) == 1 and len(cells[0].split()) >= len(columns) - 2:
        raise BadRow("columns are separated by spaces, which is ambiguous because forms may hold spaces; use tabs")
    cause = f"expected {len(columns)} tab-separated columns, found {len(cells)}"
    if columns == _CONLLU and len(cells) > len(columns):
        cause += "; to read another layout, name its columns in a first line like '# global.columns = ID FORM HEAD'"
    raise BadRow(cause)


def parse_row(line: str, columns: tuple[str, ...], text: str) -> Row:
    """`text` is the sentence's `# text`, which shows whether doubled quotes are really part of a form."""
    cells = line.split("\t")
    _check_decoration(cells, text)
    _check_width(cells, columns)
    if columns != _CONLLU:
        cell_of = dict(zip(columns, cells, strict=True))
        cells = [cell_of.get(name, "_") for name in _CONLLU]
    form = cells[_CONLLU.index("FORM")]
    if not form:
        raise BadRow("the word form is empty")
    row = Row(*[cell.strip(" ") or "_" for cell in cells])
    if not _ID.fullmatch(row.id):
        raise BadRow(f"'{row.id[:20]}' is not a word id, a range or an empty node")
    if not form.strip(" "):  # a form may be nothing but a space
        return row._replace(form=form)
    return row
