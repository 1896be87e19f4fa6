"""A tree with one word a line, so that no script's width or direction can disturb the arcs."""

from treelens.drawing.diagram import Diagram, levels, printable

_UP, _DOWN, _LEFT, _RIGHT = 1, 2, 4, 8
_GLYPHS = " │││─╯╮┤─╰╭├─┴┬┼"
"""Indexed by the sum of the directions in which lines leave a cell."""


def as_text(diagram: Diagram, root: int) -> str:
    heights = levels(diagram.decoded)
    width = 2 * max(heights, default=0)
    cells = [[0] * width for _ in diagram.words]
    for arc, height in zip(diagram.decoded, heights, strict=True):
        (top, bottom), column = arc.span, width - 2 * height
        for row in range(top, bottom):
            cells[row][column] |= _DOWN
            cells[row + 1][column] |= _UP
        for row in arc.span:
            cells[row][column] |= _RIGHT
            for inner in range(column + 1, width):
                cells[row][inner] |= _LEFT | _RIGHT
    is_directed = any(arc.directed for arc in diagram.decoded)
    heads = {arc.dependent: printable(diagram.words[arc.head]) for arc in diagram.decoded}
    lines = []
    for index, (word_cells, word) in enumerate(zip(cells, diagram.words, strict=True)):
        line = f"{''.join(_GLYPHS[cell] for cell in word_cells)} {printable(word)}"
        if index == root:
            line += "  (root)"
        elif is_directed and index in heads:
            line += f"  (head: {heads[index]})"
        lines.append(line)
    return "\n".join(lines)
