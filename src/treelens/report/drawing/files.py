"""Writes diagrams in the format that a file's name chooses."""

from collections.abc import Sequence
from pathlib import Path

from treelens.errors import TreelensError
from treelens.report.drawing.diagram import Diagram
from treelens.report.drawing.latex import as_tikz
from treelens.report.drawing.svg import as_svg
from treelens.store.files import write_text

DRAWINGS = {".svg": as_svg, ".tex": as_tikz}


def check_suffix(out: Path, suffixes: Sequence[str]) -> None:
    if out.suffix not in suffixes:
        raise TreelensError(f"{out}: its name must end in {' or '.join(suffixes)}, which chooses the format")


def write_drawing(out: Path, diagrams: Sequence[Diagram]) -> None:
    write_text(out, DRAWINGS[out.suffix](diagrams))
