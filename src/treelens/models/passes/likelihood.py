"""The log probability of each piece of a sentence: left to right, or by masking (Kauf and Ivanova 2023)."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import groupby
from os.path import commonprefix

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from treelens.errors import TreelensError
from treelens.models.devices.backend import Backend, halving
from treelens.models.passes.batching import under_budget
from treelens.models.passes.masking import MaskedPass, as_tensors
from treelens.models.passes.predictors import Branches, Causal, Passes, Predictor
from treelens.models.text.alignment import Aligned

Intervention = Callable[[], AbstractContextManager[object]]
"""Is held around each batch."""
ByPiece = NDArray[np.float64]
"""A log probability for each of an input's ids, which is NaN for one that is not predicted."""

_LONGEST_SHARED = 64
"""Attention grows with the square of a row's length, so longer sentences gain little by sharing one."""


def _places(aligned: Aligned, causal: bool) -> range:
    """Those that are predicted. Without a start token, the first piece has no probability."""
    return range(max(causal, aligned.spans[0].start), aligned.spans[-1].stop)


def passes_of(aligned: Aligned, causal: bool, index: int) -> list[MaskedPass]:
    """A masked model predicts each piece with the rest of its word hidden. Its targets carry the `index`."""
    if not causal:
        spans = aligned.spans
        return [MaskedPass(aligned.ids, ((at, span.stop),), [(at, index, index)]) for span in spans for at in span]
    places = _places(aligned, causal)
    return [MaskedPass(aligned.ids[: places.stop], (), [(at, index, index) for at in places])] if places else []


def batches(passes: Sequence[MaskedPass], backend: Backend) -> Iterator[list[MaskedPass]]:
    """In order of length. A target counts for several pieces, since its logits span the vocabulary."""
    in_order = sorted(passes, key=lambda one_pass: len(one_pass.ids))
    return under_budget(in_order, lambda each: max(len(each.ids), 2 * len(each.targets)), backend.token_budget)


def by_length(batch: Sequence[MaskedPass], backend: Backend) -> list[Passes]:
    return [as_tensors(list(alike), backend) for _, alike in groupby(batch, lambda one_pass: len(one_pass.ids))]


def _true_ids(passes: Sequence[MaskedPass], backend: Backend) -> Tensor:
    return backend.tensor([one_pass.ids[at] for one_pass in passes for at, _, _ in one_pass.targets])


def _finite(log_probabilities: Tensor) -> list[float]:
    if not log_probabilities.isfinite().all():
        raise TreelensError("the model gives a log probability that is not finite")
    return log_probabilities.tolist()


def of_targets(predictor: Predictor, batch: Sequence[MaskedPass], backend: Backend) -> Tensor:
    """The log probability of each target of the batch, in order."""
    return predictor.log_probabilities(predictor.read_groups(by_length(batch, backend)), _true_ids(batch, backend))


class _SharedRow:
    """A pair in one row of a left-to-right model: the first sentence, then what follows their `common` beginning."""

    def __init__(self, one: Aligned, other: Aligned) -> None:
        self._one, self._other = one, other
        self.ids, self.other_ids = (each.ids[: each.spans[-1].stop] for each in (one, other))
        self.trunk = len(self.ids) - 1  # a sentence's last piece predicts nothing
        self.common = len(commonprefix([self.ids[:-1], self.other_ids[:-1]]))
        self.length = self.trunk + len(self.other_ids) - 1 - self.common
        self._other_places = [at for at in _places(other, causal=True) if at >= self.common]

    def targets(self) -> Iterator[tuple[int, int]]:
        """Each piece that is predicted, with the column of the output that predicts it."""
        for at in _places(self._one, causal=True):
            yield at - 1, self.ids[at]
        for at in self._other_places:
            yield at - 1 if at == self.common else self.trunk + at - 1 - self.common, self.other_ids[at]

    def results(self, values: Iterator[float]) -> tuple[ByPiece, ByPiece]:
        """Takes as many of the values as it has targets."""
        one, other = (np.full(len(each.ids), np.nan) for each in (self._one, self._other))
        for at in _places(self._one, causal=True):
            one[at] = next(values)
        other[: self.common] = one[: self.common]
        for at in self._other_places:
            other[at] = next(values)
        return one, other


class Likelihood:
    """Runs one model's predictor, under any intervention."""

    def __init__(
        self, predictor: Predictor, causal: bool, backend: Backend, intervention: Intervention = nullcontext
    ) -> None:
        self._predictor, self._causal, self._backend = predictor, causal, backend
        self._intervention = intervention

    def _read(self, batch: Sequence[MaskedPass]) -> list[Tensor]:
        with self._intervention():
            return [self._predictor.read_groups(by_length(batch, self._backend))]

    @torch.inference_mode()
    def of_sentences(self, inputs: Sequence[Aligned]) -> list[ByPiece]:
        passes = [each for index, aligned in enumerate(inputs) for each in passes_of(aligned, self._causal, index)]
        results = [np.full(len(aligned.ids), np.nan) for aligned in inputs]
        if planned := list(batches(passes, self._backend)):
            rows = torch.cat([part for batch in planned for part in halving(self._read, batch)])
            passes = [one_pass for batch in planned for one_pass in batch]
            values = _finite(self._predictor.log_probabilities(rows, _true_ids(passes, self._backend)))
            for (at, index, _), value in zip(
                (target for each in passes for target in each.targets), values, strict=True
            ):
                results[index][at] = value
        return results

    def _may_share(self, pair: Sequence[Aligned]) -> bool:
        predictor = self._predictor
        return isinstance(predictor, Causal) and all(
            predictor.shares_prefix(each) and 1 < each.spans[-1].stop <= _LONGEST_SHARED for each in pair
        )

    def _read_shared(self, rows: Sequence[_SharedRow]) -> list[tuple[ByPiece, ByPiece]]:
        assert isinstance(self._predictor, Causal)
        shape = (len(rows), max(row.length for row in rows))
        ids, positions, trunk_seen = np.zeros((3, *shape), np.int64)
        branches, targets = np.full(shape, -1), []  # padding is a branch of its own
        for index, row in enumerate(rows):
            trunk, branch = slice(0, row.trunk), slice(row.trunk, row.length)
            ids[index, : row.length] = [*row.ids[: row.trunk], *row.other_ids[row.common : -1]]
            positions[index, : row.length] = [*range(row.trunk), *range(row.common, len(row.other_ids) - 1)]
            branches[index, trunk], branches[index, branch], trunk_seen[index, branch] = 0, 1, row.common
            targets += [(index, column, true_id) for column, true_id in row.targets()]
        laid_out = Branches(*map(self._backend.tensor, (ids, positions, branches, trunk_seen, np.zeros(shape, bool))))
        with self._intervention():
            read = self._predictor.read_branches(laid_out, *self._backend.tensor(targets).T.contiguous())
        values = iter(_finite(read))
        return [row.results(values) for row in rows]

    @torch.inference_mode()
    def of_pairs(self, pairs: Sequence[tuple[Aligned, Aligned]]) -> list[tuple[ByPiece, ByPiece]]:
        """Two sentences with the same pieces get the very same numbers, whatever the rounding."""
        distinct = {index: pair for index, pair in enumerate(pairs) if pair[0].ids != pair[1].ids}
        rows = {index: _SharedRow(*pair) for index, pair in distinct.items() if self._may_share(pair)}
        results: dict[int, tuple[ByPiece, ByPiece]] = {}
        in_order = sorted(rows, key=lambda index: rows[index].length)
        for batch in under_budget(in_order, lambda index: 2 * rows[index].length, self._backend.token_budget):
            results.update(zip(batch, halving(self._read_shared, [rows[index] for index in batch]), strict=True))
        apart = [index for index in range(len(pairs)) if index not in rows]
        read = iter(self.of_sentences([each for index in apart for each in distinct.get(index, pairs[index][:1])]))
        for index in apart:
            first = next(read)
            results[index] = first, next(read) if index in distinct else first
        return [results[index] for index in range(len(pairs))]
