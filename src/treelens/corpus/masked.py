"""Recognises text that was masked, word by word or letter by letter, because its licence forbids sharing it."""

import re

from treelens.corpus.punctuation import UNIVERSAL_TAGS
from treelens.corpus.sentence import Sentence

_MASK = re.compile(r"_+|\*+|#+|\?+|█+|\ufffd+")
_SYMBOL_TAGS = ("PUNCT", "SYM")
_WORD_TAGS = UNIVERSAL_TAGS - {*_SYMBOL_TAGS, "X"}


def is_mask(form: str) -> bool:
    return bool(_MASK.fullmatch(form))


def masked_word_count(sentence: Sentence) -> int:
    """How many words are underscores although they are tagged as nouns, verbs and the like."""
    return sum(
        not form.strip("_") and tag in _WORD_TAGS for form, tag in zip(sentence.words, sentence.upos, strict=True)
    )


def is_masked(sentence: Sentence) -> bool:
    """Whether masks stand in for all of its words. A line of underscores or stars in real text is not a mask."""
    if any(character.isalnum() for form in sentence.words for character in form):
        return False
    tagged_forms = zip(sentence.words, sentence.upos, strict=True)
    masks = [form for form, tag in tagged_forms if is_mask(form) and tag not in _SYMBOL_TAGS]
    return len(masks) > 1 or masked_word_count(sentence) > 0
