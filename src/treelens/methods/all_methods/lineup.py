"""Which of a model's systems stand side by side, on which sentences, and under which protocol."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from treelens.core.system import RANDOM_WEIGHTS
from treelens.methods.all_methods.plan import FURTHER_TREES
from treelens.registry.methods import METHODS
from treelens.results.comparison import Comparison
from treelens.results.system import StoredSystem, protocols_of
from treelens.store.trees import TreesFile


@dataclass(frozen=True)
class Lineup:
    """`trees` are each system's under the `protocol`. One that cannot be compared is in `left_out`, with the reason."""

    protocol: str
    positions: set[int]
    trees: dict[StoredSystem, TreesFile]
    left_out: dict[StoredSystem, str]


def _trees_by_protocol(comparison: Comparison, system: StoredSystem) -> dict[str, TreesFile]:
    further = comparison.file_of(system, FURTHER_TREES)
    files = [system.trees(), *([TreesFile(further)] if further else [])]
    return {protocol: file for file in files for protocol in protocols_of(file.readings)}


def _lineup(comparison: Comparison, systems: list[StoredSystem]) -> Lineup:
    available = {system: _trees_by_protocol(comparison, system) for system in systems}
    # Of those that the most systems have, the one that the most were configured with.
    own = [protocol for system in systems for protocol in protocols_of(system.readings)]
    offered = [protocol for files in available.values() for protocol in files]
    protocol = max(offered, key=lambda name: (offered.count(name), own.count(name)))
    positions = set.union(*(comparison.positions(system.subset) for system in systems))
    trees, left_out = {}, {}
    for system, files in available.items():
        shared = positions & comparison.positions(system.subset)
        if protocol not in files:
            left_out[system] = f"not decoded under {protocol}, and its matrices are gone"
        elif not shared:
            left_out[system] = "it has no sentence in common with those above"
        else:
            positions, trees[system] = shared, files[protocol]
    return Lineup(protocol, positions, trees, left_out)


def lineups(comparison: Comparison) -> Iterator[Lineup]:
    """One for each model that several methods ran on. Random weights make another model, and are no part of it."""
    by_model: dict[str | None, list[StoredSystem]] = defaultdict(list)
    for system in comparison.systems:
        if METHODS[system.id.method].model == "transformer" and system.id.variant != RANDOM_WEIGHTS:
            by_model[system.id.model].append(system)
    for systems in by_model.values():
        if len({system.id.method for system in systems}) > 1:
            yield _lineup(comparison, systems)
