"""Sentences from plain text, which have words and no trees."""

import unicodedata

from treelens.corpus.sentence import Sentence


def _is_punctuation(text: str) -> bool:
    return all(unicodedata.category(character).startswith("P") for character in text)


def split_punctuation(chunk: str) -> list[str]:
    """Each mark is a word of its own, unless it repeats the last one (...) or stands between digits (3.14)."""
    words: list[str] = []
    in_word = False
    for at, character in enumerate(chunk):
        before, after = chunk[at - 1] if at else "", chunk[at + 1 : at + 2]
        mark = _is_punctuation(character) and not (character in ".,:" and before.isdigit() and after.isdigit())
        if before == character if mark else in_word:
            words[-1] += character
        else:
            words.append(character)
        in_word = not mark
    return words


def raw_sentence(position: int, line: str, tokenised: bool) -> Sentence:
    """Its `heads` are a placeholder. Punctuation is tagged, so that a protocol can leave it out."""
    chunks = unicodedata.normalize("NFC", line).split()
    words, rows = [], [f"# sent_id = {position}", f"# text = {' '.join(chunks)}"]
    for chunk in chunks:
        own = [chunk] if tokenised else split_punctuation(chunk)
        for index, word in enumerate(own, 1):
            words.append(word)
            tag, space = "PUNCT" if _is_punctuation(word) else "X", "_" if index == len(own) else "SpaceAfter=No"
            rows.append("\t".join([str(len(words)), word, "_", tag, *"_____", space]))
    tags, size = [row.split("\t")[3] for row in rows[2:]], len(words)
    return Sentence(position, str(position), words, tags, ["_"] * size, range(size), ["dep"] * size, "\n".join(rows))
