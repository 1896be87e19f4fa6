"""The systems' own tables, on the sentences that all of a language's systems could decode."""

from collections.abc import Iterator

from treelens.core.columns import DECODING
from treelens.core.table import names
from treelens.evaluation.system_counts import best_rows
from treelens.results.comparison import Comparison
from treelens.store.tables import Rows


def uuas(comparison: Comparison) -> Iterator[Rows]:
    for counts in comparison.count_all():
        yield counts.uuas


def relations(comparison: Comparison) -> Iterator[Rows]:
    """Only each relation's best channel."""
    for counts in comparison.count_all():
        yield best_rows(counts.eligible(counts.relations), [*names(DECODING), "relation"])


def directed_trees(comparison: Comparison) -> Iterator[Rows]:
    """Only each directed decoding's best channel by UAS."""
    for counts in comparison.count_all():
        if counts.uuas["direction"].notna().any():
            yield counts.best_directed


def arc_lengths(comparison: Comparison) -> Iterator[Rows]:
    for counts in comparison.count_all():
        yield counts.arc_lengths
