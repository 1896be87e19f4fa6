"""What a costly scorer will take, and shards that each take about the same."""

from collections.abc import Mapping

LAPTOP_FLOPS = 150e9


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
