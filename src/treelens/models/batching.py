"""Batches by length, so that little or nothing is padded."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import TypeVar

from treelens.models.alignment import Aligned

T = TypeVar("T")


def under_budget(items: Iterable[T], cost: Callable[[T], float], budget: float) -> Iterator[list[T]]:
    """Consecutive items, as many at a time as the budget allows. One that exceeds it goes alone."""
    batch: list[T] = []
    spent = 0.0
    for item in items:
        if batch and spent + cost(item) > budget:
            yield batch
            batch, spent = [], 0.0
        batch.append(item)
        spent += cost(item)
    if batch:
        yield batch


def equal_lengths(inputs: Sequence[Aligned]) -> list[list[Aligned]]:
    """The runs of neighbours that have the same number of pieces."""
    return [list(run) for _, run in groupby(inputs, key=lambda aligned: len(aligned.ids))]


def by_length(inputs: Sequence[Aligned], budget: int, work: Callable[[list[Aligned]], list[T]]) -> list[T]:
    """Apply `work` to batches of similar length, and return its results in the order of `inputs`."""
    order = sorted(range(len(inputs)), key=lambda index: len(inputs[index].ids))
    results: dict[int, T] = {}
    for batch in under_budget(order, lambda index: len(inputs[index].ids), budget):
        results.update(zip(batch, work([inputs[index] for index in batch]), strict=True))
    return [results[index] for index in range(len(inputs))]
