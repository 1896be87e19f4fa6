"""Stored trees as diagrams, under their gold trees."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from treelens.drawing.diagram import Arc, Diagram, arcs_of
from treelens.errors import TreelensError
from treelens.evaluation.protocols import gold_tree
from treelens.results.selection import chosen
from treelens.results.system import StoredSystem
from treelens.store.scores import Channel


def diagrams(where: Path, selection: dict[str, Any], head: Channel | None, protocol: str | None) -> list[Diagram]:
    """Without `head`, the best one's. `selection` has `sent_ids` or `position`."""
    system = StoredSystem.named_by_user(where)
    treebank, protocol = system.treebank(), protocol or system.protocols()[0]
    reading = system.table("uuas")["correct"][system.headlines(protocol, head)].idxmax()
    positions = {selection["position"]} if "position" in selection else chosen(treebank, selection)[1]
    if unscored := positions - system.positions(skipped=False):
        raise TreelensError(f"{where} has no tree for the sentence at position {min(unscored)}: it was not scored")
    found = []
    for sentence, trees in treebank.pair(system.trees().read(positions)):
        gold, decoded = gold_tree(sentence, protocol), arcs_of(trees.heads[reading].tolist())
        ends = zip(gold.dependents.tolist(), gold.heads.tolist(), gold.relations, strict=True)
        above = [Arc(dependent, own_head, label=relation) for dependent, own_head, relation in ends]
        shared = {arc.span for arc in above} & {arc.span for arc in decoded}
        below = [replace(arc, verdict="right" if arc.span in shared else "wrong") for arc in decoded]
        found.append(
            Diagram(sentence.words, below, [replace(a, verdict="right") if a.span in shared else a for a in above])
        )
    return found
