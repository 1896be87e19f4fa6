"""Word-level language models: an LSTM, ON-LSTM (Shen et al. 2019) and ON-LSTM-SYD (Du et al. 2020)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class Shape:
    """The last layer is as wide as the embeddings, to which the output is tied."""

    architecture: str
    vocabulary: int
    embedding_size: int
    hidden_size: int
    layers: int
    chunk_size: int
    dropout: float


def cumax(logits: Tensor) -> Tensor:
    return logits.softmax(-1).cumsum(-1)


def distance(master_logits: Tensor) -> Tensor:
    """The share of the ordered neurons that a master forget gate erases: high where a large phrase has just ended."""
    return 1 - cumax(master_logits).mean(-1)


class OrderedLayer(nn.Module):
    """A master gate has one value for each chunk of neurons."""

    def __init__(self, inputs: int, width: int, chunk_size: int) -> None:
        super().__init__()
        self.width, self.chunks = width, width // chunk_size
        self.from_input = nn.Linear(inputs, 2 * self.chunks + 4 * width)
        self.from_state = nn.Linear(width, 2 * self.chunks + 4 * width, bias=False)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """From (sentences, steps, inputs) to the states, and the master forget gate's logits, at each step."""
        count = len(inputs)
        state, cell = inputs.new_zeros(count, self.width), inputs.new_zeros(count, self.chunks, 1)
        states, master_logits = [], []
        for given in self.from_input(inputs).unbind(1):
            masters, gates = torch.addmm(given, state, self.from_state.weight.T).tensor_split([2 * self.chunks], 1)
            keep, leave = cumax(masters.view(count, 2, self.chunks))[..., None].unbind(1)
            gates, candidate = gates.view(count, 4, self.chunks, -1).tensor_split([3], 1)
            forget, write, output = gates.sigmoid().unbind(1)
            admit = 1 - leave
            both = keep * admit
            cell = (forget * both + (keep - both)) * cell + (write * both + (admit - both)) * candidate[:, 0].tanh()
            state = (output * cell.tanh()).flatten(1)
            states.append(state)
            master_logits.append(masters[:, : self.chunks])
        return torch.stack(states, 1), torch.stack(master_logits, 1)


class LanguageModel(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.embedding = nn.Embedding(shape.vocabulary, shape.embedding_size)
        nn.init.uniform_(self.embedding.weight, -0.1, 0.1)
        self.output_bias = nn.Parameter(torch.zeros(shape.vocabulary))
        widths = [shape.embedding_size, *[shape.hidden_size] * (shape.layers - 1), shape.embedding_size]
        self.layers = nn.ModuleList(
            nn.LSTM(*pair, batch_first=True) if shape.architecture == "lstm" else OrderedLayer(*pair, shape.chunk_size)
            for pair in zip(widths, widths[1:], strict=False)
        )
        # The split head: supervision reaches the last master gate through a layer of its own, not directly.
        chunks = shape.embedding_size // shape.chunk_size
        self.split_head = nn.Linear(chunks, chunks) if shape.architecture == "onlstm_syd" else None

    def _dropped(self, states: Tensor) -> Tensor:
        """The same units are dropped at every step of a sentence."""
        return states * functional.dropout(torch.ones_like(states[:, :1]), self.shape.dropout, self.training)

    def forward(self, ids: Tensor) -> tuple[Tensor, list[Tensor]]:
        """From (sentences, steps) to the last layer's states, and each ordered layer's master forget logits."""
        states, master_logits = self._dropped(self.embedding(ids)), []
        for layer in self.layers:
            states, extra = layer(states)
            states = self._dropped(states)
            master_logits += [extra] if isinstance(layer, OrderedLayer) else []
        return states, master_logits

    def surprisal(self, states: Tensor, targets: Tensor) -> Tensor:
        """Of each of `targets`, from its row of `states`. In slices, since the logits span the vocabulary."""
        weight, bias = self.embedding.weight, self.output_bias
        slices = zip(states.split(1024), targets.split(1024), strict=True)
        return torch.cat(
            [functional.cross_entropy(functional.linear(s, weight, bias), t, reduction="none") for s, t in slices]
        )
