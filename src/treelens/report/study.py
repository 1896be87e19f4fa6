"""A study's stored tables, and how its setting differs from the published ones."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from treelens.report import published, wording
from treelens.report.items import groups
from treelens.store.table_names import TABLES
from treelens.store.tables import RUN, SYSTEM, read_table

ONE_SYSTEM = [*SYSTEM[1:], "protocol"]
"""What one system's rows share, in all its languages."""


class Study:
    """`study[name]` is a table's headline rows, and `study.whole(name)` all of them. Each is read when first needed."""

    def __init__(self, paths: Mapping[str, Path]) -> None:
        self.whole = cache(lambda name: read_table(paths[name], name))
        self._treebanks = self.whole("treebanks").drop_duplicates("language").set_index("language")
        self._parsers = list(self["training"].query("method == 'parser'").itertuples())

    @classmethod
    def in_folder(cls, results: Path) -> "Study":
        return cls({name: results / "tables" / f"{name}.parquet" for name in TABLES})

    def __getitem__(self, name: str) -> pd.DataFrame:
        table = self.whole(name)
        return table[table["headline"].astype(bool)] if "headline" in table else table

    def is_pud(self, language: str) -> bool:
        return "-PUD:" in wording.text(self._treebanks["treebank"].get(language))

    def by_corpus(self, table: pd.DataFrame, by: Iterable[str]) -> Iterator[tuple[pd.Series, pd.DataFrame, str]]:
        """`groups`, with PUD apart from other treebanks, since a mean over both would say little.

        The third item names the others where the study has both.
        """
        pud = {language: self.is_pud(language) for language in self._treebanks.index}
        for first, rows in groups(table.assign(pud=table["language"].map(pud)), [*by, "pud"]):
            yield first, rows, "other treebanks" if any(pud.values()) and not first["pud"] else ""

    def notes(self) -> dict[str, str]:
        """Each note on a treebank, with the languages that it is about."""
        return {note: ", ".join(rows.index) for note, rows in self._treebanks.groupby("note")}

    def _corpus_differences(self, row: Any, release: str) -> Iterator[str]:
        if not self.is_pud(row["language"]):
            yield "another corpus than PUD"
        elif (own := self._treebanks["release"][row["language"]]) != release:
            yield f"UD release {own}, not {release}"
        if row["subset"] != "all":
            yield f"{wording.counted(row['sentences'], 'sentence')}, not all"
        elif row["skipped"]:
            yield "some sentences skipped"
        if wording.text(row["precision"]) == "bfloat16":
            yield "bfloat16"

    def schedule_differences(self, row: Any) -> Iterator[str]:
        """From the fine-tuning of Ravishankar et al."""
        for run in (run for run in self._parsers if all(str(getattr(run, name)) == str(row[name]) for name in RUN)):
            if run.epochs != 20:
                yield f"{wording.counted(run.steps, 'training step')}, not 20 epochs"
            if run.learning_rate != 3e-5:
                yield f"a learning rate of {run.learning_rate:g}, not 3e-05"
            if set(run.data.split(", ")) != {language for _, language in published.ATTENTION}:
                yield "training on other treebanks than the 18 of PUD"
            if run.data_mode != "paper":
                yield "sentences held out from training"

    def attention_differences(self, row: Any) -> list[str]:
        found = [*self._corpus_differences(row, "2.4"), *self.schedule_differences(row)]
        found += ["another model than mBERT"] if pd.notna(row["model"]) and row["model"] not in published.MBERT else []
        found += [f"protocol {row['protocol']}"] if row["protocol"] != "ravishankar2021" else []
        return found + (["projective decoding"] if row["decoder"] != "mst" else [])

    def cpmi_differences(self, row: Any) -> list[str]:
        found = list(self._corpus_differences(row, "2.7"))
        found += [f"{row['context_words']} context words, not 30"] if row["context_words"] != 30 else []
        return found + ([f"symmetrisation {row['symmetrisation']}"] if row["symmetrisation"] != "sum" else [])


def cautions(differences: Iterable[Iterable[str]]) -> list[str]:
    found = list(dict.fromkeys(difference for own in differences for difference in own))
    return [f"The setting differs from the published one: {'; '.join(found)}."] if found else []


def published_attention(row: Any) -> tuple[float, str] | None:
    """Table 1's (UUAS, head) for this row's model, variant and language."""
    adjacent = row["method"] == "adjacent"
    if row["protocol"] == "ravishankar2021" and (adjacent or row["model"] in published.MBERT):
        return published.ATTENTION.get(("adjacent" if adjacent else row["variant"], row["language"]))
    return None


def with_published(rows: pd.DataFrame) -> pd.DataFrame:
    """With Table 1's `published` and `published_head`, which are NaN and empty where it has none."""
    theirs = [published_attention(row) or (float("nan"), "") for row in rows.to_dict("records")]
    return rows.assign(published=[uuas for uuas, _ in theirs], published_head=[head for _, head in theirs])


def beside_published(ours: float, theirs: float | None, same_setting: bool) -> str:
    """`ours (theirs)`, and the difference too where the setting is the same."""
    if theirs is None:
        return wording.percent(ours)
    difference = f"; {wording.points(ours - theirs)}" if same_setting else ""
    return f"{wording.percent(ours)} ({wording.percent(theirs).removesuffix('.0')}{difference})"
