"""Attention between words, from our own encoder where it applies and from transformers otherwise."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from treelens.core.channel import Channel
from treelens.errors import TreelensError
from treelens.models.alignment import Aligned
from treelens.models.attention_hooks import HookedAttention
from treelens.models.backend import Backend
from treelens.models.batching import padded, similar_lengths
from treelens.models.body import load_body
from treelens.models.encoder import Encoder, fits_encoder
from treelens.models.in_memory import InMemoryModel
from treelens.models.model import Model
from treelens.models.pooling import WordPooling
from treelens.models.value_hooks import WeightedHookedAttention

_CAUSAL_PADDING = 0.25
"""No piece of a causal model sees what follows it, so sentences whose lengths differ by this share run together."""


def _hooked(
    checkpoint: Model, backend: Backend, changed: Mapping[str, Tensor] | None, value_weighted: bool
) -> HookedAttention:
    # Fused kernels never form the attention matrix, and return nothing in its place.
    body = load_body(checkpoint, backend, changed, attn_implementation="eager")
    if not value_weighted:
        return HookedAttention(body, checkpoint.name, backend.device)
    network = WeightedHookedAttention(body, checkpoint.name, backend.device)
    if isinstance(checkpoint, InMemoryModel):
        checkpoint.whenever_borrowed(network.forget_weights)
    return network


class AttentionModel:
    """`channels` are the attention heads that it reads. `causal` says that no piece attends to a later one.

    Args:
        changed: Replaces some of the checkpoint's tensors, as fine-tuning does.
        layers: Which to read, counted from 1; by default, all. The model stops after the last of them.
        value_weighted: Whether to multiply each weight by the length of the vector that it carries.
    """

    def __init__(
        self,
        checkpoint: Model,
        backend: Backend,
        changed: Mapping[str, Tensor] | None = None,
        layers: Sequence[int] | None = None,
        value_weighted: bool = False,
    ) -> None:
        self._device = backend.device
        self._network: Encoder | HookedAttention
        if fits_encoder(checkpoint):
            self._network = Encoder(checkpoint, backend, changed, max(layers) if layers else None, value_weighted)
            heads_by_layer = [self._network.attention_heads] * self._network.full_depth
            self.causal = False
        else:
            self._network = _hooked(checkpoint, backend, changed, value_weighted)
            heads_by_layer = self._network.heads_by_layer
            self.causal = self._network.causal
        depth = len(heads_by_layer)
        self._layers = sorted(layers or range(1, depth + 1))
        if self._layers[-1] > depth:
            raise TreelensError(f"model '{checkpoint.name}' has no layer {self._layers[-1]}: they are 1 to {depth}")
        self.channels = [
            Channel(layer, head) for layer in self._layers for head in range(1, heads_by_layer[layer - 1] + 1)
        ]

    @property
    def is_thread_safe(self) -> bool:
        """Whether several batches may run at once. Hooks on a model of transformers would see them all."""
        return isinstance(self._network, Encoder)

    @torch.inference_mode()
    def matrices(self, batch: Sequence[Aligned]) -> list[NDArray[np.float32]]:
        """Each sentence's (channels, words, words) attention. The batch comes in order of length."""
        groups = similar_lengths(batch, _CAUSAL_PADDING if self.causal else 0)
        ids = [padded((aligned.ids for aligned in group), group[0].ids[-1], self._device) for group in groups]
        pooling = WordPooling(groups, self.channels, self._device)
        self._network.attention(ids, self._layers, pooling.add)
        return pooling.matrices()
