"""What a costly scorer will take, and shards that each take about the same."""

from collections.abc import Mapping
from typing import Any

LAPTOP_FLOPS = 150e9
_DEPTH_KEYS = ("num_hidden_layers", "n_layers", "n_layer", "encoder_layers")
_WIDTH_KEYS = ("hidden_size", "dim", "d_model", "n_embd", "emb_dim")


def _first_of(config: Mapping[str, Any], keys: tuple[str, ...]) -> int:
    return int(next((config[key] for key in keys if key in config), 0))


def flops_per_piece(config: Mapping[str, Any], with_decoder: bool) -> float:
    """For one pass of the model with this config.json, taking a layer to have 12 · width² weights."""
    depth = _first_of(config, _DEPTH_KEYS) + (_first_of(config, ("decoder_layers",)) if with_decoder else 0)
    return 24.0 * max(1, depth * _first_of(config, _WIDTH_KEYS) ** 2)


def describe(costs: Mapping[int, float]) -> str:
    total = sum(costs.values())
    decimals = 1 if total >= 1e12 else 4
    return (
        f"{len(costs)} sentences will take about {total / 1e12:,.{decimals}f} TFLOP: "
        f"{total / LAPTOP_FLOPS / 60:,.1f} minutes on a CPU that sustains {LAPTOP_FLOPS / 1e9:.0f} GFLOP/s"
    )


def balance(costs: Mapping[int, float], count: int) -> list[list[int]]:
    """Give each sentence, dearest first, to the shard with the least work."""
    shards: list[list[int]] = [[] for _ in range(count)]
    loads = [0.0] * count
    for position in sorted(costs, key=lambda position: -costs[position]):
        lightest = loads.index(min(loads))
        shards[lightest].append(position)
        loads[lightest] += costs[position]
    return [sorted(shard) for shard in shards]
