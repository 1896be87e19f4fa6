"""Which models are checkpoints of which series."""

from collections.abc import Iterator
from dataclasses import asdict

from treelens.store.tables import Rows
from treelens.tables.aggregation import Aggregation


def series(built: list[Rows], aggregation: Aggregation) -> Iterator[Rows]:
    yield [asdict(checkpoint) for checkpoint in aggregation.settings.series]
