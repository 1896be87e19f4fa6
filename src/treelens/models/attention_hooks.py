"""Takes each layer's attention out of a model of transformers as it is computed, and stops the model early."""

import inspect
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

import torch
from torch import Tensor, nn

from treelens.errors import TreelensError
from treelens.models.pooling import MapsReceiver

TRIAL_IDS = [[5, 6, 7, 8]]


class _LastLayerRead(Exception):
    """Ends a forward pass that has nothing more to give."""


class HookedAttention:
    """A trial pass shows which module returns each layer's attention, so no architecture needs to be known by name.

    A model that reshapes its maps only once it has them all, as XLNet does, runs whole and is read afterwards.
    """

    def __init__(self, body: nn.Module, name: str, device: torch.device) -> None:
        self._body = body
        self._name = name
        self._arguments = {"output_attentions": True}
        if "use_cache" in inspect.signature(body.forward).parameters:
            self._arguments["use_cache"] = False  # it would keep every layer's keys and values
        trial, self._sources = self._trace(torch.tensor(TRIAL_IDS, device=device))
        self.heads_by_layer = [maps.shape[1] for maps in trial]
        self.causal = not any(maps.triu(1).any() for maps in trial)

    def _not_exposed(self) -> TreelensError:
        return TreelensError(f"model '{self._name}' does not expose a piece-by-piece attention matrix in each layer")

    def _checked(self, maps: Tensor | None, ids: Tensor) -> Tensor:
        length = ids.shape[1]
        if maps is None or maps.shape[2:] != (length, length):
            raise self._not_exposed()
        return maps

    @torch.inference_mode()
    def _all_layers(self, ids: Tensor) -> list[Tensor]:
        outputs = self._body(input_ids=ids, attention_mask=torch.ones_like(ids), **self._arguments)
        layers = getattr(outputs, "attentions", None)
        if not layers:
            raise self._not_exposed()
        return [self._checked(maps, ids) for maps in layers]

    def _trace(self, ids: Tensor) -> tuple[list[Tensor], dict[nn.Module, int]]:
        """Every layer's maps, and the modules that first return them, each with their place in its output."""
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
        # Layers are told apart by counting calls, since some models run one module for every layer.
        returned = [id(output[sources[module]]) for module, output in calls if module in sources]
        return layers, sources if returned == [id(maps) for maps in layers] else {}

    def _read_while_running(self, group: int, ids: Tensor, layers: Sequence[int], receive: MapsReceiver) -> None:
        layer = 0

        def take(module: nn.Module, inputs: Any, output: tuple[Any, ...]) -> tuple[Any, ...]:
            nonlocal layer
            layer += 1
            place = self._sources[module]
            maps = self._checked(output[place], ids)
            if layer in layers:
                receive(group, layer, maps)
            if layer == layers[-1]:
                raise _LastLayerRead
            # The model collects what this returns, so it gets a stand-in that takes no memory.
            return (*output[:place], maps.new_zeros(()).expand_as(maps), *output[place + 1 :])

        with ExitStack() as hooks, suppress(_LastLayerRead):
            for module in self._sources:
                hooks.enter_context(module.register_forward_hook(take, prepend=True))
            self._all_layers(ids)
            raise self._not_exposed()  # it ended before the last layer, which the trial had

    def attention(self, groups: Sequence[Tensor], layers: Sequence[int], receive: MapsReceiver) -> None:
        """As `Encoder.attention`."""
        for group, ids in enumerate(groups):
            if self._sources:
                self._read_while_running(group, ids, layers, receive)
                continue
            for layer, maps in enumerate(self._all_layers(ids), 1):
                if layer in layers:
                    receive(group, layer, maps)
