"""What a part-of-speech probe learns from: the last layer's states of unmasked sentences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from treelens.models.probes import Probe


@dataclass(frozen=True)
class Tagged:
    """One sentence's (pieces, width) states, with each word's number of pieces and its tag."""

    states: Tensor
    pieces: Sequence[int]
    tags: Sequence[str]


class Tagger:
    def __init__(self, probe: Probe, index: Mapping[str, int], beta: float) -> None:
        self._probe, self._index, self._beta = probe, index, beta
        self._device = probe.output.weight.device

    def _run(self, batch: Sequence[Tagged]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The probe's two outputs by piece; then by word, the pieces and the tag, which is -1 if it is a new one."""
        pieces = torch.tensor([count for each in batch for count in each.pieces], device=self._device)
        tags = torch.tensor([self._index.get(tag, -1) for each in batch for tag in each.tags], device=self._device)
        log_p, divergence = self._probe(torch.cat([each.states for each in batch]).to(self._device))
        return log_p, divergence, pieces, tags

    def _loss(self, log_p: Tensor, divergence: Tensor, pieces: Tensor, tags: Tensor) -> Tensor:
        """Each piece learns its word's tag, and each word counts once."""
        by_piece = functional.nll_loss(log_p, tags.repeat_interleave(pieces), ignore_index=-1, reduction="none")
        return ((by_piece + self._beta * divergence) / pieces.repeat_interleave(pieces)).sum()

    def loss(self, batch: Sequence[Tagged]) -> Tensor:
        return self._loss(*self._run(batch))

    @torch.no_grad()
    def judge(self, sentences: Sequence[Tagged]) -> tuple[float, float]:
        """The loss and the accuracy, by the word. A word's distribution is the mean over its pieces."""
        self._probe.eval()
        log_p, divergence, pieces, tags = self._run(sentences)
        self._probe.train()
        loss = self._loss(log_p, divergence, pieces, tags)
        guesses = torch.segment_reduce(log_p.exp(), "mean", lengths=pieces).argmax(1)
        return float(loss) / len(tags), float((guesses == tags).double().mean())
