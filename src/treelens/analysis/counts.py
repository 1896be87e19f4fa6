"""One system's counts against the gold trees on one set of sentences, and the best channel among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treelens import upgrade
from treelens.analysis.conditions import check_comparable
from treelens.core.columns import COUNTED, DECODING, FED, SYSTEM
from treelens.core.readings import GOLD_ROOT, Reading, described_channels
from treelens.core.system import SystemId
from treelens.core.table import Table, names
from treelens.evaluation.statistics import cross_validated_choice, interval, share
from treelens.evaluation.tally import SentenceCounts, Tally
from treelens.plan.tables import ARC_LENGTHS, COUNTS, RELATIONS, SENTENCES, UUAS
from treelens.store.tables import read_as, typed
from treelens.store.treebank import Subset, TreebankFile, sentence_set
from treelens.store.trees import TreesFile


def best_rows(table: pd.DataFrame, by: Sequence[str], count: str = "correct") -> pd.DataFrame:
    """The row with the highest `count` in each group. The earliest layer and head win ties."""
    if table.empty:
        return table
    return table.loc[table.groupby(list(by), sort=False, dropna=False)[count].idxmax()]


@dataclass(frozen=True)
class SystemCounts:
    """The four tables that evaluation gives. A reading is known by its index, which is that of its row in `uuas`."""

    system: SystemId
    subset: Subset
    readings: Sequence[Reading]
    uuas: pd.DataFrame
    relations: pd.DataFrame
    arc_lengths: pd.DataFrame
    counts: pd.DataFrame

    @cached_property
    def by_sentence(self) -> SentenceCounts:
        return SentenceCounts.from_table(self.counts, len(self.uuas))

    @property
    def conditions(self) -> dict[str, Any]:
        """The `COUNTED` columns, which all its rows share."""
        return dict(self.uuas[names(COUNTED)].iloc[0])

    def eligible(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows among which the best channel is sought: all, unless a layer was chosen on validation sentences."""
        layer = self.system.validated_layer
        return rows if layer is None else rows[rows["layer"] == layer]

    def cross_validated_readings(self, reading: int, counts: SentenceCounts | None = None) -> NDArray[np.intp]:
        """For each sentence, the reading under that one's decoding whose channel other sentences chose."""
        correct = (counts or self.by_sentence).correct
        if self.system.validated_layer is not None:
            return np.full(len(correct), reading)
        same_decoding = np.flatnonzero([other.decoding == self.readings[reading].decoding for other in self.readings])
        return same_decoding[cross_validated_choice(correct[:, same_decoding])]

    def cross_validated_correct(self, reading: int, counts: SentenceCounts | None = None) -> NDArray[np.int64]:
        """Each sentence's count under that reading."""
        correct = (counts or self.by_sentence).correct
        return correct[np.arange(len(correct)), self.cross_validated_readings(reading, counts)]

    def _with_checks(self, rows: pd.DataFrame, counts: SentenceCounts) -> pd.DataFrame:
        bounds = [interval(counts.correct[:, reading], counts.total[:, reading]) for reading in rows.index]
        low, high = np.array(bounds).reshape(-1, 2).T
        unbiased = [self.cross_validated_correct(reading, counts).sum() for reading in rows.index]
        unbiased_share = share(unbiased, counts.total[:, rows.index].sum(0))
        has_choice = (rows["layer"].notna() & (rows["sentences"] > 1)).to_numpy(bool)
        has_choice = has_choice & (self.system.validated_layer is None)
        return rows.assign(low=low, high=high, cross_validated=np.where(has_choice, unbiased_share, np.nan))

    @cached_property
    def best(self) -> pd.DataFrame:
        """For each decoding, the best channel's row of `uuas`, with `low`, `high` and `cross_validated`."""
        return self._with_checks(best_rows(self.eligible(self.uuas), names(DECODING)), self.by_sentence)

    @property
    def best_by_relation(self) -> pd.DataFrame:
        """For each decoding and relation, the best channel's row of `relations`."""
        return best_rows(self.eligible(self.relations), [*names(DECODING), "relation"])

    @property
    def headlines(self) -> pd.DataFrame:
        """The rows of `best` that reports show: one under each protocol."""
        return self.best[self.best["headline"]]

    @cached_property
    def best_directed(self) -> pd.DataFrame:
        """As `best`, for each directed decoding, where the choice and the interval go by UAS."""
        rows = best_rows(self.eligible(self.uuas[self.uuas["direction"].notna()]), names(DECODING), "uas_correct")
        return self._with_checks(rows, SentenceCounts.from_table(self.counts, len(self.uuas), directed=True))


def gains(one: SystemCounts, reading: int, other: SystemCounts, other_reading: int) -> NDArray[np.int64]:
    """By sentence, how many more edges one system finds than another, with any channel chosen on other sentences."""
    check_comparable(pd.concat([one.uuas.loc[[reading]], other.uuas.loc[[other_reading]]]), "system")
    return one.cross_validated_correct(reading) - other.cross_validated_correct(other_reading)


def described_system(trees: TreesFile) -> SystemId:
    """The system behind some stored trees, with all that its model's input was."""
    system = upgrade.with_input(trees.header.system, trees.path.parent, trees.provenance["sources"])
    read = read_as(trees.path.with_name(f"{SENTENCES.name}.parquet"), SENTENCES).dropna(subset="unknown_words")
    if read.empty:
        return system
    return replace(system, unknown_share=float(read["unknown_words"].sum() / read["words"].sum()))


def conditions_of(
    system: SystemId, readings: Sequence[Reading], subset: Subset, annotation: str | None = None
) -> dict[str, Any]:
    """The `COUNTED` columns."""
    return {
        **{name: getattr(system, name) for name in names(SYSTEM, FED)},
        "subset": subset.name,
        "annotation": annotation,
        "selection": subset.selection,
        "sentence_set": sentence_set(subset.positions),
        "channels": described_channels({reading.channel for reading in readings}),
    }


def under(conditions: Mapping[str, Any], table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    """The table's rows, from their counts and their conditions."""
    return typed(table, [] if rows.empty else rows, **conditions)


def uuas_rows(rows: pd.DataFrame, system: SystemId, subset: Subset, conditions: Mapping[str, Any]) -> pd.DataFrame:
    return under(conditions, UUAS, rows.assign(skipped=subset.skipped, unknown_share=system.unknown_share))


def count_trees(treebank: TreebankFile, trees: TreesFile, subset: Subset, keep_subtypes: bool = False) -> SystemCounts:
    """A sentence of the subset counts as skipped if it has no tree.

    A tree that was given its own annotation's root is not counted against another, and neither is a label.
    """
    system, annotation = described_system(trees), treebank.header.annotation
    counted = [annotation is None or reading.decoding.root != GOLD_ROOT for reading in trees.readings]
    tally = Tally(list(compress(trees.readings, counted)), keep_subtypes)
    for sentence, decoded in treebank.pair(trees.read(subset.positions)):
        relations = decoded.relations[counted] if decoded.relations is not None and annotation is None else None
        tally.add(sentence, decoded.heads[counted], relations)
    subset = subset.within(tally.positions)
    conditions = conditions_of(system, tally.readings, subset, annotation)
    return SystemCounts(
        system,
        subset,
        tally.readings,
        uuas=uuas_rows(tally.uuas(), system, subset, conditions),
        relations=under(conditions, RELATIONS, tally.relations()),
        arc_lengths=under(conditions, ARC_LENGTHS, tally.arc_lengths()),
        counts=typed(COUNTS, tally.counts()),
    )
