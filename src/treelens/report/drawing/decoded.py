"""A decoded tree as people see it: as a diagram under any gold tree, as text, and in a file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from treelens.core.readings import GOLD_ROOT, GOLD_ROOT_NOTE, PREDICTED_ROOT, Decoding
from treelens.corpus.sentence import Sentence
from treelens.corpus.writer import to_conllu
from treelens.decoding.trees import rooted_at_centre
from treelens.evaluation.gold import gold_tree
from treelens.report.drawing.diagram import Arc, Diagram, arcs_of, as_text
from treelens.report.drawing.files import DRAWINGS, check_suffix, write_drawing
from treelens.store.files import write_text

SUFFIXES = (".conllu", *DRAWINGS)
UNDIRECTED_NOTE = "The edges are undirected."
_CENTRE_NOTE = "The root is the word nearest to all the others, and need not be the sentence's head."
_ROOT_NOTES = {
    PREDICTED_ROOT: "The heads and the root are predicted.",
    GOLD_ROOT: GOLD_ROOT_NOTE,
    "first": "The heads are predicted, from the first word as the root.",
    "best": "The heads are predicted, from whichever root gives the best tree.",
}


@dataclass(frozen=True)
class DecodedTree:
    """One sentence's tree. `heads` are as a decoder gives them, and `relations` are any that were predicted."""

    sentence: Sentence
    heads: Sequence[int]
    decoding: Decoding
    relations: Sequence[str] | None = None

    @property
    def note(self) -> str:
        """How much its arcs and its root mean."""
        if self.decoding.root is None:
            return f"{UNDIRECTED_NOTE} {_CENTRE_NOTE}"
        return f"{_ROOT_NOTES[self.decoding.root]} The relations are {'' if self.relations else 'not '}predicted."

    def rooted_heads(self) -> list[int]:
        """An undirected tree has no root, so for the formats that need one, it is hung from its centre."""
        if self.decoding.directed:
            return list(self.heads)
        return rooted_at_centre(self.heads, [word for word, tag in enumerate(self.sentence.upos) if tag == "PUNCT"])

    def diagram(self) -> Diagram:
        """Against a gold tree, a directed arc is right only if it points the right way."""
        decoded = arcs_of(self.heads, self.decoding.directed)
        if self.relations:
            decoded = [replace(arc, label=self.relations[arc.dependent]) for arc in decoded]
        if not self.sentence.has_tree:
            return Diagram(self.sentence.words, decoded)
        tree = gold_tree(self.sentence, self.decoding.protocol)
        labelled = zip(tree.dependents.tolist(), tree.heads.tolist(), tree.relations, strict=True)
        gold = [Arc(dependent, head, label=relation, directed=True) for dependent, head, relation in labelled]

        def ends(arc: Arc) -> tuple[int, int]:
            return (arc.dependent, arc.head) if self.decoding.directed else arc.span

        in_both = set(map(ends, gold)) & set(map(ends, decoded))
        return Diagram(
            self.sentence.words,
            decoded=[replace(arc, verdict="right" if ends(arc) in in_both else "wrong") for arc in decoded],
            gold=[replace(arc, verdict="right" if ends(arc) in in_both else "unjudged") for arc in gold],
            caption=GOLD_ROOT_NOTE if self.decoding.root == GOLD_ROOT else "",
        )


def decoded_text(trees: Sequence[DecodedTree]) -> str:
    """For a terminal: each tree, and then their note."""
    paragraphs = []
    for tree in trees:
        heads = tree.rooted_heads()
        diagram = Diagram(tree.sentence.words, arcs_of(heads, tree.decoding.directed))
        paragraphs.append(as_text(diagram, heads.index(0) if 0 in heads else 0))
    return "\n\n".join([*paragraphs, *dict.fromkeys(tree.note for tree in trees)])


def write_decoded(out: Path, trees: Sequence[DecodedTree]) -> None:
    check_suffix(out, SUFFIXES)
    if out.suffix in DRAWINGS:
        write_drawing(out, [tree.diagram() for tree in trees])
    else:
        write_text(
            out, "".join(to_conllu(each.sentence, each.rooted_heads(), each.relations, each.note) for each in trees)
        )
