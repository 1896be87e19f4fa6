"""A model's methods on the same sentences: their figures, what they cost, and how many edges their trees share."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import lru_cache
from itertools import combinations
from pathlib import Path
from typing import Any

import pandas as pd

from treelens.analysis.comparison import Comparison
from treelens.analysis.counts import SystemCounts, count_trees
from treelens.analysis.score_tables import baseline_uuas
from treelens.analysis.system import StoredSystem, decoded_edges, protocols_of
from treelens.core.columns import REFERENCE_BASELINE, SCORER
from treelens.core.readings import GOLD_ROOT
from treelens.core.system import Selection
from treelens.core.table import names
from treelens.evaluation.statistics import FEWEST_TO_RANK, share
from treelens.methods.all_methods import ALL_METHODS, FURTHER_TREES
from treelens.plan.method import METHODS
from treelens.plan.tables import TRAINING
from treelens.store.provenance import Record, intact_record
from treelens.store.tables import Rows, read_as
from treelens.store.treebank import Subset, TreebankFile, select
from treelens.store.trees import TreesFile


@dataclass(frozen=True)
class _SideBySide:
    """One model's systems under the `protocol`.

    Attributes:
        lineups: For each set of sentences that several methods have, each system's counts of its `trees`.
        left_out: Why any system is in none of them.
    """

    protocol: str
    trees: dict[StoredSystem, TreesFile]
    lineups: list[dict[StoredSystem, SystemCounts]]
    left_out: dict[StoredSystem, str]


def _trees_by_protocol(comparison: Comparison, system: StoredSystem) -> dict[str, TreesFile]:
    further = comparison.file_of(system, FURTHER_TREES)
    files = [system.trees(), *([TreesFile(further)] if further else [])]
    return {protocol: file for file in files for protocol in protocols_of(file.readings)}


def _has_several_methods(systems: Iterable[StoredSystem]) -> bool:
    return len({system.id.method for system in systems}) > 1


def _side_by_side(comparison: Comparison, systems: list[StoredSystem]) -> _SideBySide:
    available = {system: _trees_by_protocol(comparison, system) for system in systems}
    # Of those that the most systems have, the one that the most were configured with.
    own = [protocol for system in systems for protocol in protocols_of(system.readings)]
    offered = [protocol for files in available.values() for protocol in files]
    protocol = max(offered, key=lambda name: (offered.count(name), own.count(name)))
    trees = {system: files[protocol] for system, files in available.items() if protocol in files}

    def count(system: StoredSystem, subset: Subset) -> SystemCounts:
        if protocol in protocols_of(system.readings):
            return comparison.count(system, subset)
        return count_trees(comparison.treebank, trees[system], subset)

    lineups = [
        {system: count(system, subset) for system in members}
        for subset, members in comparison.lineups(list(trees))
        if _has_several_methods(members)
    ]
    left_out = {}
    for system in systems:
        if system not in trees:
            left_out[system] = f"not decoded under {protocol}, and its matrices are gone"
        elif not any(system in lineup for lineup in lineups):
            left_out[system] = f"it shares under {FEWEST_TO_RANK} sentences with the other methods"
    return _SideBySide(protocol, trees, lineups, left_out)


@lru_cache(maxsize=1)  # both tables need them, one language at a time
def _models(comparison: Comparison) -> list[_SideBySide]:
    """Each model that several methods ran on. Random weights make another model, and are no part of it."""
    by_model: dict[str | None, list[StoredSystem]] = defaultdict(list)
    for system in comparison.systems:
        if METHODS[system.id.method].model == "transformer" and not system.id.has_random_weights:
            by_model[system.id.model].append(system)
    return [_side_by_side(comparison, systems) for systems in by_model.values() if _has_several_methods(systems)]


@dataclass(frozen=True)
class Cost:
    """`training_seconds` includes running the model over the training sentences. Decoding is in neither."""

    gold_trees: int
    seconds_per_sentence: float | None
    training_seconds: float | None
    device: str | None


def _is_training(record: Record) -> bool:
    return "named" in record.recipe.settings


def _is_scoring(record: Record) -> bool:
    """Splitting into shards has a selection too, but runs no model."""
    return "selection" in record.recipe.settings and record.recipe.rule != "plan_shards"


def _jobs_behind(path: Path, through_training: bool) -> dict[Path, Record]:
    """The record of that file and of all that fed it. It outlives a file that was dropped."""
    record = intact_record(path)
    if record is None:
        return {}
    found = {path: record}
    if through_training or not _is_training(record):
        for used in record.inputs:
            found |= _jobs_behind(Path(os.path.normpath(path.parent / used)), through_training)
    return found


def _seconds_per_sentence(record: Record, treebank: TreebankFile) -> float:
    """A shard's share is over all its system's sentences, so that the shards' shares add up."""
    selection = Selection.from_stored(record.recipe.settings["selection"])
    return record.seconds / max(1, len(select(treebank, selection).positions))


def _gold_trees(system: StoredSystem, trained: list[Path]) -> int:
    """A probe's file says so. For a fine-tuned model or a tagger, they are the sentences that it was trained on."""
    summaries = [path.with_name(f"{TRAINING.name}.parquet") for path in trained]
    sentences = [int(read_as(path, TRAINING)["sentences"].sum()) for path in summaries if path.exists()]
    return system.id.gold_trees or sum(sentences)


def cost_of(system: StoredSystem, treebank: TreebankFile) -> Cost:
    behind = _jobs_behind(system.folder / "scores.parquet", through_training=False)
    scoring = [record for record in behind.values() if _is_scoring(record)]
    trained = [path for path, record in behind.items() if _is_training(record)]
    training: dict[Path, Record] = {}
    for path in trained:
        training |= _jobs_behind(path, through_training=True)
    training_times = [record.seconds for record in training.values() if _is_training(record) or _is_scoring(record)]
    devices = sorted({record.facts["device"] for record in scoring if "device" in record.facts})
    return Cost(
        gold_trees=_gold_trees(system, trained),
        seconds_per_sentence=sum(_seconds_per_sentence(record, treebank) for record in scoring) if scoring else None,
        training_seconds=sum(training_times) if training_times else None,
        device=", ".join(devices) or None,
    )


def _headline(counts: SystemCounts, protocol: str) -> pd.Series:
    """The best channel's row, whose `name` is the index of its reading."""
    return counts.headlines[counts.headlines["protocol"] == protocol].iloc[0]


def _attachment(counts: SystemCounts, protocol: str) -> dict[str, Any]:
    """UAS and LAS of the first directed decoding, which has the gold root only if there is no other."""
    rows = counts.best_directed[counts.best_directed["protocol"] == protocol]
    if rows.empty:
        return {"uas": None, "las": None, "uas_root": None}
    row = rows.sort_values("root", key=lambda roots: roots == GOLD_ROOT, kind="stable").iloc[0]
    return {"uas": row["uas"], "las": row["las"], "uas_root": row["root"]}


def _figures(comparison: Comparison, counts: SystemCounts, protocol: str) -> dict[str, Any]:
    headline, baseline = _headline(counts, protocol), baseline_uuas(comparison, REFERENCE_BASELINE, counts)
    assert baseline is not None, "every study has the reference baseline"
    figures = {name: value for name, value in headline.items() if name in ALL_METHODS.column_names}
    return figures | {REFERENCE_BASELINE: baseline[headline.name]} | _attachment(counts, protocol)


def all_methods(comparison: Comparison) -> Iterator[Rows]:
    nulls = dict.fromkeys(ALL_METHODS.column_names)
    for model in _models(comparison):
        costs = {system: asdict(cost_of(system, comparison.treebank)) for system in model.trees}
        for lineup in model.lineups:
            for system, counts in lineup.items():
                yield [nulls | _figures(comparison, counts, model.protocol) | costs[system]]
        for system, reason in model.left_out.items():
            yield [nulls | system.id.columns() | {"protocol": model.protocol, "note": reason}]


def _agreements(model: _SideBySide, lineup: dict[StoredSystem, SystemCounts]) -> Iterator[dict[str, Any]]:
    headlines = {system: _headline(counts, model.protocol) for system, counts in lineup.items()}
    edges = {
        system: decoded_edges(model.trees[system], [row.name], lineup[system].subset.positions)[0]
        for system, row in headlines.items()
    }
    for one, other in combinations(edges, 2):
        shared, total = len(edges[one] & edges[other]), len(edges[one])
        pair = one.id.columns() | {f"other_{name}": getattr(other.id, name) for name in names(SCORER)}
        figures = {"shared": shared, "edges": total, "agreement": float(share(shared, total))}
        yield pair | dict(headlines[one][["protocol", "sentence_set", "sentences"]]) | figures


def method_agreement(comparison: Comparison) -> Iterator[Rows]:
    """The edges that each two systems' headline trees share, at their best channels."""
    for model in _models(comparison):
        for lineup in model.lineups:
            yield list(_agreements(model, lineup))
