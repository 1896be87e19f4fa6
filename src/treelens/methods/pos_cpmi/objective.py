"""What a part-of-speech probe learns from: the last layer's states of unmasked sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from treelens.methods.pos_cpmi.probe import Probe, ProbeOutput

_UNSEEN_TAG = -1


@dataclass(frozen=True)
class TaggedStates:
    """One sentence's (pieces, width) states, with each word's number of pieces and its tag."""

    states: Tensor
    piece_counts: Sequence[int]
    tags: Sequence[str]


class Validation(NamedTuple):
    """Both are by the word."""

    loss: float
    accuracy: float


class _Batch(NamedTuple):
    """Several sentences end to end: `states` has a row for each piece, and the others an entry for each word."""

    states: Tensor
    piece_counts: Tensor
    tag_ids: Tensor


class TaggingObjective:
    """`tags` are in the order of the probe's outputs, and `beta` weighs a bottleneck's divergence."""

    def __init__(self, probe: Probe, tags: Sequence[str], beta: float) -> None:
        self._probe = probe
        self._tag_ids = {tag: index for index, tag in enumerate(tags)}
        self._beta = beta
        self._device = probe.output.weight.device

    def _batch(self, sentences: Sequence[TaggedStates]) -> _Batch:
        piece_counts = [count for sentence in sentences for count in sentence.piece_counts]
        tag_ids = [self._tag_ids.get(tag, _UNSEEN_TAG) for sentence in sentences for tag in sentence.tags]
        return _Batch(
            torch.cat([sentence.states for sentence in sentences]).to(self._device),
            torch.tensor(piece_counts, device=self._device),
            torch.tensor(tag_ids, device=self._device),
        )

    def _summed_loss(self, output: ProbeOutput, batch: _Batch) -> Tensor:
        """Each piece learns its word's tag, and each word counts once."""
        targets = batch.tag_ids.repeat_interleave(batch.piece_counts)
        surprisals = functional.nll_loss(output.log_probabilities, targets, ignore_index=_UNSEEN_TAG, reduction="none")
        pieces_in_word = batch.piece_counts.repeat_interleave(batch.piece_counts)
        return ((surprisals + self._beta * output.divergence) / pieces_in_word).sum()

    def loss(self, sentences: Sequence[TaggedStates]) -> Tensor:
        batch = self._batch(sentences)
        return self._summed_loss(self._probe(batch.states), batch)

    @torch.no_grad()
    def validate(self, sentences: Sequence[TaggedStates]) -> Validation:
        """A word's distribution over the tags is the mean of its pieces'."""
        batch = self._batch(sentences)
        self._probe.eval()
        output = self._probe(batch.states)
        self._probe.train()
        by_word = torch.segment_reduce(output.log_probabilities.exp(), "mean", lengths=batch.piece_counts)
        return Validation(
            loss=float(self._summed_loss(output, batch)) / len(batch.tag_ids),
            accuracy=float((by_word.argmax(1) == batch.tag_ids).double().mean()),
        )
