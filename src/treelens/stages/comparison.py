"""One language's stored systems, counted on the same sentences."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from treelens.evaluation.counted import Counted
from treelens.stages.evaluate import evaluate
from treelens.stages.selection import chosen
from treelens.stages.treebank_file import TreebankFile
from treelens.store.table_names import EVALUATION_TABLES
from treelens.store.tables import read_table, typed
from treelens.store.trees import TreesFile


class StoredSystem:
    """The folder of one scorer, model and variant on one treebank."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        trees = self.trees()
        self.named: dict[str, Any] = trees.header["system"]
        self.selection: dict[str, Any] = trees.header["selection"]
        self.readings = trees.readings

    def trees(self) -> TreesFile:
        return TreesFile(self.folder / "trees.parquet")

    def treebank(self) -> TreebankFile:
        """The one that it was decoded on."""
        used = [self.folder / each["path"] for each in self.trees().provenance["inputs"]]
        return TreebankFile(next(path for path in used if path.name == "treebank.parquet"))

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
                tables = {name: system.table(name) for name in EVALUATION_TABLES}
            else:
                fresh = evaluate(self.treebank, system.trees(), positions, subset, len(self._chosen[subset]))
                tables = {name: typed(name, fresh[name]) for name in EVALUATION_TABLES}
            self._counted[system.folder, subset] = Counted(system.named, subset, **tables)
        return self._counted[system.folder, subset]


def comparisons(files: Iterable[Path], seed: int, sample: int | None = None) -> Iterable[Comparison]:
    """One for each treebank among a job's input files, with the systems whose trees are among them."""
    files = list(files)
    systems = [StoredSystem(path.parent) for path in files if path.name == "trees.parquet"]
    for treebank in (TreebankFile(path) for path in files if path.name == "treebank.parquet"):
        own = [system for system in systems if system.named["language"] == treebank.header["language"]]
        yield Comparison(treebank, own, seed, sample)
