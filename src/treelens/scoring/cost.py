"""What a costly scorer will take, and shards that each take about the same."""

from collections.abc import Mapping

from treelens.models.loading import sizes
from treelens.models.loading.checkpoint import Checkpoint
from treelens.models.loading.model import Model
from treelens.models.loading.weight_counts import count_weights

LAPTOP_FLOPS = 150e9
_UNITS = {"TFLOP": 1e12, "GFLOP": 1e9, "MFLOP": 1e6}


def flops_per_piece(model: Model, with_decoder: bool) -> float:
    """The work of one pass over one piece."""
    config = model.config
    weights = sizes.usual_weights(config)
    if decoder_depth := sizes.decoder_depth(config):
        weights *= 1 + with_decoder * decoder_depth / max(1, sizes.depth(config))
    elif isinstance(model, Checkpoint) and (counts := count_weights(model.weights_folder)):
        weights = counts.per_piece
    return 2 * max(1, weights)


def describe(costs: Mapping[int, float]) -> str:
    total = sum(costs.values())
    unit, size = next((unit, size) for unit, size in _UNITS.items() if total >= size or unit == "MFLOP")
    return (
        f"{len(costs)} sentences will take about {total / size:,.1f} {unit}: "
        f"{total / LAPTOP_FLOPS / 60:,.1f} minutes on a CPU that sustains {LAPTOP_FLOPS / 1e9:.0f} GFLOP/s"
    )


def balance(costs: Mapping[int, float], count: int) -> list[list[int]]:
    """Give each numbered piece of work, dearest first, to the shard that has the least."""
    shards: list[list[int]] = [[] for _ in range(count)]
    loads = [0.0] * count
    for position in sorted(costs, key=lambda position: -costs[position]):
        lightest = loads.index(min(loads))
        shards[lightest].append(position)
        loads[lightest] += costs[position]
    return [sorted(shard) for shard in shards]
