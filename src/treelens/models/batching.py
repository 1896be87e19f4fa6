"""Batches by length, so that little or nothing is padded."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import TypeVar

import torch
from torch.nn.utils.rnn import pad_sequence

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


def padded(rows: Iterable[Sequence[int]], value: int, device: torch.device) -> torch.Tensor:
    tensors = [torch.tensor(row, dtype=torch.long) for row in rows]
    return pad_sequence(tensors, batch_first=True, padding_value=value).to(device)


def equal_lengths(inputs: Sequence[Aligned], device: torch.device) -> list[torch.Tensor]:
    """The (sequences, length) ids of each run of neighbours that have the same number of pieces."""
    runs = groupby((aligned.ids for aligned in inputs), key=len)
    return [torch.tensor(list(run), device=device) for _, run in runs]


def by_length(inputs: Sequence[Aligned], budget: int, work: Callable[[list[Aligned]], list[T]]) -> list[T]:
    """Apply `work` to batches of similar length, and return its results in the order of `inputs`."""
    order = sorted(range(len(inputs)), key=lambda index: len(inputs[index].ids))
    results: dict[int, T] = {}
    for batch in under_budget(order, lambda index: len(inputs[index].ids), budget):
        results.update(zip(batch, work([inputs[index] for index in batch]), strict=True))
    return [results[index] for index in range(len(inputs))]
