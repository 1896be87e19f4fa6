"""The rows of a CoNLL-U sentence: words, the ranges of multiword tokens, and empty nodes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

MALT_TAB_LINE = re.compile(r"[^\t]+\t[^\t]+\t *[0-9]+ *(\t[^\t]+)?")
"""A word, its tag, its head and perhaps its relation."""


def is_comment(line: str) -> bool:
    """A line of Malt-TAB begins with its word, which may be `#`."""
    return line.startswith("#") and not MALT_TAB_LINE.fullmatch(line)


class Row(NamedTuple):
    """One line's ten cells. Its `id` is like `3` for a word, `3-4` for a range and `3.1` for an empty node."""

    id: str
    form: str
    lemma: str = "_"
    upos: str = "_"
    xpos: str = "_"
    feats: str = "_"
    head: str = "_"
    deprel: str = "_"
    deps: str = "_"
    misc: str = "_"

    @property
    def is_word(self) -> bool:
        return self.id.isdigit()

    @property
    def is_range(self) -> bool:
        return "-" in self.id

    @property
    def is_empty_node(self) -> bool:
        return "." in self.id

    @property
    def span(self) -> tuple[int, int]:
        """The first and the last word of a range."""
        first, _, last = self.id.partition("-")
        return int(first), int(last)

    @property
    def line(self) -> str:
        return "\t".join(self)


def rows_of(conllu: str) -> list[Row]:
    """The rows of a `Sentence.conllu`."""
    return [Row(*line.split("\t")) for line in conllu.split("\n") if line and not line.startswith("#")]


def comment_value(lines: Iterable[str], key: str) -> str:
    """The value of the first `# key = value`, or of the older `# key value`. Empty if there is none."""
    for line in lines:
        if line.startswith("#") and (match := re.match(rf"#\s*{key}(?:\s*=|\s+(?![^=]*=))(.*)", line)):
            return match[1].strip()
    return ""


def faulty_ranges(rows: Sequence[Row]) -> dict[int, str]:
    """Map the index of each range that CoNLL-U forbids to the cause. Of two that overlap, the later is at fault."""
    word_count = sum(row.is_word for row in rows)
    causes = {}
    words_before = 0
    previous_range = Row("0-0", "_")
    for index, row in enumerate(rows):
        if row.is_word:
            words_before += 1
        elif row.is_range:
            first, last = row.span
            if not 1 <= first < last <= word_count:
                causes[index] = f"range {row.id} does not span two or more of the words 1 to {word_count}"
            elif first != words_before + 1:
                causes[index] = f"range {row.id} does not stand just before word {first}"
            elif first <= previous_range.span[1]:
                causes[index] = f"range {row.id} overlaps range {previous_range.id}"
            else:
                previous_range = row
    return causes


def surface_tokens(rows: Iterable[Row]) -> Iterator[Row]:
    """The ranges, and the words outside them."""
    last_covered_word = 0
    for row in rows:
        if row.is_range:
            last_covered_word = row.span[1]
            yield row
        elif row.is_word and int(row.id) > last_covered_word:
            yield row


def spelled_text(rows: Iterable[Row]) -> str:
    """The sentence's text as its rows spell it."""
    tokens = (row.form if "SpaceAfter=No" in row.misc else f"{row.form} " for row in surface_tokens(rows))
    return "".join(tokens).strip()


def without_spaces(text: str) -> str:
    return "".join(text.split())
