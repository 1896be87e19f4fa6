"""Takes each layer's attention out of a model of transformers: as it is computed if it can, and else afterwards."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

import torch
from torch import Tensor, nn

from treelens.errors import TreelensError
from treelens.models.body import LastLayerRead, forward
from treelens.models.pooling import MapsReceiver
from treelens.models.verdict import FastPath, Verdict


class HookedAttention:
    """A pass over `trial_ids` shows which module returns each layer's attention, so none need be known by name."""

    def __init__(self, body: nn.Module, name: str, verdict: Verdict, trial_ids: Tensor) -> None:
        self._body = body
        self._name = name
        self._layers = verdict.layers
        self._sources = self._trace(trial_ids) if FastPath.HOOKS in verdict.passed else {}

    def _not_exposed(self) -> TreelensError:
        return TreelensError(f"model '{self._name}' does not expose a piece-by-piece attention matrix in each layer")

    def _checked(self, maps: Tensor | None, ids: Tensor) -> Tensor:
        length = ids.shape[1]
        if maps is None or maps.shape[2:] != (length, length):
            raise self._not_exposed()
        return maps

    @torch.inference_mode()
    def _all_layers(self, ids: Tensor) -> list[Tensor]:
        listed = forward(self._body, self._name, ids, output_attentions=True).attentions
        by_place = dict(enumerate(listed or ()))
        return [self._checked(by_place.get(layer.place), ids) for layer in self._layers]

    def _trace(self, ids: Tensor) -> dict[nn.Module, int]:
        """The modules that first return the layers' maps, each with their place in its output."""
        calls: list[tuple[nn.Module, tuple[Any, ...]]] = []

        def note(module: nn.Module, inputs: Any, output: Any) -> None:
            if type(output) is tuple:
                calls.append((module, output))

        with ExitStack() as hooks:
            for module in self._body.modules():
                hooks.enter_context(module.register_forward_hook(note))
            layers = self._all_layers(ids)
        unseen = {id(maps) for maps in layers}
        sources = {}
        for module, output in calls:
            for place, value in enumerate(output):
                if id(value) in unseen:
                    unseen.remove(id(value))
                    sources[module] = place
        if unseen:  # as in XLNet, which reshapes its maps only once it has them all
            raise self._not_exposed()
        return sources

    def _read_while_running(self, group: int, ids: Tensor, layers: Sequence[int], receive: MapsReceiver) -> None:
        # Layers are told apart by counting calls, since some models run one module for every layer.
        numbers = (layer.number for layer in self._layers)

        def take(module: nn.Module, inputs: Any, output: tuple[Any, ...]) -> tuple[Any, ...]:
            layer, place = next(numbers), self._sources[module]
            maps = self._checked(output[place], ids)
            if layer in layers:
                receive(group, layer, maps)
            if layer == layers[-1]:
                raise LastLayerRead
            # The model collects what this returns, so it gets a stand-in that takes no memory.
            return (*output[:place], maps.new_zeros(()).expand_as(maps), *output[place + 1 :])

        with ExitStack() as hooks, suppress(LastLayerRead):
            for module in self._sources:
                hooks.enter_context(module.register_forward_hook(take, prepend=True))
            self._all_layers(ids)
            raise self._not_exposed()  # it ended before the last layer, which the trial had

    def _read(self, group: int, ids: Tensor, layers: Sequence[int], receive: MapsReceiver) -> None:
        if self._sources:
            self._read_while_running(group, ids, layers, receive)
            return
        for layer, maps in zip(self._layers, self._all_layers(ids), strict=True):
            if layer.number in layers:
                receive(group, layer.number, maps)

    def attention(self, groups: Sequence[Tensor], layers: Sequence[int], receive: MapsReceiver) -> None:
        """As `Encoder.attention`."""
        for group, ids in enumerate(groups):
            self._read(group, ids, layers, receive)
