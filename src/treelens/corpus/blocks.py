"""Splits a treebank file into blocks: the lines of one sentence each."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from treelens.corpus.rows import comment_value, is_comment
from treelens.corpus.text import read_lines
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
    if lacking := [name for name in ("FORM", "HEAD") if name not in columns]:
        raise TreelensError(f"{where}: global.columns lacks {', '.join(lacking)}")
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
