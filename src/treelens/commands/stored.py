"""Draws and compares stored systems, from their trees and counts alone."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from treelens.drawing.diagram import Arc, Diagram, arcs_of
from treelens.errors import TreelensError, choose
from treelens.evaluation.counted import Counted
from treelens.evaluation.protocols import gold_tree
from treelens.evaluation.statistics import cross_validated, interval, paired_p
from treelens.stages.comparison import StoredSystem
from treelens.stages.selection import chosen
from treelens.store.scores import Channel, channel_index
from treelens.store.table_names import EVALUATION_TABLES


def _open(where: Path) -> StoredSystem:
    folder = where.parent if where.is_file() else where
    if not (folder / "trees.parquet").is_file():
        raise TreelensError(
            f"{where} is not one system's folder, such as results/systems/attention/MODEL/pretrained/en"
        )
    return StoredSystem(folder)


def _protocols(system: StoredSystem) -> list[str]:
    return list(dict.fromkeys(reading["protocol"] for reading in system.readings))


def _readings(system: StoredSystem, protocol: str, head: Channel | None) -> list[int]:
    """The headline readings under the protocol: that head's, or every channel's."""
    choose("protocol", protocol, _protocols(system))
    own = [at for at, reading in enumerate(system.readings) if reading["headline"] and reading["protocol"] == protocol]
    channels = [(system.readings[at]["layer"], system.readings[at]["head"]) for at in own]
    return [own[channel_index(head, channels)]] if head else own


def diagrams(where: Path, selection: dict[str, Any], head: Channel | None, protocol: str | None) -> list[Diagram]:
    """Without `head`, the best one's. `selection` has `sent_ids` or `position`."""
    system = _open(where)
    treebank, protocol = system.treebank(), protocol or _protocols(system)[0]
    reading = system.table("uuas")["correct"][_readings(system, protocol, head)].idxmax()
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


def _contents(system: StoredSystem, positions: set[int]) -> list[Any]:
    return [(each.words, each.heads, each.upos) for each in system.treebank().sentences(positions)]


def compare(
    one: Path, other: Path, head: Channel | None, other_head: Channel | None, protocol: str | None, seed: int
) -> dict[str, Any]:
    systems = _open(one), _open(other)
    shared = [name for name in _protocols(systems[0]) if name in _protocols(systems[1])]
    if not shared:
        raise TreelensError(f"{one} and {other} share no protocol, and figures under two protocols cannot be compared")
    protocol = protocol or shared[0]
    positions = systems[0].positions(skipped=False) & systems[1].positions(skipped=False)
    if not positions or _contents(systems[0], positions) != _contents(systems[1], positions):
        raise TreelensError(f"{one} and {other} were not scored on the same sentences, so no paired test applies")
    correct, crossed = [], False
    for system, own_head in zip(systems, (head, other_head), strict=True):
        tables = {name: system.table(name) for name in EVALUATION_TABLES}
        grids, readings = Counted(system.named, system.subset, **tables).grids, _readings(system, protocol, own_head)
        rows = np.isin(grids["position"][:, 0], list(positions))
        correct.append(cross_validated(grids["correct"][rows][:, readings]))
        total, crossed = grids["total"][rows, readings[0]], crossed or len(readings) > 1
    if not (edges := int(total.sum())):
        raise TreelensError(f"the sentences that {one} and {other} share have no edges")
    difference = correct[0] - correct[1]
    return {
        **{"protocol": protocol, "sentences": len(positions), "total": edges, "cross_validated": crossed},
        **{"uuas": int(correct[0].sum()) / edges, "other_uuas": int(correct[1].sum()) / edges},
        **{"difference": int(difference.sum()) / edges},
        **dict(zip(("low", "high"), interval(difference, total, seed), strict=True)),
        "p": paired_p(difference, seed),
    }
