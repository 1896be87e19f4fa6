"""Text as LaTeX, and trees for the tikz-dependency package."""

from collections.abc import Iterator, Sequence

from treelens.drawing.diagram import Diagram, levels, printable
from treelens.drawing.svg import COLOURS

_ESCAPES = str.maketrans(
    {
        **{special: f"\\{special}" for special in "#$%_{}"},
        # tikz-dependency takes \& for the end of a word, and a row of a table would take [ and * for its options.
        **{"&": r"\symbol{38}", "[": "{[}", "]": "{]}", "*": "{*}", "`": r"\textasciigrave{}"},
        **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", '"': r"\texttt{\char34}"},
        **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "–": "--", "−": "$-$"},
    }
)
UNICODE_NOTE = "% Scripts other than Latin need XeLaTeX or LuaLaTeX, with a font that has them."


def escaped(text: str) -> str:
    return printable(text).replace("--", "-\0-").translate(_ESCAPES).replace("\0", "{}")


def _dependency(diagram: Diagram) -> Iterator[str]:
    places = list(range(1, len(diagram.words) + 1))[:: -1 if diagram.right_to_left else 1]
    yield r"\begin{dependency}[edge style={thick}, label style={font=\large}]"
    yield r"\begin{deptext}[column sep=0.8em]"
    yield r" \& ".join(escaped(diagram.words[place - 1]) for place in places) + r" \\"
    yield r"\end{deptext}"
    for arcs, style in ((diagram.gold, ""), (diagram.decoded, "edge below, hide label, ")):
        for arc, level in zip(arcs, levels(arcs), strict=True):
            line = f"treelens-{arc.verdict}" + (", dashed" if arc.verdict == "wrong" else "") + (", -" if style else "")
            options = f"{style}edge height={3 * level}ex, edge style={{{line}}}"
            yield rf"\depedge[{options}]{{{places[arc.head]}}}{{{places[arc.dependent]}}}{{{escaped(arc.label)}}}"
    yield "\\end{dependency}\n"


def as_tikz(diagrams: Sequence[Diagram]) -> str:
    lines = [r"% Needs \usepackage{tikz-dependency}.", UNICODE_NOTE]
    lines += [rf"\definecolor{{treelens-{name}}}{{HTML}}{{{code[1:].upper()}}}" for name, code in COLOURS.items()]
    return "\n".join([*lines, *(line for diagram in diagrams for line in _dependency(diagram))])
