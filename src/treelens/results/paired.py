"""A paired test of any two stored systems, from their counts by sentence."""

from pathlib import Path
from typing import Any

import numpy as np

from treelens.errors import TreelensError
from treelens.evaluation.statistics import cross_validated, interval, paired_p
from treelens.results.system import StoredSystem
from treelens.store.scores import Channel


def _contents(system: StoredSystem, positions: set[int]) -> list[Any]:
    return [(each.words, each.heads, each.upos) for each in system.treebank().sentences(positions)]


def compare(
    one: Path, other: Path, head: Channel | None, other_head: Channel | None, protocol: str | None, seed: int
) -> dict[str, Any]:
    systems = StoredSystem.named_by_user(one), StoredSystem.named_by_user(other)
    shared = [name for name in systems[0].protocols() if name in systems[1].protocols()]
    if not shared:
        raise TreelensError(f"{one} and {other} share no protocol, and figures under two protocols cannot be compared")
    protocol = protocol or shared[0]
    positions = systems[0].positions(skipped=False) & systems[1].positions(skipped=False)
    if not positions or _contents(systems[0], positions) != _contents(systems[1], positions):
        raise TreelensError(f"{one} and {other} were not scored on the same sentences, so no paired test applies")
    correct, crossed = [], False
    for system, own_head in zip(systems, (head, other_head), strict=True):
        grids, readings = system.counted().grids, system.headlines(protocol, own_head)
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
