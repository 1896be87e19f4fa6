"""Attention between pieces, from the tuned encoder where it applies and from transformers otherwise."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

from treelens.errors import TreelensError
from treelens.models.backend import Backend
from treelens.models.body import load_body
from treelens.models.checkpoint import Checkpoint
from treelens.models.encoder import Encoder, is_tuned


class AttentionModel:
    """`maps(groups)` gives, for each (sequences, length) tensor of ids, its (sequences, channels, length, length)."""

    def __init__(self, checkpoint: Checkpoint, backend: Backend, changed: Mapping[str, Tensor] | None = None) -> None:
        self.maps: Callable[[Sequence[Tensor]], list[Tensor]]
        self._name = checkpoint.name
        if is_tuned(checkpoint):
            encoder = Encoder(checkpoint, backend, changed)
            self.maps, self.causal = encoder.attention, False
            self.heads_by_layer = [encoder.attention_heads] * len(encoder.layers)
            return
        # Fused kernels never form the attention matrix, and return nothing in its place.
        self._model = load_body(checkpoint, backend, changed, attn_implementation="eager")
        self.maps = lambda groups: [torch.cat(self._layers(ids), dim=1) for ids in groups]
        probe = self._layers(backend.tensor([[5, 6, 7, 8]]))
        self.heads_by_layer = [layer.shape[1] for layer in probe]
        self.causal = not any(layer.triu(1).any() for layer in probe)

    @torch.inference_mode()
    def _layers(self, ids: Tensor) -> tuple[Tensor, ...]:
        outputs = self._model(input_ids=ids, attention_mask=torch.ones_like(ids), output_attentions=True)
        layers = tuple(getattr(outputs, "attentions", None) or ())
        if not layers or any(layer is None or layer.shape[2:] != (ids.shape[1],) * 2 for layer in layers):
            raise TreelensError(f"model '{self._name}' does not expose a piece-by-piece attention matrix in each layer")
        return layers
