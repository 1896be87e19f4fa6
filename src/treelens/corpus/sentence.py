"""A sentence with its gold tree, and the names under which its relations are counted."""

from collections.abc import Sequence
from dataclasses import dataclass

# Labels that Surface-Syntactic UD has and UD lacks.
_SUD_RELATIONS = frozenset(["subj", "comp", "mod", "udep", "unk"])
_SUD_SUBTYPED_RELATIONS = frozenset(["conj:appos", "conj:coord", "conj:dicto"])


@dataclass(frozen=True, slots=True)
class Sentence:
    """One sentence of a treebank. Each sequence has one item for each word.

    Attributes:
        position: Its place in the treebank, from 1. This identifies it, since ids can repeat.
        sent_id: The id in its comments, or else its position.
        words: The word forms, in Unicode NFC. Multiword tokens and empty nodes are not words.
        upos: The universal tags. In a treebank with other tags, `PUNCT` for punctuation and `_` for the rest.
        xpos: The treebank's own tags, or `_`.
        heads: Each word's head, counting words from 1, with 0 for a root. A sentence may have several roots.
        relations: Each word's relation to its head, as the file spells it.
        conllu: The whole sentence as CoNLL-U, with its comments, multiword tokens and empty nodes.

    Example:
        >>> sentence = Sentence(
        ...     position=1,
        ...     sent_id="a",
        ...     words=["Boats", "float"],
        ...     upos=["NOUN", "VERB"],
        ...     xpos=["NNS", "VBP"],
        ...     heads=[2, 0],
        ...     relations=["nsubj", "root"],
        ...     conllu="",
        ... )
        >>> sentence.words[sentence.heads[0] - 1]  # the head of "Boats"
        'float'
    """

    position: int
    sent_id: str
    words: Sequence[str]
    upos: Sequence[str]
    xpos: Sequence[str]
    heads: Sequence[int]
    relations: Sequence[str]
    conllu: str


def _is_sud(relation: str) -> bool:
    return "@" in relation or relation in _SUD_SUBTYPED_RELATIONS or relation.partition(":")[0] in _SUD_RELATIONS


def universal(relation: str) -> str:
    """Drop a UD relation's subtype (`nsubj:pass` is `nsubj`), or a SUD relation's feature (`comp:obj@x` is `comp:obj`).

    Given a whole sentence, prefer `counted_relations`: a label such as `compound:prt` does not show its scheme.
    """
    return relation.partition("@" if _is_sud(relation) else ":")[0]


def counted_relations(sentence: Sentence, keep_subtypes: bool = False) -> list[str]:
    """Each word's relation as tables count it: without its subtype in UD, and without only its `@feature` in SUD."""
    separator = "@" if keep_subtypes or any(map(_is_sud, set(sentence.relations))) else ":"
    return [relation.partition(separator)[0] for relation in sentence.relations]
