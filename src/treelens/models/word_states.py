"""Each word's hidden states, from our own encoder where it applies and from transformers otherwise."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from treelens.errors import TreelensError
from treelens.models.alignment import Aligned
from treelens.models.backend import Backend
from treelens.models.batching import equal_lengths
from treelens.models.body import load_body
from treelens.models.encoder import Encoder, fits_encoder
from treelens.models.model import Model
from treelens.models.state_hooks import HookedStates


class WordStatesModel:
    """A word's state is the mean of its pieces'. `causal` says that no piece sees a later one.

    Args:
        changed: Replaces some of the checkpoint's tensors.
        layers: Which to read, counted from 1; by default, all. The model stops after the last of them.
    """

    def __init__(
        self,
        checkpoint: Model,
        backend: Backend,
        changed: Mapping[str, Tensor] | None = None,
        layers: Sequence[int] | None = None,
    ) -> None:
        self._backend = backend
        self._network: Encoder | HookedStates
        if fits_encoder(checkpoint):
            self._network = Encoder(checkpoint, backend, changed, max(layers) if layers else None)
            self.causal = False
        else:
            self._network = HookedStates(load_body(checkpoint, backend, changed), checkpoint.name, backend.device)
            self.causal = self._network.causal
        depth = self._network.full_depth
        self.width = self._network.width
        self.layers = sorted(layers or range(1, depth + 1))
        if self.layers[-1] > depth:
            raise TreelensError(f"model '{checkpoint.name}' has no layer {self.layers[-1]}: they are 1 to {depth}")

    @torch.inference_mode()
    def states(self, batch: Sequence[Aligned]) -> list[Tensor]:
        """Each sentence's (layers, words, width) states, on the CPU. The batch comes in order of length."""
        pieces = self._network.hidden_states(equal_lengths(batch, self._backend.device), self.layers).float().cpu()
        results = []
        for aligned, states in zip(batch, pieces.split([len(aligned.ids) for aligned in batch], 1), strict=True):
            piece_counts = torch.from_numpy(np.diff(aligned.bounds))
            word_of_piece = torch.repeat_interleave(piece_counts)
            sums = torch.zeros(len(self.layers), len(piece_counts), self.width)
            sums.index_add_(1, word_of_piece, states[:, aligned.bounds[0] : aligned.bounds[-1]])
            results.append(sums / piece_counts[:, None])
        return results
