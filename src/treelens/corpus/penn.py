"""The Penn Treebank's tags, and its escapes for characters that bracketed trees could not hold."""

from treelens.corpus.rows import Row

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


def is_escaped(word: Row, text: str) -> bool:
    r"""Whether a word with a universal tag was converted from a bracketed tree. In other text, `\/` is meant as it is.

    `text` is the sentence's `# text`, or empty.
    """
    if word.form in _BRACKETS:
        return word.xpos in _BRACKETS or word.form not in text
    return word.form not in text and (word.xpos in OTHER_TAGS or word.xpos in PUNCTUATION_TAGS)
