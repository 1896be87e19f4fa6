"""One language's stored systems, counted on the same sentences."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from treelens.evaluation.counted import Counted
from treelens.results.count import count_trees
from treelens.results.selection import chosen
from treelens.results.system import StoredSystem
from treelens.results.treebank import TreebankFile
from treelens.store.tables import typed


class Comparison:
    """A sentence that any of the systems had to skip is left out for all of them. `subset` is the study's own."""

    def __init__(self, treebank: TreebankFile, systems: Sequence[StoredSystem], seed: int, sample: int | None) -> None:
        self.treebank, self.systems = treebank, systems
        self.language: str = treebank.header["language"]
        selections = [{"seed": seed, "sample": sample}]
        for system in systems:
            selections += [] if system.selection in selections else [system.selection]
        self._chosen = dict(chosen(treebank, selection) for selection in selections)
        self.subset = next(iter(self._chosen))
        self._left_out = {row["position"] for row in treebank.invalid()}
        for system in systems:
            self._left_out |= system.positions(skipped=True)
        self._counted: dict[tuple[Path, str], Counted] = {}

    def positions(self, subset: str) -> set[int]:
        return self._chosen[subset] - self._left_out

    def count(self, system: StoredSystem, subset: str) -> Counted:
        """The system's stored tables where they are of these very sentences, and a recount otherwise."""
        if (system.folder, subset) not in self._counted:
            positions = self.positions(subset)
            if subset == system.subset and positions == system.positions(skipped=False):
                counted = system.counted()
            else:
                fresh = count_trees(self.treebank, system.trees(), positions, subset, len(self._chosen[subset]))
                counted = Counted(system.named, subset, **{name: typed(name, rows) for name, rows in fresh.items()})
            self._counted[system.folder, subset] = counted
        return self._counted[system.folder, subset]


def comparisons(files: Iterable[Path], seed: int, sample: int | None = None) -> Iterable[Comparison]:
    """One for each treebank among a job's input files, with the systems whose trees are among them."""
    files = list(files)
    systems = [StoredSystem(path.parent) for path in files if path.name == "trees.parquet"]
    for treebank in (TreebankFile(path) for path in files if path.name == "treebank.parquet"):
        own = [system for system in systems if system.named["language"] == treebank.header["language"]]
        yield Comparison(treebank, own, seed, sample)
