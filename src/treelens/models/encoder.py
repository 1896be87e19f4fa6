"""The tuned forward pass of the BERT families: no padding, fused projections, and no work that nobody reads."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from treelens.errors import TreelensError
from treelens.models.backend import Backend
from treelens.models.checkpoint import Checkpoint, weight_files
from treelens.models.layouts import LAYOUTS
from treelens.models.linear import Linear

Norm = Callable[[Tensor], Tensor]


def is_tuned(checkpoint: Checkpoint) -> bool:
    """Whether `Encoder` computes exactly this architecture. Any other goes through transformers."""
    config = checkpoint.config
    return (
        config.get("model_type") in LAYOUTS
        and config.get("hidden_act", config.get("activation", "gelu")) == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not (config.get("is_decoder") or config.get("auto_map") or config.get("quantization_config"))
        and weight_files(checkpoint.folder)[0].suffix == ".safetensors"
    )


def _tensors(files: Sequence[Path], prefix: str) -> dict[str, Tensor]:
    """Mapped, not read: of the embedding table, only the rows in use ever reach memory."""
    tensors = {}
    for file in files:
        try:
            stored = load_file(file)
        except SafetensorError as error:
            raise TreelensError(f"{file} is damaged ({error})") from None
        for name, tensor in stored.items():
            name = name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
            tensors[name.removeprefix(prefix + ".")] = tensor
    return tensors


@dataclass
class _Layer:
    projections: Linear  # queries, keys and values together
    attention_output: Linear
    attention_norm: Norm
    expand: Linear
    contract: Linear
    output_norm: Norm

    def finish(self, states: Tensor, attended: Tensor) -> Tensor:
        states = self.attention_norm(states.add_(self.attention_output(attended)))
        return self.output_norm(states.add_(self.contract(self.expand(states))))


class Encoder:
    """Takes its input as `groups`: (sequences, length) tensors of ids, one for each length, so nothing is padded.

    `changed` replaces some of the checkpoint's tensors, as fine-tuning does.
    """

    def __init__(self, checkpoint: Checkpoint, backend: Backend, changed: Mapping[str, Tensor] | None = None) -> None:
        config = checkpoint.config
        self.checkpoint, self.backend, self.layout = checkpoint, backend, LAYOUTS[config["model_type"]]
        self.tensors = _tensors(weight_files(checkpoint.folder), self.layout.prefix) | dict(changed or {})
        self.attention_heads: int = config.get("num_attention_heads") or config["n_heads"]
        self._epsilon = config.get("layer_norm_eps", 1e-12)
        self._first_position = config.get("pad_token_id", 1) + 1 if self.layout.positions_follow_padding else 0
        self._words = self.tensor("embeddings.word_embeddings.weight").to(backend.device)
        self._positions = self.tensor("embeddings.position_embeddings.weight").to(backend.device, torch.float32)
        if config["model_type"] != "distilbert":
            segment = self.tensor("embeddings.token_type_embeddings.weight")[0]
            self._positions = self._positions + segment.to(backend.device)
        self._embedding_norm = self.norm("embeddings.LayerNorm")
        self.layers = [self._layer(index) for index in range(config.get("num_hidden_layers") or config["n_layers"])]

    def tensor(self, name: str) -> Tensor:
        if name not in self.tensors:
            raise TreelensError(f"model '{self.checkpoint.name}' lacks some weights ({name} is missing)")
        return self.tensors[name]

    def norm(self, name: str) -> Norm:
        weight, bias = (self.tensor(f"{name}.{k}").to(self.backend.device, torch.float32) for k in ("weight", "bias"))
        return partial(functional.layer_norm, normalized_shape=bias.shape, weight=weight, bias=bias, eps=self._epsilon)

    def _layer(self, index: int) -> _Layer:
        def linear(*parts: str, gelu: bool = False) -> Linear:
            names = [self.layout.name(index, part) for part in parts]
            weights, biases = ([self.tensor(f"{name}.{kind}") for name in names] for kind in ("weight", "bias"))
            return Linear(torch.cat(weights), torch.cat(biases), self.backend, gelu)

        return _Layer(
            linear("query", "key", "value"),
            linear("attention_output"),
            self.norm(self.layout.name(index, "attention_norm")),
            linear("expand", gelu=True),
            linear("contract"),
            self.norm(self.layout.name(index, "output_norm")),
        )

    def _embed(self, groups: Sequence[Tensor]) -> Tensor:
        positions = self._positions[self._first_position :]
        embedded = [functional.embedding(ids, self._words) + positions[: ids.shape[1]] for ids in groups]
        return self._embedding_norm(torch.cat([group.flatten(0, 1) for group in embedded]))

    def _project(self, layer: _Layer, states: Tensor, groups: Sequence[Tensor]) -> Iterator[Tensor]:
        """Each group's queries, keys and values: (3, sequences, attention heads, length, width)."""
        projected = layer.projections(states).split([ids.numel() for ids in groups])
        for ids, part in zip(groups, projected, strict=True):
            yield part.view(*ids.shape, 3, self.attention_heads, -1).permute(2, 0, 3, 1, 4)

    def attention(self, groups: Sequence[Tensor]) -> list[Tensor]:
        """Each group's (sequences, channels, length, length) attention. The last layer stops once it has that."""
        states = self._embed(groups)
        kept: list[list[Tensor]] = [[] for _ in groups]
        for layer in self.layers:
            attended = []
            for maps, projected in zip(kept, self._project(layer, states, groups), strict=True):
                queries, keys, values = projected.to(torch.float32).contiguous()
                maps.append((queries @ keys.mT).mul_(queries.shape[-1] ** -0.5).softmax(-1))
                if layer is not self.layers[-1]:
                    attended.append((maps[-1] @ values).transpose(1, 2).reshape(-1, states.shape[1]))
            if attended:
                states = layer.finish(states, torch.cat(attended))
        return [torch.cat(maps, dim=1) for maps in kept]

    def states(self, groups: Sequence[Tensor], wanted: Tensor) -> Tensor:
        """The last layer's output at `wanted`, which index all the pieces end to end. It is computed only there."""
        states = self._embed(groups)
        for layer in self.layers:
            parts = [
                functional.scaled_dot_product_attention(queries, keys, values)
                .transpose(1, 2)
                .reshape(-1, states.shape[1])
                for queries, keys, values in self._project(layer, states, groups)
            ]
            attended = parts[0] if len(parts) == 1 else torch.cat(parts)
            if layer is self.layers[-1]:
                states, attended = states[wanted], attended[wanted]
            states = layer.finish(states, attended)
        return states
