"""Which words are punctuation where no universal tags say so, as in the Penn Treebank. Protocols need no other tag."""

import re
import unicodedata
from collections.abc import Sequence

from treelens.corpus.sentence import ConlluRow

PUNCTUATION_TAGS = frozenset(["``", "''", ",", ".", ":", "-LRB-", "-RRB-", "(", ")"])
# With the additions of OntoNotes and the English Web Treebank.
OTHER_TAGS = frozenset(
    "# $ ADD AFX CC CD DT EX FW GW HYPH IN JJ JJR JJS LS MD NFP NN NNP NNPS NNS PDT POS PRP PRP$ RB RBR RBS RP SYM TO "
    "UH VB VBD VBG VBN VBP VBZ WDT WP WP$ WRB XX".split()
)
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_ESCAPES = _BRACKETS | {r"\/": "/", r"\*": "*"}


def unescape(form: str) -> str:
    for escape, character in _ESCAPES.items():
        form = form.replace(escape, character)
    return form


def is_escaped(word: ConlluRow, text: str) -> bool:
    r"""Whether a word with a universal tag was converted from a bracketed tree. In other text, `\/` is meant as it is.

    `text` is the sentence's `# text`, or empty.
    """
    if word.form in _BRACKETS:
        return word.xpos in _BRACKETS or word.form not in text
    return word.form not in text and (word.xpos in OTHER_TAGS or word.xpos in PUNCTUATION_TAGS)


UNIVERSAL_TAGS = frozenset(
    "ADJ ADP ADV AUX CCONJ CONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X".split()
)
# As in the Chinese Treebank (PU), in many CoNLL-X treebanks (Punc, PUNT_KOMA) and in German ones ($.).
_PUNCTUATION_TAG = re.compile(r"PU|(?i:pun[ct]\w*)|\$[,.(\[]")
_PUNCTUATION_RELATIONS = ("punct", "punc", "p")
# Unicode calls these punctuation, but they are read out as words.
_SYMBOLS = frozenset("%‰％&＆#@§*_")
# Unicode calls these accents, but they are typed as quotation marks.
_QUOTE_ACCENTS = "`´"


def is_unicode_punctuation(text: str) -> bool:
    return all(unicodedata.category(character).startswith("P") for character in text)


def _annotated_evidence(word: ConlluRow) -> str | None:
    if word.upos in UNIVERSAL_TAGS:
        return "the tag PUNCT" if word.upos == "PUNCT" else None
    for tag in (word.upos, word.xpos):
        if tag in PUNCTUATION_TAGS:
            return "Penn Treebank tags"
        if _PUNCTUATION_TAG.fullmatch(tag):
            return f"the tag {tag}"
    if word.deprel.lower() in _PUNCTUATION_RELATIONS:
        return f"the relation {word.deprel}"
    return None


def _spelling_evidence(word: ConlluRow) -> str | None:
    # X is "other" among the universal tags, but some tag sets file punctuation under it.
    tagged_as_a_word = word.upos in UNIVERSAL_TAGS - {"X"} or word.upos in OTHER_TAGS
    if tagged_as_a_word or word.xpos in OTHER_TAGS or _SYMBOLS.intersection(word.form):
        return None
    return "its characters" if is_unicode_punctuation(word.form.strip(_QUOTE_ACCENTS)) else None


def punctuation_evidence(words: Sequence[ConlluRow]) -> list[str | None]:
    """For each word of a sentence, what shows it to be punctuation, such as "the tag PU", or None if it is not.

    Spelling is the last resort. A treebank may have a tag for each mark, so a tag that we know says nothing of the
    other words. But one relation, or the tag PUNCT, serves all marks, and a word without it is then meant as a word.
    """
    marks_them_all = any(word.upos == "PUNCT" or word.deprel.lower() in _PUNCTUATION_RELATIONS for word in words)
    return [_annotated_evidence(word) or (None if marks_them_all else _spelling_evidence(word)) for word in words]
