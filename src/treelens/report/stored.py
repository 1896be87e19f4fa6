"""A study's stored tables, which are all that the report reads."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from treelens.errors import TreelensError, choose
from treelens.plan.tables import TREEBANKS, study_tables
from treelens.report import wording
from treelens.report.labels import Labels
from treelens.report.rows import groups
from treelens.store.provenance import read_record, record_path
from treelens.store.tables import read_as, typed


class CorpusGroup(NamedTuple):
    """`corpus` is "other treebanks" for rows outside PUD in a study that has PUD too, and otherwise empty."""

    first: pd.Series
    rows: pd.DataFrame
    corpus: str


class CodeAndSeed(NamedTuple):
    """The code that made the tables, and the seed of the study's samples."""

    version: str
    commit: str | None
    is_modified: bool
    seed: int


class StoredTables:
    """What a section of the report is given. `paths` are by the tables' names, and each is read when first needed."""

    def __init__(self, paths: Mapping[str, Path]) -> None:
        self._paths = paths
        self._tables = {table.name: table for table in study_tables()}
        if not paths[TREEBANKS.name].exists():
            raise TreelensError(f"{paths[TREEBANKS.name]}: no such file")
        self._read: dict[str, pd.DataFrame] = {}
        self._treebanks = self.whole("treebanks").drop_duplicates("language").set_index("language")

    @classmethod
    def in_folder(cls, results: Path) -> "StoredTables":
        return cls({table.name: results / "tables" / f"{table.name}.parquet" for table in study_tables()})

    def whole(self, name: str) -> pd.DataFrame:
        """All of a table. One that the results never had is empty."""
        if name not in self._read:
            table = self._tables[choose("table", name, self._tables)]
            is_newer = not self._paths[name].exists() and not record_path(self._paths[name]).exists()
            self._read[name] = typed(table, []) if is_newer else read_as(self._paths[name], table)
        return self._read[name]

    def with_annotations(self, name: str, with_series: bool = False) -> pd.DataFrame:
        """A table's rows against every annotation. By default a series' checkpoints are left out."""
        table = self.whole(name)
        for column in ("model", "other_model"):
            if column in table and not with_series:
                table = table[~table[column].isin(self.whole("series")["model"])]
        return table

    def main_rows(self, name: str, with_series: bool = False) -> pd.DataFrame:
        """The rows that most sections show: none against a further annotation, and by default none of a series."""
        table = self.with_annotations(name, with_series)
        return table[table["annotation"].isna()] if "annotation" in table else table

    def headlines(self, name: str, with_series: bool = False) -> pd.DataFrame:
        """The rows of the one decoding under each protocol that reports show."""
        table = self.main_rows(name, with_series)
        return table[table["headline"].astype(bool)]

    def named_by_series(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table, with each checkpoint's `model` replaced by the name of its series."""
        return table.replace({"model": self.whole("series").set_index("model")["series"].to_dict()})

    def named_by_origin(self, table: pd.DataFrame) -> pd.DataFrame:
        """As `named_by_series`, but a snapshot of fine-tuning has the name of the model that it began as."""
        return self.named_by_series(table).replace({"model": dict(self.fine_tuned_from)})

    @cached_property
    def fine_tuned_from(self) -> Mapping[str, str]:
        """The model behind each series of fine-tuning's snapshots. Labels use it, with the variant in brackets."""
        snapshots = self.whole("series").dropna(subset="fine_tuned_from")
        return dict(zip(snapshots["series"], snapshots["fine_tuned_from"], strict=True))

    def skipped_sentences(self) -> int:
        return len(self.main_rows("skipped", with_series=True).drop_duplicates(["language", "position"]))

    @cached_property
    def labels(self) -> Labels:
        models = pd.concat([self.whole(name)["model"] for name in ("systems", "training")])
        return Labels(pd.concat([models, self.whole("series")["series"]]).dropna().unique())

    @cached_property
    def code_and_seed(self) -> CodeAndSeed:
        path = self._paths[TREEBANKS.name]
        record = read_record(path)
        if record is None:
            raise TreelensError(f"{path} has no record; run the study again")
        code = record.stored["code"]
        return CodeAndSeed(code["version"], code["commit"], bool(code["dirty"]), record.recipe.settings["seed"])

    def is_pud(self, language: str) -> bool:
        return "-PUD:" in wording.text(self._treebanks["treebank"].get(language))

    def release(self, language: str) -> str:
        """The release of Universal Dependencies that the language's treebank is from."""
        return wording.text(self._treebanks["release"][language])

    def by_corpus(self, table: pd.DataFrame, by: Iterable[str]) -> Iterator[CorpusGroup]:
        """`groups`, with PUD apart from other treebanks, since a mean over both would say little."""
        is_pud = {language: self.is_pud(language) for language in self._treebanks.index}
        for first, rows in groups(table.assign(pud=table["language"].map(is_pud)), [*by, "pud"]):
            beside_pud = any(is_pud.values()) and not first["pud"]
            yield CorpusGroup(first, rows, "other treebanks" if beside_pud else "")

    def treebank_notes(self) -> dict[str, str]:
        """Each note on a treebank, with the languages that it is about."""
        return {note: wording.languages(rows.index) for note, rows in self._treebanks.groupby("note")}
