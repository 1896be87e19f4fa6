"""Probes that read a part-of-speech tag from a model's last layer (Hoover et al. 2021)."""

import torch
from torch import Tensor, nn

CODE_WIDTH = 256


class Probe(nn.Module):
    """`linear`, or `bottleneck`: a variational information bottleneck, whose Gaussian code is sampled in training."""

    def __init__(self, kind: str, width: int, tags: int) -> None:
        super().__init__()
        self.code = nn.Linear(width, 2 * CODE_WIDTH) if kind == "bottleneck" else None
        self.output = nn.Linear(width if self.code is None else CODE_WIDTH, tags)

    def forward(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """For each row, the tags' log probabilities, and its code's KL divergence from the standard normal."""
        divergence = states.new_zeros(len(states))
        if self.code is not None:
            states, log_variance = self.code(states).chunk(2, 1)
            divergence = (states**2 + log_variance.exp() - log_variance - 1).sum(1) / 2
            if self.training:
                states = states + torch.randn_like(states) * (log_variance / 2).exp()
        return self.output(states).log_softmax(1), divergence
