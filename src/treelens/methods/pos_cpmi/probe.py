"""Probes that read a part-of-speech tag from a model's last layer (Hoover et al. 2021)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from treelens.core.system import FedInput
from treelens.corpus.sentence import Sentence

WEIGHTS_KIND = "probe"
CODE_WIDTH = 256


@dataclass(frozen=True)
class TagProbeHeader:
    """What is stored with a probe's weights.

    Attributes:
        model, model_sha256, width: The model whose states it reads, and how wide they are.
        probe: Its architecture.
        column, tags: `upos` or `xpos`, and the tags in the order of its outputs.
        trained_on: The marks of the sentences that it learnt from.
        fed: What the model was fed.
    """

    model: str
    model_sha256: list[str]
    width: int
    probe: str
    column: str
    tags: list[str]
    trained_on: list[str]
    fed: FedInput | None = None


def gold_tags(sentence: Sentence, column: str) -> Sequence[str]:
    return sentence.upos if column == "upos" else sentence.xpos


class ProbeOutput(NamedTuple):
    """For each state, the tags' log probabilities, and its code's KL divergence from the standard normal."""

    log_probabilities: Tensor
    divergence: Tensor


class TagProbe(nn.Module):
    """`linear`, or `bottleneck`: a variational information bottleneck, whose Gaussian code is sampled in training."""

    def __init__(self, architecture: str, width: int, tag_count: int) -> None:
        super().__init__()
        self.code = nn.Linear(width, 2 * CODE_WIDTH) if architecture == "bottleneck" else None
        self.output = nn.Linear(width if self.code is None else CODE_WIDTH, tag_count)

    def forward(self, states: Tensor) -> ProbeOutput:
        """`states` is (pieces, width)."""
        if self.code is None:
            return ProbeOutput(self.output(states).log_softmax(1), states.new_zeros(len(states)))
        mean, log_variance = self.code(states).chunk(2, 1)
        divergence = (mean**2 + log_variance.exp() - log_variance - 1).sum(1) / 2
        code = mean
        if self.training:
            code = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        return ProbeOutput(self.output(code).log_softmax(1), divergence)
