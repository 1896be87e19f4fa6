"""Attention between pieces, from our own encoder where it applies and from transformers otherwise."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from treelens.errors import TreelensError
from treelens.models.backend import Backend
from treelens.models.body import load_body
from treelens.models.encoder import Encoder, fits_encoder
from treelens.models.model import Model


class AttentionModel:
    """`heads_by_layer` counts the attention heads. `causal` says that no piece attends to a later one.

    `changed` replaces some of the checkpoint's tensors, as fine-tuning does.
    """

    def __init__(self, checkpoint: Model, backend: Backend, changed: Mapping[str, Tensor] | None = None) -> None:
        self._name = checkpoint.name
        self._encoder = Encoder(checkpoint, backend, changed) if fits_encoder(checkpoint) else None
        if self._encoder:
            self.heads_by_layer = [self._encoder.attention_heads] * len(self._encoder.layers)
            self.causal = False
        else:
            # Fused kernels never form the attention matrix, and return nothing in its place.
            self._body = load_body(checkpoint, backend, changed, attn_implementation="eager")
            trial = self._maps_by_layer(backend.tensor([[5, 6, 7, 8]]))
            self.heads_by_layer = [layer.shape[1] for layer in trial]
            self.causal = not any(layer.triu(1).any() for layer in trial)

    def maps(self, groups: Sequence[Tensor]) -> list[Tensor]:
        """For each (sequences, length) tensor of ids, its (sequences, channels, length, length) attention."""
        if self._encoder:
            return self._encoder.attention(groups)
        return [torch.cat(self._maps_by_layer(ids), dim=1) for ids in groups]

    @torch.inference_mode()
    def _maps_by_layer(self, ids: Tensor) -> tuple[Tensor, ...]:
        outputs = self._body(input_ids=ids, attention_mask=torch.ones_like(ids), output_attentions=True)
        layers = tuple(getattr(outputs, "attentions", None) or ())
        length = ids.shape[1]
        if not layers or any(layer is None or layer.shape[2:] != (length, length) for layer in layers):
            raise TreelensError(f"model '{self._name}' does not expose a piece-by-piece attention matrix in each layer")
        return layers
