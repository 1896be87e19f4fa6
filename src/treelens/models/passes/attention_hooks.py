"""Takes each layer's attention, and its values, out of a model of transformers: as it runs, or else afterwards."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from treelens.errors import TreelensError
from treelens.models.passes.maps import MapsReceiver, ValueNorms
from treelens.models.passes.network import LastLayerRead, forward
from treelens.models.passes.verdict import FastPath, Verdict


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


def _alone(output: Tensor, heads: int) -> Tensor:
    return output


def _last_third(output: Tensor, heads: int) -> Tensor:
    return output.chunk(3, -1)[2]


def _last_third_of_each_head(output: Tensor, heads: int) -> Tensor:
    return torch.unflatten(output, -1, (heads, 3, -1))[..., 2, :].flatten(-2)


@dataclass(frozen=True)
class _Names:
    """How the names of a layer's two modules end. `select` takes the values out of the first one's output."""

    values: str
    projection: str
    select: Callable[[Tensor, int], Tensor] = _alone


_KNOWN_NAMES = (
    _Names("self.value", "output.dense"),  # BERT, RoBERTa, ELECTRA
    _Names("self.value_proj", "output.dense"),  # DeBERTa 2 and 3
    _Names("attention.v_lin", "attention.out_lin"),  # DistilBERT
    _Names("attention.value", "attention.dense"),  # ALBERT
    _Names("attn.Wqkv", "attn.Wo", _last_third),  # ModernBERT
    _Names("attn.c_attn", "attn.c_proj", _last_third),  # GPT-2
    _Names("attention.query_key_value", "attention.dense", _last_third_of_each_head),  # GPT-NeoX
    _Names("self_attn.v_proj", "self_attn.o_proj"),  # Llama
    _Names("self_attn.v_proj", "self_attn.out_proj"),  # BART, OPT, LFM2
)


@dataclass(frozen=True)
class _Block:
    """One layer's modules, or every layer's in a model that shares them."""

    values: nn.Module
    projection: nn.Module
    select: Callable[[Tensor, int], Tensor]


def _find_blocks(body: nn.Module) -> list[_Block]:
    modules = dict(body.named_modules())
    blocks = []
    for name, module in modules.items():
        for names in _KNOWN_NAMES:
            projection = modules.get(name.removesuffix(names.values) + names.projection)
            if name.endswith(f".{names.values}") and projection is not None:
                blocks.append(_Block(module, projection, names.select))
    return blocks


_ValuesReceiver = Callable[[int, int, Tensor, Tensor, nn.Module], None]
"""Takes what a `MapsReceiver` does, then the heads' values and the layer's output projection."""


class WeightedHookedAttention(HookedAttention):
    """Names only suggest the modules. A trial pass must show that attention times values is what gets projected."""

    def __init__(self, body: nn.Module, name: str, verdict: Verdict, trial_ids: Tensor) -> None:
        super().__init__(body, name, verdict, trial_ids)
        self._blocks = _find_blocks(body)
        self._norms: dict[nn.Module, ValueNorms] = {}
        self._numbers = [layer.number for layer in verdict.layers]
        projected = self._projected(trial_ids)
        if len(projected) != len(self._numbers):
            raise self._not_supported()
        self._widths = {number: given.shape[-1] for number, given in zip(self._numbers, projected, strict=True)}
        self._check(trial_ids, projected)

    def forget_weights(self) -> None:
        """For when the model's weights may have changed."""
        self._norms.clear()

    def _not_supported(self) -> TreelensError:
        return TreelensError(
            f"model '{self._name}' has no value-weighted attention: that is for the BERT families, GPT-2, GPT-NeoX "
            "and Llama-style models"
        )

    def _projected(self, ids: Tensor) -> list[Tensor]:
        """What each layer's output projection is given."""
        given: list[Tensor] = []
        with ExitStack() as hooks:
            for block in self._blocks:
                hooks.enter_context(block.projection.register_forward_pre_hook(lambda _, inputs: given.extend(inputs)))
            self._all_layers(ids)
        return given

    @torch.inference_mode()
    def _check(self, ids: Tensor, projected: Sequence[Tensor]) -> None:
        def compare(group: int, layer: int, maps: Tensor, values: Tensor, projection: nn.Module) -> None:
            found, expected = (maps @ values).transpose(1, 2).flatten(2), projected[self._numbers.index(layer)]
            if found.shape != expected.shape or (found - expected).norm() > 1e-3 * expected.norm():
                raise self._not_supported()

        self._with_values([ids], self._numbers, compare)

    def _by_head(self, values: Tensor, heads: int, width: int) -> Tensor:
        """(sequences, heads, pieces, a head's width). With grouped queries, neighbouring heads share their values."""
        if values.ndim != 3 or width % heads or width % values.shape[-1] or values.shape[-1] % (width // heads):
            raise self._not_supported()
        distinct = torch.unflatten(values, -1, (-1, width // heads)).transpose(1, 2)
        return distinct.repeat_interleave(heads // distinct.shape[1], dim=1)

    def _with_values(self, groups: Sequence[Tensor], layers: Sequence[int], receive: _ValuesReceiver) -> None:
        kept: dict[int, tuple[_Block, Tensor]] = {}
        numbers: Iterator[int]

        def keep(block: _Block, module: nn.Module, inputs: Any, output: Tensor) -> None:
            if (layer := next(numbers, 0)) in layers:
                kept[layer] = block, output

        def add_values(group: int, layer: int, maps: Tensor) -> None:
            if layer not in kept:  # it takes another layer's values
                raise self._not_supported()
            (block, output), heads = kept.pop(layer), maps.shape[1]
            if len(output) != len(maps):  # it has its pieces before its sequences
                raise self._not_supported()
            values = self._by_head(block.select(output, heads), heads, self._widths[layer])
            receive(group, layer, maps, values, block.projection)

        with ExitStack() as hooks:
            for block in self._blocks:
                hooks.enter_context(block.values.register_forward_hook(partial(keep, block)))
            for group, ids in enumerate(groups):
                numbers = iter(self._numbers)
                self._read(group, ids, layers, add_values)

    def attention(self, groups: Sequence[Tensor], layers: Sequence[int], receive: MapsReceiver) -> None:
        def weigh(group: int, layer: int, maps: Tensor, values: Tensor, projection: nn.Module) -> None:
            if projection not in self._norms:
                self._norms[projection] = ValueNorms(projection, values)
            receive(group, layer, self._norms[projection].weigh(maps, values))

        self._with_values(groups, layers, weigh)
