"""Writes a predicted tree over a gold sentence's words as CoNLL-U."""

from collections.abc import Sequence

from treelens.corpus.parsing import DEPREL, DEPS, FORM, HEAD, ID, MISC, Block, surface_tokens
from treelens.corpus.sentence import Sentence


def to_conllu(sentence: Sentence, heads: Sequence[int], relations: Sequence[str] | None = None) -> str:
    """Replace the gold tree by `heads`. Empty nodes and enhanced dependencies belong to it, and go with it.

    Without `relations`, arcs are labelled `dep`. A head of -1 marks punctuation that the protocol left out:
    CoNLL-U needs a head for it, so it hangs from the root, marked `Decoded=No`.
    """
    lines = sentence.conllu.split("\n")
    rows = [line.split("\t") for line in lines if not line.startswith("#")]
    rows = [row for row in rows if "." not in row[ID]]
    words = [row for row in rows if "-" not in row[ID]]
    root = list(heads).index(0) + 1 if 0 in heads else 1
    for word, (row, head) in enumerate(zip(words, heads, strict=True), 1):
        relation = relations[word - 1] if relations else "dep"
        if head < 0:
            row[MISC] = "Decoded=No" if row[MISC] == "_" else f"Decoded=No|{row[MISC]}"
            head, relation = (0 if word == root else root), "punct"
        row[HEAD], row[DEPREL], row[DEPS] = str(head), relation if head else "root", "_"
    text = Block((), list(enumerate(lines))).comment("text")
    text = text or "".join(row[FORM] + ("" if "SpaceAfter=No" in row[MISC] else " ") for row in surface_tokens(rows))
    return "\n".join([f"# sent_id = {sentence.sent_id}", f"# text = {text.strip()}", *map("\t".join, rows), "", ""])
