"""A table as CSV, LaTeX or Markdown. Whatever came from a treebank or a config stays text in each."""

import re
from collections.abc import Callable

from treelens.drawing.latex import UNICODE_NOTE, escaped
from treelens.report.items import Table

_NUMBER = re.compile(r"[+-]?\d[\d,]*(\.\d+)?")
_FIGURES = re.compile(r"[-+<\d.,–;() %e]*")
_PAGE_ROWS = 45


def typeset(cell: str) -> str:
    """With true minus signs."""
    return re.sub(r"(?<![\de])-(?=\d)", "−", cell) if _FIGURES.fullmatch(cell) else cell


def numeric(table: Table) -> list[bool]:
    return [all(map(_FIGURES.fullmatch, table.frame[name])) for name in table.frame]


def _rows(table: Table, plain: Callable[[str], str], bold: str) -> list[list[str]]:
    """The header, then the body."""
    body = [
        [(bold if (row, column) in table.bold else "%s") % plain(typeset(cell)) for column, cell in enumerate(cells)]
        for row, cells in enumerate(table.frame.to_numpy())
    ]
    return [list(map(plain, table.frame.columns)), *body]


def as_csv(table: Table) -> str:
    def inert(cell: str) -> str:
        """A spreadsheet would run what starts like a formula."""
        return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@")) and not _NUMBER.fullmatch(cell) else cell

    return str(table.frame.map(inert).rename(columns=inert).to_csv(index=False, lineterminator="\n"))


def as_latex(table: Table) -> str:
    header, *body = (" & ".join(cells) + r" \\" for cells in _rows(table, escaped, r"\textbf{%s}"))
    long = len(body) > _PAGE_ROWS
    kind, columns = "longtable" if long else "tabular", "".join("r" if own else "l" for own in numeric(table))
    comments = [f"% {escaped(line)}" for line in (table.title, table.note, *table.cautions)]
    comments += [rf"% Needs \usepackage{{booktabs{',longtable' if long else ''}}}.", UNICODE_NOTE]
    top = [rf"\begin{{{kind}}}{{{columns}}}", r"\toprule", header, r"\midrule", *([r"\endhead"] if long else [])]
    return "\n".join([*comments, *top, *body, r"\bottomrule", f"\\end{{{kind}}}\n"])


def as_markdown(table: Table) -> str:
    header, *body = _rows(table, lambda cell: re.sub(r"[\\`*|\[&]|<(?!\d)|\b_", r"\\\g<0>", cell), "**%s**")
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *body])
