"""Value-weighted attention (Kobayashi et al. 2020): each weight times the length of the vector that it carries."""

from collections.abc import Callable

import torch
from torch import Tensor

_UNIT = 1024.0
"""Unit vectors are scaled up, so that the bias is small beside a weight when their sum is rounded."""


class ValueNorms:
    """The lengths of one layer's values, once each has passed through its head's slice W of the output projection.

    |vW|² is v(WWᵀ)vᵀ, and WWᵀ is as small as a head, so the projected vectors are never formed. W is read by running
    the `projection`, which holds however it keeps its weight: transposed, packed, or with an adapter beside it.
    """

    def __init__(self, projection: Callable[[Tensor], Tensor], values: Tensor) -> None:
        """Any of the layer's `values` will do. They give the sizes and the device."""
        _, heads, _, head_width = values.shape
        width, device = heads * head_width, values.device
        bias = projection(torch.zeros(1, width, device=device)).float()
        weight = (projection(_UNIT * torch.eye(width, device=device)).float() - bias) / _UNIT
        slices = weight.view(heads, head_width, -1)
        self._gram = slices @ slices.mT

    def weigh(self, maps: Tensor, values: Tensor) -> Tensor:
        """`maps` is (sequences, heads, pieces, pieces), and `values` (sequences, heads, pieces, a head's width)."""
        squares = ((values @ self._gram) * values).sum(-1)
        return maps * squares.clamp(min=0).sqrt()[:, :, None, :]
