"""One language's stored systems, counted on the same sentences."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from treelens.corpus.sampling import choose_positions, subset_name
from treelens.evaluation.counted import Counted
from treelens.stages.evaluate import evaluate
from treelens.stages.treebank_file import TreebankFile
from treelens.store.tables import read_table, typed
from treelens.store.trees import TreesFile

_TABLES = ("uuas", "relations", "arc_lengths", "counts")


class StoredSystem:
    """The folder of one scorer, model and variant on one treebank."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        trees = self.trees()
        self.named: dict[str, Any] = trees.header["system"]
        self.readings = trees.readings

    def trees(self) -> TreesFile:
        return TreesFile(self.folder / "trees.parquet")

    def table(self, name: str) -> pd.DataFrame:
        return read_table(self.folder / f"{name}.parquet", name)

    @cached_property
    def sentences(self) -> pd.DataFrame:
        return self.table("sentences")

    @cached_property
    def subset(self) -> str:
        return str(self.table("uuas")["subset"].iloc[0])

    def positions(self, skipped: bool) -> set[int]:
        return set(self.sentences["position"][self.sentences["skipped"].notna() == skipped])


class Comparison:
    """A sentence that any of the systems had to skip is left out for all of them."""

    def __init__(self, treebank: TreebankFile, systems: Sequence[StoredSystem], seed: int, sample: int | None) -> None:
        self.treebank, self.systems, self._seed = treebank, systems, seed
        self.language: str = treebank.header["language"]
        self.subset = subset_name(treebank.size, min(sample or treebank.size, treebank.size), False)
        self._left_out = {row["position"] for row in treebank.invalid()}
        for system in systems:
            self._left_out |= system.positions(skipped=True)
        self._counted: dict[tuple[Path, str], Counted] = {}

    def _chosen(self, subset: str) -> set[int]:
        if subset == "listed":  # by `treelens score --sentences`, where there is one system
            return set(self.systems[0].sentences["position"])
        sample = int(subset.removeprefix("sample-")) if subset.startswith("sample-") else None
        return choose_positions(self.treebank.size, self._seed, sample, subset == "held_out")

    def positions(self, subset: str) -> set[int]:
        return self._chosen(subset) - self._left_out

    def count(self, system: StoredSystem, subset: str) -> Counted:
        """The system's stored tables where they are of these very sentences, and a recount otherwise."""
        if (system.folder, subset) not in self._counted:
            positions = self.positions(subset)
            if subset == system.subset and positions == system.positions(skipped=False):
                tables = {name: system.table(name) for name in _TABLES}
            else:
                fresh = evaluate(self.treebank, system.trees(), positions, subset, len(self._chosen(subset)))
                tables = {name: typed(name, fresh[name]) for name in _TABLES}
            self._counted[system.folder, subset] = Counted(system.named, subset, **tables)
        return self._counted[system.folder, subset]


def comparisons(files: Iterable[Path], seed: int, sample: int | None = None) -> Iterable[Comparison]:
    """One for each treebank among a job's input files, with the systems whose trees are among them."""
    files = list(files)
    systems = [StoredSystem(path.parent) for path in files if path.name == "trees.parquet"]
    for treebank in (TreebankFile(path) for path in files if path.name == "treebank.parquet"):
        own = [system for system in systems if system.named["language"] == treebank.header["language"]]
        yield Comparison(treebank, own, seed, sample)
