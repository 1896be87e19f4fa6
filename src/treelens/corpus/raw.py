"""Sentences from plain text, which have words and no trees."""

import unicodedata

from treelens.corpus.punctuation import is_unicode_punctuation
from treelens.corpus.sentence import ConlluRow, Sentence
from treelens.corpus.text import COLOUR_CODE
from treelens.errors import TreelensError


def _is_mark(chunk: str, index: int) -> bool:
    """Whether that character is punctuation, other than inside a number such as 3.14 or 10:30."""
    between_digits = 0 < index < len(chunk) - 1 and chunk[index - 1].isdigit() and chunk[index + 1].isdigit()
    return is_unicode_punctuation(chunk[index]) and not (chunk[index] in ".,:" and between_digits)


def split_punctuation(chunk: str) -> list[str]:
    """Split text without spaces into words. Each mark is a word of its own, unless it repeats the last one (...)."""
    words: list[str] = []
    for index, character in enumerate(chunk):
        if index == 0:
            continues_word = False
        elif _is_mark(chunk, index):
            continues_word = character == chunk[index - 1]
        else:
            continues_word = not _is_mark(chunk, index - 1)
        if continues_word:
            words[-1] += character
        else:
            words.append(character)
    return words


def raw_sentence(position: int, line: str, tokenised: bool) -> Sentence:
    """A sentence whose `heads` are a placeholder. Punctuation is tagged, so that a protocol can leave it out."""
    if COLOUR_CODE.search(line):
        raise TreelensError(f"line {position} holds a terminal's colour codes; save the text again without colour")
    chunks = unicodedata.normalize("NFC", line).split()
    rows: list[ConlluRow] = []
    for chunk in chunks:
        forms = [chunk] if tokenised else split_punctuation(chunk)
        for count, form in enumerate(forms, 1):
            upos = "PUNCT" if is_unicode_punctuation(form) else "X"
            misc = "_" if count == len(forms) else "SpaceAfter=No"
            rows.append(ConlluRow(id=str(len(rows) + 1), form=form, upos=upos, misc=misc))
    comments = [f"# sent_id = {position}", f"# text = {' '.join(chunks)}"]
    return Sentence(
        position=position,
        sent_id=str(position),
        words=[row.form for row in rows],
        upos=[row.upos for row in rows],
        xpos=["_"] * len(rows),
        heads=range(len(rows)),
        relations=["dep"] * len(rows),
        conllu="\n".join(comments + [row.line for row in rows]),
    )
