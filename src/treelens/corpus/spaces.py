"""Where a sentence's text has spaces between its words."""

from collections.abc import Sequence

from treelens.corpus.rows import Row, comment_value, faulty_ranges, rows_of, surface_tokens
from treelens.corpus.sentence import Sentence


def _as_in_the_text(tokens: Sequence[Row], text: str) -> list[bool] | None:
    """Whether a space follows each token, or None if the tokens do not spell the text."""
    spaces, rest = [], text
    for token in tokens:
        if not rest.startswith(token.form):
            return None
        after = rest.removeprefix(token.form)
        rest = after.lstrip()
        spaces.append(rest != after or not after)
    return None if rest else spaces


def _after_tokens(tokens: Sequence[Row], text: str) -> list[bool]:
    by_marks = ["SpaceAfter=No" not in token.misc.split("|") for token in tokens]
    has_marks = not all(by_marks)
    return by_marks if has_marks else _as_in_the_text(tokens, text) or by_marks


def spaces_after(sentence: Sentence) -> list[bool]:
    """For each word, whether a space follows: by `SpaceAfter=No`, or without such marks by `# text`, or else always.

    The words of a multiword token are joined if they spell it (do, n't), and else spaced (de, le).
    """
    rows = rows_of(sentence.conllu)
    if [row.form for row in rows if row.is_word] != list(sentence.words):  # a sentence that was made in Python
        return [True] * len(sentence.words)
    faulty = faulty_ranges(rows)
    tokens = list(surface_tokens(row for index, row in enumerate(rows) if index not in faulty))
    text = comment_value(sentence.conllu.split("\n"), "text")
    spaces = []
    for token, space_follows in zip(tokens, _after_tokens(tokens, text), strict=True):
        if token.is_range:
            first, last = token.span
            is_spelled = "".join(sentence.words[first - 1 : last]) == token.form
            spaces += [not is_spelled] * (last - first)
        spaces.append(space_follows)
    return spaces
