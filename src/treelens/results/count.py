"""Counts trees against the gold ones, as the typed rows of one system's tables."""

from collections.abc import Collection
from dataclasses import replace
from itertools import compress

import pandas as pd

from treelens import upgrade
from treelens.core.columns import MODEL_INPUT
from treelens.core.decoding import GOLD_ROOT
from treelens.core.system import SystemId
from treelens.core.table import Table, names
from treelens.evaluation.system_counts import SystemCounts
from treelens.evaluation.tally import Tally
from treelens.registry.tables import ARC_LENGTHS, COUNTS, RELATIONS, SENTENCES, UUAS
from treelens.results.selection import Subset
from treelens.results.treebank import TreebankFile
from treelens.store.tables import read_as, typed
from treelens.store.trees import TreesFile


def described_system(trees: TreesFile) -> SystemId:
    """The system behind some stored trees, with all that its model's input was."""
    system = upgrade.with_start_token(trees.header.system, trees.provenance["sources"])
    sentences = read_as(trees.path.with_name(f"{SENTENCES.name}.parquet"), SENTENCES)
    if sentences["unknown_words"].isna().all():
        return system
    return replace(system, unknown_share=float(sentences["unknown_words"].sum() / sentences["words"].sum()))


def with_model_input(rows: pd.DataFrame, system: SystemId) -> pd.DataFrame:
    return rows.assign(**{name: getattr(system, name) for name in names(MODEL_INPUT)})


def _of_system(
    table: Table, rows: pd.DataFrame, system: SystemId, subset: str, annotation: str | None = None
) -> pd.DataFrame:
    if rows.empty:
        return typed(table, [])
    return typed(table, rows.assign(**system.columns(), subset=subset, annotation=annotation))


def uuas_rows(tally: Tally, system: SystemId, subset: str, skipped: int, annotation: str | None = None) -> pd.DataFrame:
    """`skipped` is how many of the subset's sentences are not in the tally."""
    return _of_system(UUAS, with_model_input(tally.uuas().assign(skipped=skipped), system), system, subset, annotation)


def relation_rows(tally: Tally, system: SystemId, subset: str, annotation: str | None = None) -> pd.DataFrame:
    return _of_system(RELATIONS, tally.relations(), system, subset, annotation)


def count_trees(
    treebank: TreebankFile,
    trees: TreesFile,
    subset: Subset,
    left_out: Collection[int] = (),
    keep_subtypes: bool = False,
) -> SystemCounts:
    """A sentence of the subset counts as skipped if it has no tree, or if its position is in `left_out`.

    A tree that was given its own annotation's root is not counted against another, and neither is a label.
    """
    system, annotation = described_system(trees), treebank.header.annotation
    counted = [annotation is None or reading.decoding.root != GOLD_ROOT for reading in trees.readings]
    tally = Tally(list(compress(trees.readings, counted)), keep_subtypes)
    for sentence, decoded in treebank.pair(trees.read(subset.positions.difference(left_out))):
        relations = decoded.relations[counted] if decoded.relations is not None and annotation is None else None
        tally.add(sentence, decoded.heads[counted], relations)
    return SystemCounts(
        system,
        subset.name,
        tally.readings,
        uuas=uuas_rows(tally, system, subset.name, len(subset.positions) - len(tally.positions), annotation),
        relations=relation_rows(tally, system, subset.name, annotation),
        arc_lengths=_of_system(ARC_LENGTHS, tally.arc_lengths(), system, subset.name, annotation),
        counts=typed(COUNTS, tally.counts()),
    )
