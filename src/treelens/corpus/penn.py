"""The Penn Treebank's conventions, as they appear in CoNLL-X files."""

UNIVERSAL_TAGS = frozenset(
    "ADJ ADP ADV AUX CCONJ CONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X".split()
)
_PUNCTUATION_TAGS = frozenset(["``", "''", ",", ".", ":", "-LRB-", "-RRB-", "(", ")"])
_ESCAPES = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}", r"\/": "/", r"\*": "*"}


def unescape(form: str) -> str:
    """Restore the characters that the bracketed format could not hold."""
    for escape, character in _ESCAPES.items():
        form = form.replace(escape, character)
    return form


def universal_tag(coarse: str, fine: str, relation: str) -> str:
    """As much of UPOS as the protocols need: which words are punctuation."""
    if coarse in UNIVERSAL_TAGS:
        return coarse
    return "PUNCT" if {coarse, fine} & _PUNCTUATION_TAGS or relation.lower() in ("punct", "p") else "_"
