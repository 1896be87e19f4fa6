"""Parses with a stored parser."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from treelens.decoding.arborescence import chu_liu_edmonds
from treelens.methods.finetune.biaffine import Biaffine
from treelens.methods.finetune.parser import ParserHeader, pieces_to_read
from treelens.models.alignment import Aligned
from treelens.models.backend import halving
from treelens.models.batching import by_length, equal_lengths
from treelens.models.word_states import StatesTrial
from treelens.store.weights import Weights


class Parse(NamedTuple):
    """Each word's head and relation."""

    heads: list[int]
    relations: list[str]


def _best_heads(arc_scores: NDArray[np.float64], size: int) -> NDArray[np.int16]:
    """The best tree with one root, from one sentence's padded (words, 1 + words) scores."""
    square = arc_scores[:size, 1 : size + 1].copy()
    np.fill_diagonal(square, arc_scores[:size, 0])
    heads: NDArray[np.int16] = chu_liu_edmonds(square[None])[0]
    return heads


class StoredParser:
    """A pretrained model with the `weights` that fine-tuning stored for it."""

    def __init__(self, trial: StatesTrial, weights: Weights) -> None:
        self._backend = trial.backend
        self._encoder = trial.load(weights.part("encoder"))
        tensors = weights.part("parser")
        self._parser = Biaffine(tensors["arc_head.0.weight"].shape[1], weights.header(ParserHeader).relations)
        self._parser.load_state_dict(tensors)
        self._parser.to(self._backend.device).eval()

    def _word_states(self, batch: Sequence[Aligned], sizes: Sequence[int]) -> Tensor:
        """(sentences, 1 + words, width), with the root first."""
        places: list[int] = []
        start = 0
        for aligned in batch:
            places += [start + place for place in pieces_to_read(aligned)]
            start += len(aligned.ids)
        states = self._encoder.states(equal_lengths(batch, self._backend.device), self._backend.tensor(places))
        return pad_sequence(list(states.split([size + 1 for size in sizes])), batch_first=True)

    @torch.inference_mode()
    def _parse_batch(self, batch: Sequence[Aligned]) -> list[Parse]:
        backend, relations = self._backend, self._parser.relations
        sizes = [len(aligned.spans) for aligned in batch]
        states = self._word_states(batch, sizes)
        arc_scores = self._parser.arcs(states, backend.tensor(sizes)).double().cpu().numpy()
        heads = np.zeros((len(batch), max(sizes)), np.int64)
        for row, size in enumerate(sizes):
            heads[row, :size] = _best_heads(arc_scores[row], size)

        label_scores = self._parser.labels(states, backend.tensor(heads))
        # UD gives `root` to the root, and to no other word.
        label_scores[..., backend.tensor([relation == "root" for relation in relations])] = -torch.inf
        labels = label_scores.argmax(-1).tolist()
        parses = []
        for row, size in enumerate(sizes):
            word_heads = heads[row, :size].tolist()
            names = [relations[labels[row][word]] if head else "root" for word, head in enumerate(word_heads)]
            parses.append(Parse(word_heads, names))
        return parses

    def parse(self, inputs: Sequence[Aligned]) -> list[Parse]:
        return by_length(inputs, self._backend.token_budget, lambda batch: halving(self._parse_batch, batch))
