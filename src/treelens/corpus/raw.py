"""Sentences from plain text, which have words and no trees."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from treelens.corpus.punctuation import is_unicode_punctuation
from treelens.corpus.sentence import ConlluRow, NoTree, Sentence, spelled_text
from treelens.corpus.text import COLOUR_CODE
from treelens.errors import TreelensError, log

_UNSPACED = ("CJK UNIFIED", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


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


def _sentence(position: int, chunks: Sequence[Sequence[str]]) -> Sentence:
    """A chunk is the words between two spaces. Only punctuation is tagged, so that a protocol can leave it out."""
    rows: list[ConlluRow] = []
    for forms in chunks:
        for count, form in enumerate(forms, 1):
            upos = "PUNCT" if is_unicode_punctuation(form) else "_"
            misc = "_" if count == len(forms) else "SpaceAfter=No"
            rows.append(ConlluRow(id=str(len(rows) + 1), form=form, upos=upos, misc=misc))
    sent_id = str(position)
    comments = [f"# sent_id = {sent_id}", f"# text = {spelled_text(rows)}"]
    return Sentence(
        position=position,
        sent_id=sent_id,
        words=[row.form for row in rows],
        upos=[row.upos for row in rows],
        xpos=["_"] * len(rows),
        heads=NoTree(sent_id),
        relations=NoTree(sent_id),
        conllu="\n".join(comments + [row.line for row in rows]),
    )


def _normalised(position: int, text: str) -> str:
    if COLOUR_CODE.search(text):
        raise TreelensError(f"line {position} holds a terminal's colour codes; save the text again without colour")
    return unicodedata.normalize("NFC", text)


def raw_sentence(position: int, line: str, tokenised: bool) -> Sentence:
    """Words end at whitespace, and at punctuation unless the line is `tokenised`."""
    chunks = _normalised(position, line).split()
    return _sentence(position, [[chunk] if tokenised else split_punctuation(chunk) for chunk in chunks])


def sentence_of_words(position: int, words: Sequence[str]) -> Sentence:
    """The words stay as they are, even one with a space in it."""
    for number, word in enumerate(words, 1):
        if not word.strip() or re.search(r"[\t\n\r]", word):
            raise TreelensError(f"sentence {position}: word {number} is blank, or holds a tab or a line break")
    return _sentence(position, [[_normalised(position, word)] for word in words])


def is_file_name(text: str) -> bool:
    """Whether someone who gives this as a sentence more likely means a file."""
    return bool(re.fullmatch(r"\S*(/\S+|\.(txt|gz|conll[ux]?))", text))


def has_conllu_rows(text: str) -> bool:
    return bool(re.search(r"(?m)^\d+(\t[^\t\n]+){9}$", text))


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """Those that are not blank, each with its number."""
    return [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]


def warn_if_unspaced(sentences: Iterable[Sentence]) -> None:
    """For sentences that we split into words ourselves."""
    long_words = (word for sentence in sentences for word in sentence.words if len(word) > 8)
    if any(unicodedata.name(word[0], "").startswith(_UNSPACED) for word in long_words):
        log.warning("warning: this script does not mark words by spaces; put spaces in, or phrases count as words")
