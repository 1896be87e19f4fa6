"""Parses with a stored parser."""

from collections.abc import Callable, Sequence
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from treelens.decoding.arborescence import chu_liu_edmonds
from treelens.models.alignment import Aligned
from treelens.models.backend import Backend, halving
from treelens.models.batching import by_length, equal_lengths
from treelens.models.body import load_body
from treelens.models.checkpoint import Checkpoint
from treelens.models.encoder import Encoder, is_tuned
from treelens.models.tuned_weights import Weights
from treelens.training.biaffine import Biaffine
from treelens.training.parser import read_places

Parse = tuple[list[int], list[str]]
"""Each word's head and relation."""


def _states(checkpoint: Checkpoint, backend: Backend, weights: Weights) -> Callable[[Sequence[Tensor], Tensor], Tensor]:
    if is_tuned(checkpoint):
        return Encoder(checkpoint, backend, weights.part("encoder")).states
    model = load_body(checkpoint, backend, weights.part("encoder"))
    return lambda groups, wanted: torch.cat([model(ids).last_hidden_state.flatten(0, 1) for ids in groups])[wanted]


class StoredParser:
    def __init__(self, checkpoint: Checkpoint, weights: Weights, backend: Backend) -> None:
        self._backend, self._states = backend, _states(checkpoint, backend, weights)
        own = weights.part("parser")
        self._parser = Biaffine(own["arc_head.0.weight"].shape[1], weights.header["relations"])
        self._parser.load_state_dict(own)
        self._parser.to(backend.device).eval()

    @torch.inference_mode()
    def _run(self, batch: Sequence[Aligned]) -> list[Parse]:
        backend, relations = self._backend, self._parser.relations
        groups = equal_lengths(batch, backend.device)
        starts = accumulate((len(aligned.ids) for aligned in batch), initial=0)
        wanted = [
            start + place for start, aligned in zip(starts, batch, strict=False) for place in read_places(aligned)
        ]
        sizes = [len(aligned.bounds) - 1 for aligned in batch]
        states = pad_sequence(list(self._states(groups, backend.tensor(wanted)).split([n + 1 for n in sizes])), True)
        heads = np.zeros((len(batch), max(sizes)), np.int64)
        for row, scores in enumerate(self._parser.arcs(states, backend.tensor(sizes)).double().cpu().numpy()):
            size = sizes[row]
            square = scores[:size, 1 : size + 1].copy()
            np.fill_diagonal(square, scores[:size, 0])
            heads[row, :size] = chu_liu_edmonds(square[None])[0]
        labels = self._parser.labels(states, backend.tensor(heads))
        # UD gives `root` to the root, and to no other word.
        labels[..., backend.tensor([relation == "root" for relation in relations])] = -torch.inf
        return [
            (own[:size], [relations[label] if head else "root" for head, label in zip(own[:size], best, strict=False)])
            for own, best, size in zip(heads.tolist(), labels.argmax(-1).tolist(), sizes, strict=True)
        ]

    def parse(self, inputs: Sequence[Aligned]) -> list[Parse]:
        return by_length(inputs, self._backend.token_budget, lambda batch: halving(self._run, batch))
