"""What a system cost, from the records of the jobs behind it. Their times include loading the model."""

import os
from dataclasses import dataclass
from pathlib import Path

from treelens.core.selection import Selection
from treelens.registry.tables import TRAINING
from treelens.results.selection import select
from treelens.results.system import StoredSystem
from treelens.results.treebank import TreebankFile
from treelens.store.provenance import Record, intact_record
from treelens.store.tables import read_as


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
    return record.seconds / len(select(treebank, selection).positions)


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
