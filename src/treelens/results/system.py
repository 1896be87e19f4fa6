"""One stored system."""

from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from treelens.errors import TreelensError, choose
from treelens.evaluation.counted import Counted
from treelens.results.treebank import TreebankFile
from treelens.store.scores import Channel, channel_index
from treelens.store.table_names import EVALUATION_TABLES
from treelens.store.tables import read_table
from treelens.store.trees import TreesFile


class StoredSystem:
    """The folder of one scorer, model and variant on one treebank."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        trees = self.trees()
        self.named: dict[str, Any] = trees.header["system"]
        self.selection: dict[str, Any] = trees.header["selection"]
        self.readings = trees.readings

    @classmethod
    def named_by_user(cls, where: Path) -> "StoredSystem":
        """`where` may be the folder, or any file in it."""
        folder = where.parent if where.is_file() else where
        if not (folder / "trees.parquet").is_file():
            raise TreelensError(f"{where} is not one system's folder, such as results/systems/baselines/adjacent/en")
        return cls(folder)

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

    def counted(self) -> Counted:
        return Counted(self.named, self.subset, **{name: self.table(name) for name in EVALUATION_TABLES})

    def protocols(self) -> list[str]:
        return list(dict.fromkeys(reading["protocol"] for reading in self.readings))

    def headlines(self, protocol: str, head: Channel | None) -> list[int]:
        """The indices of the headline readings under the protocol: that head's, or every channel's."""
        choose("protocol", protocol, self.protocols())
        own = [
            at for at, reading in enumerate(self.readings) if reading["headline"] and reading["protocol"] == protocol
        ]
        channels = [(self.readings[at]["layer"], self.readings[at]["head"]) for at in own]
        return [own[channel_index(head, channels)]] if head else own

    def positions(self, skipped: bool) -> set[int]:
        return set(self.sentences["position"][self.sentences["skipped"].notna() == skipped])
