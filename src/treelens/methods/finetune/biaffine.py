"""The biaffine parser of Dozat and Manning (2017), on top of any encoder's states."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

ARC_WIDTH, LABEL_WIDTH, DROPOUT = 500, 100, 0.1


def _dense(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.LeakyReLU(0.1), nn.Dropout(DROPOUT))


def _with_bias(vectors: Tensor) -> Tensor:
    return functional.pad(vectors, (0, 1), value=1.0)


class Biaffine(nn.Module):
    """`states` is (sentences, 1 + words, width), with the root first. Heads are word ids, with 0 for the root."""

    def __init__(self, width: int, relations: Sequence[str]) -> None:
        super().__init__()
        self.relations = list(relations)
        self.arc_head, self.arc_dependent = _dense(width, ARC_WIDTH), _dense(width, ARC_WIDTH)
        self.label_head, self.label_dependent = _dense(width, LABEL_WIDTH), _dense(width, LABEL_WIDTH)
        self.arc = nn.Parameter(torch.zeros(ARC_WIDTH + 1, ARC_WIDTH))
        self.label = nn.Parameter(torch.zeros(LABEL_WIDTH + 1, len(relations), LABEL_WIDTH + 1))

    def arcs(self, states: Tensor, sizes: Tensor) -> Tensor:
        """(sentences, words, 1 + words) scores of [dependent, head]. Padding, and the word itself, cannot be a head."""
        scores: Tensor = _with_bias(self.arc_dependent(states[:, 1:])) @ self.arc @ self.arc_head(states).mT
        places = torch.arange(states.shape[1], device=states.device)
        return scores.masked_fill((places > sizes[:, None, None]) | (places == places[1:, None]), -torch.inf)

    def labels(self, states: Tensor, heads: Tensor) -> Tensor:
        """(sentences, words, relations) scores for the arcs from `heads`, which is (sentences, words)."""
        of_heads = _with_bias(self.label_head(states)).take_along_dim(heads[..., None], 1)
        of_dependents = _with_bias(self.label_dependent(states[:, 1:]))
        return (torch.einsum("swd,drh->swrh", of_dependents, self.label) * of_heads[:, :, None]).sum(-1)

    def loss(self, states: Tensor, sizes: Tensor, heads: Tensor, relations: Tensor) -> Tensor:
        """Cross-entropy on heads plus labels, summed over the words."""
        real = torch.arange(heads.shape[1], device=heads.device) < sizes[:, None]
        on_arcs = functional.cross_entropy(self.arcs(states, sizes)[real], heads[real], reduction="sum")
        return on_arcs + functional.cross_entropy(self.labels(states, heads)[real], relations[real], reduction="sum")
