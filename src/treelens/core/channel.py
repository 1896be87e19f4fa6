"""A channel: one of the word-by-word matrices that a scorer gives for each sentence."""

from collections.abc import Sequence
from typing import NamedTuple

from treelens.errors import TreelensError


class Channel(NamedTuple):
    """An attention head, a whole layer (no `head`), or a scorer's only matrix (neither). Both count from 1."""

    layer: int | None = None
    head: int | None = None

    @property
    def column(self) -> str:
        """Its column in scores.parquet: `L6-H9`, `L6` or `scores`."""
        if self.layer is None:
            return "scores"
        if self.head is None:
            return f"L{self.layer}"
        return f"L{self.layer}-H{self.head}"


ONLY_CHANNEL = Channel()


def channels_of(stack: Sequence[int]) -> list[Channel]:
    """Name the channels of a stack of matrices, whose leading shape is (), (layers,) or (layers, heads)."""
    if len(stack) == 0:
        return [ONLY_CHANNEL]
    layers = range(1, stack[0] + 1)
    if len(stack) == 1:
        return [Channel(layer) for layer in layers]
    return [Channel(layer, head) for layer in layers for head in range(1, stack[1] + 1)]


def channel_index(channel: Channel, channels: Sequence[Channel]) -> int:
    """Where `channel` stands among a system's `channels`."""
    if channel in channels:
        return channels.index(channel)
    first, last = channels[0], channels[-1]
    wanted = "layer" if channel.head is None else "head"
    if first == ONLY_CHANNEL:
        raise TreelensError(f"the system has no {wanted} {channel.column}: it has none")
    offered = "layers" if first.head is None else "heads"
    layers = sorted({other.layer for other in channels if other.layer})
    if channel.layer not in layers and layers != list(range(1, len(layers) + 1)):
        raise TreelensError(f"the system has no {wanted} {channel.column}: only layers {layers} were scored")
    raise TreelensError(
        f"the system has no {wanted} {channel.column}: its {offered} run from {first.column} to {last.column}"
    )
