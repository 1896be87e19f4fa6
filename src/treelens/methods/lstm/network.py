"""Word-level language models: an LSTM, ON-LSTM (Shen et al. 2019) and ON-LSTM-SYD (Du et al. 2020)."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from treelens.errors import TreelensError

UNKNOWN, MASK, BOUNDARY = range(3)
"""Ids that no word has, so a word spelled like one of these symbols is plain text."""
_SYMBOLS = 3


class Vocabulary:
    """A model's words and their ids. Its length counts the three symbols as well as the `words`."""

    def __init__(self, words: Sequence[str], lowercase: bool) -> None:
        self.words = list(words)
        self.lowercase = lowercase
        self._ids = {word: index for index, word in enumerate(words, _SYMBOLS)}

    @classmethod
    def most_frequent(cls, sentences: Iterable[Sequence[str]], min_count: int, limit: int, lowercase: bool) -> Self:
        """At most `limit` words, of those seen `min_count` times."""
        counts = Counter(word.lower() if lowercase else word for words in sentences for word in words)
        kept = [word for word, count in counts.most_common(limit) if count >= min_count]
        if not kept:
            raise TreelensError(f"no word occurs {min_count} times in the training data; lower `min_count`")
        return cls(kept, lowercase)

    def __len__(self) -> int:
        return len(self.words) + _SYMBOLS

    def encode(self, words: Iterable[str]) -> list[int]:
        return [self._ids.get(word.lower() if self.lowercase else word, UNKNOWN) for word in words]


WEIGHTS_KIND = "lstm"
_LOGIT_ROWS = 1024
"""Logits span the vocabulary, so only this many rows of them are computed at once."""


@dataclass(frozen=True)
class Shape:
    """The last layer is as wide as the embeddings, to which the output is tied. `vocabulary` counts the ids."""

    architecture: str
    vocabulary: int
    embedding_size: int
    hidden_size: int
    layers: int
    chunk_size: int
    dropout: float

    @property
    def last_layer_chunks(self) -> int:
        return self.embedding_size // self.chunk_size


@dataclass(frozen=True)
class LanguageModelHeader:
    """What is stored with a model's weights. `trained_on` has the marks of the treebanks' sentences."""

    shape: Shape
    words: list[str]
    lowercase: bool
    trained_on: list[str]


def cumax(logits: Tensor) -> Tensor:
    """A soft step from 0 to 1 along the last axis."""
    return logits.softmax(-1).cumsum(-1)


def syntactic_distance(master_logits: Tensor) -> Tensor:
    """The share of the ordered neurons that a master forget gate erases: high where a large phrase has just ended."""
    return 1 - cumax(master_logits).mean(-1)


class OrderedLayer(nn.Module):
    """One layer of an ON-LSTM. A master gate has one value for each chunk of neurons."""

    def __init__(self, inputs: int, width: int, chunk_size: int) -> None:
        super().__init__()
        self.width = width
        self.chunks = width // chunk_size
        self.from_input = nn.Linear(inputs, 2 * self.chunks + 4 * width)
        self.from_state = nn.Linear(width, 2 * self.chunks + 4 * width, bias=False)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """From (sentences, steps, inputs) to the states, and the master forget gate's logits, at each step."""
        sentences = len(inputs)
        state = inputs.new_zeros(sentences, self.width)
        cell = inputs.new_zeros(sentences, self.chunks, 1)
        states, master_forget_logits = [], []
        for projected_input in self.from_input(inputs).unbind(1):
            logits = torch.addmm(projected_input, state, self.from_state.weight.T)
            master_logits, neuron_logits = logits.tensor_split([2 * self.chunks], 1)
            master_forget, master_closed = cumax(master_logits.view(sentences, 2, self.chunks))[..., None].unbind(1)
            gate_logits, candidate = neuron_logits.view(sentences, 4, self.chunks, -1).tensor_split([3], 1)
            forget_gate, input_gate, output_gate = gate_logits.sigmoid().unbind(1)
            master_input = 1 - master_closed
            # The ordinary gates act only where both master gates are open.
            overlap = master_forget * master_input
            kept = (forget_gate * overlap + (master_forget - overlap)) * cell
            written = (input_gate * overlap + (master_input - overlap)) * candidate[:, 0].tanh()
            cell = kept + written
            state = (output_gate * cell.tanh()).flatten(1)
            states.append(state)
            master_forget_logits.append(master_logits[:, : self.chunks])
        return torch.stack(states, 1), torch.stack(master_forget_logits, 1)


def _layer(shape: Shape, inputs: int, width: int) -> nn.Module:
    if shape.architecture == "lstm":
        return nn.LSTM(inputs, width, batch_first=True)
    return OrderedLayer(inputs, width, shape.chunk_size)


class LanguageModel(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.embedding = nn.Embedding(shape.vocabulary, shape.embedding_size)
        nn.init.uniform_(self.embedding.weight, -0.1, 0.1)
        self.output_bias = nn.Parameter(torch.zeros(shape.vocabulary))
        widths = [shape.embedding_size] + [shape.hidden_size] * (shape.layers - 1) + [shape.embedding_size]
        self.layers = nn.ModuleList(_layer(shape, inputs, width) for inputs, width in pairwise(widths))
        # The split head: supervision reaches the last master gate through a layer of its own, not directly.
        chunks = shape.last_layer_chunks
        self.split_head = nn.Linear(chunks, chunks) if shape.architecture == "onlstm_syd" else None

    def _dropped(self, states: Tensor) -> Tensor:
        """The same units are dropped at every step of a sentence."""
        return states * functional.dropout(torch.ones_like(states[:, :1]), self.shape.dropout, self.training)

    def forward(self, ids: Tensor) -> tuple[Tensor, list[Tensor]]:
        """From (sentences, steps) to the last layer's states, and each ordered layer's master forget logits."""
        states = self._dropped(self.embedding(ids))
        master_logits = []
        for layer in self.layers:
            if isinstance(layer, OrderedLayer):
                states, of_layer = layer(states)
                master_logits.append(of_layer)
            else:
                states, _ = layer(states)
            states = self._dropped(states)
        return states, master_logits

    def surprisal(self, states: Tensor, targets: Tensor) -> Tensor:
        """The surprisal of each of `targets`, predicted from its row of `states`."""
        surprisals = []
        for some_states, some_targets in zip(states.split(_LOGIT_ROWS), targets.split(_LOGIT_ROWS), strict=True):
            logits = functional.linear(some_states, self.embedding.weight, self.output_bias)
            surprisals.append(functional.cross_entropy(logits, some_targets, reduction="none"))
        return torch.cat(surprisals)
