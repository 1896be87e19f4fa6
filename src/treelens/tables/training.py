"""Every trained model's summary, with what only its record knows."""

from collections.abc import Iterator

from treelens.registry.methods import METHODS
from treelens.registry.tables import TRAINING
from treelens.store.provenance import read_record
from treelens.store.tables import Rows, read_as
from treelens.tables.aggregation import Aggregation


def _has_no_rate(method_name: str, variant: str) -> bool:
    method = METHODS.get(method_name)
    return method is not None and variant in method.training_notes.variants_without_rate


def summaries(built: list[Rows], aggregation: Aggregation) -> Iterator[Rows]:
    """The config cannot tell the precision: with `mixed_precision`, it depends on the hardware."""
    for path in aggregation.files_of(TRAINING):
        record = read_record(path)
        precision = record.facts.get("precision") if record else None
        for row in read_as(path, TRAINING).to_dict("records"):
            rate = None if _has_no_rate(row["method"], row["variant"]) else row["learning_rate"]
            yield [row | {"learning_rate": rate, "trained_in": precision}]
