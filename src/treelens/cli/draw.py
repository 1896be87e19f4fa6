"""Stored trees as diagrams, under their gold trees."""

from pathlib import Path

from treelens.analysis.system import StoredSystem, headline_indices, protocols_of
from treelens.core.readings import Channel
from treelens.core.system import Selection
from treelens.errors import TreelensError
from treelens.plan.tables import UUAS
from treelens.report.drawing.decoded import DecodedTree
from treelens.report.drawing.diagram import Diagram
from treelens.store.treebank import TreebankFile, select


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
    decoding = system.readings[reading].decoding
    return [DecodedTree(gold, trees.heads[reading].tolist(), decoding).diagram() for gold, trees in pairs]
