"""The biaffine parser of Dozat and Manning (2017), on top of any encoder's states."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

ARC_WIDTH = 500
LABEL_WIDTH = 100
DROPOUT = 0.1


def _dense(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.LeakyReLU(0.1), nn.Dropout(DROPOUT))


def _with_bias(vectors: Tensor) -> Tensor:
    return functional.pad(vectors, (0, 1), value=1.0)


class Biaffine(nn.Module):
    """Scores arcs and their labels.

    In every method, `states` is (sentences, 1 + words, width), with the root first, and `sizes` has each sentence's
    number of words. `heads` is (sentences, words), and holds word ids, with 0 for the root.
    """

    def __init__(self, width: int, relations: Sequence[str]) -> None:
        super().__init__()
        self.relations = list(relations)
        self.arc_head = _dense(width, ARC_WIDTH)
        self.arc_dependent = _dense(width, ARC_WIDTH)
        self.label_head = _dense(width, LABEL_WIDTH)
        self.label_dependent = _dense(width, LABEL_WIDTH)
        self.arc = nn.Parameter(torch.zeros(ARC_WIDTH + 1, ARC_WIDTH))
        self.label = nn.Parameter(torch.zeros(LABEL_WIDTH + 1, len(relations), LABEL_WIDTH + 1))

    def arcs(self, states: Tensor, sizes: Tensor) -> Tensor:
        """(sentences, words, 1 + words) scores of [dependent, head]. Padding, and the word itself, cannot be a head."""
        scores: Tensor = _with_bias(self.arc_dependent(states[:, 1:])) @ self.arc @ self.arc_head(states).mT
        head_ids = torch.arange(states.shape[1], device=states.device)
        is_padding = head_ids > sizes[:, None, None]
        is_itself = head_ids == head_ids[1:, None]
        return scores.masked_fill(is_padding | is_itself, -torch.inf)

    def labels(self, states: Tensor, heads: Tensor) -> Tensor:
        """(sentences, words, relations) scores for the arcs from `heads`."""
        of_heads = _with_bias(self.label_head(states)).take_along_dim(heads[..., None], 1)
        of_dependents = _with_bias(self.label_dependent(states[:, 1:]))
        return (torch.einsum("swd,drh->swrh", of_dependents, self.label) * of_heads[:, :, None]).sum(-1)

    def loss(self, states: Tensor, sizes: Tensor, heads: Tensor, relations: Tensor) -> Tensor:
        """Cross-entropy on heads plus labels, summed over the words."""
        is_word = torch.arange(heads.shape[1], device=heads.device) < sizes[:, None]
        on_arcs = functional.cross_entropy(self.arcs(states, sizes)[is_word], heads[is_word], reduction="sum")
        on_labels = functional.cross_entropy(self.labels(states, heads)[is_word], relations[is_word], reduction="sum")
        return on_arcs + on_labels
