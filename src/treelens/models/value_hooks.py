"""Finds the values and the output projections in a model of transformers, to weight its attention by them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from treelens.errors import TreelensError
from treelens.models.attention_hooks import HookedAttention
from treelens.models.pooling import MapsReceiver
from treelens.models.value_norms import ValueNorms
from treelens.models.verdict import Verdict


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
