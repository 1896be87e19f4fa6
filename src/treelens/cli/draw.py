"""Stored trees as diagrams, under their gold trees."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from treelens.analysis.system import StoredSystem, headline_indices, protocols_of
from treelens.core.readings import GOLD_ROOT, GOLD_ROOT_NOTE, Channel, Decoding
from treelens.core.system import Selection
from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError
from treelens.evaluation.gold import gold_tree
from treelens.plan.tables import UUAS
from treelens.report.drawing.diagram import Arc, Diagram, arcs_of
from treelens.store.treebank import TreebankFile, select


def _judged(sentence: Sentence, decoded_heads: Sequence[int], decoding: Decoding) -> Diagram:
    """A directed arc is right only if it points the right way."""
    tree = gold_tree(sentence, decoding.protocol)
    gold = [
        Arc(dependent, head, label=relation, directed=True)
        for dependent, head, relation in zip(tree.dependents.tolist(), tree.heads.tolist(), tree.relations, strict=True)
    ]
    decoded = arcs_of(decoded_heads, decoding.directed)

    def ends(arc: Arc) -> tuple[int, int]:
        return (arc.dependent, arc.head) if decoding.directed else arc.span

    in_both = set(map(ends, gold)) & set(map(ends, decoded))
    return Diagram(
        sentence.words,
        decoded=[replace(arc, verdict="right" if ends(arc) in in_both else "wrong") for arc in decoded],
        gold=[replace(arc, verdict="right" if ends(arc) in in_both else "unjudged") for arc in gold],
        caption=GOLD_ROOT_NOTE if decoding.root == GOLD_ROOT else "",
    )


def _positions(treebank: TreebankFile, sentence: str | int) -> frozenset[int]:
    if isinstance(sentence, int):
        return frozenset([sentence])
    return select(treebank, Selection(sent_ids=(sentence,))).positions


def diagrams(where: Path, sentence: str | int, channel: Channel | None, protocol: str | None) -> list[Diagram]:
    """`sentence` is a position, or an id, which several sentences may share. Without `channel`, the best one's."""
    system = StoredSystem.named_by_user(where)
    treebank = system.treebank()
    protocol = protocol or protocols_of(system.readings)[0]
    reading = system.table(UUAS)["correct"][headline_indices(system.readings, protocol, channel)].idxmax()
    positions = _positions(treebank, sentence)
    if unscored := positions - system.decoded_positions:
        raise TreelensError(f"{where} has no tree for the sentence at position {min(unscored)}: it was not scored")
    pairs = treebank.pair(system.trees().read(positions))
    return [_judged(gold, trees.heads[reading].tolist(), system.readings[reading].decoding) for gold, trees in pairs]
