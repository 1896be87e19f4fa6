"""Options and outputs that several commands share."""

import re
from collections.abc import Sequence
from pathlib import Path

from treelens.drawing.diagram import Diagram
from treelens.drawing.latex import as_tikz
from treelens.drawing.svg import as_svg
from treelens.errors import TreelensError
from treelens.store.files import atomic

DRAWINGS = {".svg": as_svg, ".tex": as_tikz}


def parse_head(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"L?(\d+)-H?(\d+)", text)):
        raise TreelensError(f"a head is a layer and a head, such as 6-9, not '{text}'")
    return int(match[1]), int(match[2])


def check_suffix(out: Path, suffixes: Sequence[str]) -> None:
    if out.suffix not in suffixes:
        raise TreelensError(f"--out {out}: its name must end in {' or '.join(suffixes)}, which chooses the format")


def write_text(out: Path, text: str) -> None:
    with atomic(out) as scratch:
        scratch.write_text(text, "utf-8", newline="\n")


def write_drawing(out: Path, diagrams: Sequence[Diagram]) -> None:
    write_text(out, DRAWINGS[out.suffix](diagrams))
