"""Finds by trial where each attention head's output enters its layer's output projection, and changes it there."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import cycle
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from treelens.core.readings import Channel, described_channels
from treelens.errors import TreelensError
from treelens.models.passes.encoder import Encoder
from treelens.models.passes.network import forward
from treelens.models.passes.trial import agree
from treelens.models.passes.verdict import Layer, Verdict

ByLayer = Mapping[int, Tensor]
"""By a layer's number, a value for each dimension of its projection's input. They are on the CPU."""


def _factors(heads: int, device: torch.device) -> Tensor:
    return torch.arange(2.0, heads + 2, device=device)


class _ScaledAttention(TorchFunctionMode):
    """While it is active, the attention of head 1 is doubled, that of head 2 tripled, and so on."""

    def __init__(self, layers: Sequence[Layer], pieces: int) -> None:
        super().__init__()
        self._head_counts = {layer.heads for layer in layers}
        self._pieces = pieces

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        result = function(*arguments, **(keywords or {}))
        if getattr(function, "__name__", "") != "softmax" or result.ndim < 3:
            return result
        heads, rows, columns = result.shape[-3:]
        is_attention = heads in self._head_counts and rows == self._pieces <= columns  # a sink is a further column
        return result * _factors(heads, result.device)[:, None, None] if is_attention else result


def _watching_linear_layers(network: nn.Module, see: Callable[[str, Tensor], Tensor | None]) -> ExitStack:
    """`see` is shown each one's name and input, which it may replace. An adapter counts as the layer that it wraps."""

    def hook(name: str, module: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...] | None:
        replacement = see(name, inputs[0]) if inputs else None
        return None if replacement is None else (replacement, *inputs[1:])

    hooks = ExitStack()
    for name, module in network.named_modules():
        if hasattr(module, "in_features") or type(module).__name__ == "Conv1D":
            hooks.enter_context(module.register_forward_pre_hook(partial(hook, name)))
    return hooks


def find_projections(network: nn.Module, name: str, ids: Tensor, layers: Sequence[Layer]) -> tuple[str, ...]:
    """Scale each head's attention by a factor of its own. A projection's input must then scale so, slice by slice.

    Each input that changed is put back as it was, so that one pass shows every layer.
    """
    usual: list[Tensor] = []
    with _watching_linear_layers(network, lambda _, given: usual.append(given.clone())):
        forward(network, name, ids)
    changed: list[tuple[str, Tensor, Tensor]] = []
    in_order = iter(usual)

    def put_back(module: str, given: Tensor) -> Tensor:
        before = next(in_order, given)
        if not agree([given], [before]):
            changed.append((module, given, before))
        return before

    with _watching_linear_layers(network, put_back), _ScaledAttention(layers, ids.shape[1]):
        forward(network, name, ids)

    def scales_by_head(layer: Layer, given: Tensor, before: Tensor) -> bool:
        width, rest = divmod(given.shape[-1], layer.heads or 1)
        return not rest and agree([given / _factors(layer.heads or 1, given.device).repeat_interleave(width)], [before])

    if len(changed) != len(layers) or not all(
        scales_by_head(layer, given, before) for layer, (_, given, before) in zip(layers, changed, strict=True)
    ):
        raise TreelensError(
            f"the heads of model '{name}' cannot be removed: its trial does not show each head's output as a slice "
            "of one linear layer's input"
        )
    return tuple(module for module, _, _ in changed)


class Heads:
    """The heads of a model that is loaded, either by transformers or as our own encoder."""

    def __init__(self, network: Any, name: str, verdict: Verdict) -> None:
        self._name = name
        self.counts = {layer.number: layer.heads or 1 for layer in verdict.layers}
        if isinstance(network, Encoder):
            modules = [network.layers[number - 1].attention_output for number in self.counts]
        else:
            modules = list(map(network.get_submodule, verdict.projections))
        self._layers_of: dict[nn.Module, list[int]] = defaultdict(list)  # some models run one module for every layer
        for number, module in zip(self.counts, modules, strict=True):
            self._layers_of[module].append(number)

    def check(self, heads: Iterable[Channel]) -> None:
        for layer, head in heads:
            if layer not in self.counts or head is None or not 1 <= head <= self.counts[layer]:
                offered = described_channels(self.every_head())
                raise TreelensError(f"model '{self._name}' has no head {layer}-{head}: it has {offered}")

    def every_head(self) -> list[Channel]:
        return [Channel(layer, head) for layer, count in self.counts.items() for head in range(1, count + 1)]

    def changed_by(self, change: Callable[[int, Tensor], Tensor]) -> ExitStack:
        """Until the result is closed, each projection is given `change(layer, its input)`."""

        def hook(numbers: Iterator[int], module: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
            return change(next(numbers), inputs[0]), *inputs[1:]

        hooks = ExitStack()
        for module, numbers in self._layers_of.items():
            hooks.enter_context(module.register_forward_pre_hook(partial(hook, cycle(numbers))))
        return hooks

    def removed(self, zero: Sequence[Channel], mean: Sequence[Channel] = (), means: ByLayer | None = None) -> ExitStack:
        """Until the result is closed, those heads' slices are zero, or their part of `means`, at every position."""

        def remove(layer: int, given: Tensor) -> Tensor:
            own = [channel for channel in (*zero, *mean) if channel.layer == layer]
            if not own:
                return given
            changed, width = given.clone(), given.shape[-1] // self.counts[layer]
            for channel in own:
                part = slice(((channel.head or 1) - 1) * width, (channel.head or 1) * width)
                changed[..., part] = means[layer][part].to(given.device) if means and channel in mean else 0
            return changed

        return self.changed_by(remove)
