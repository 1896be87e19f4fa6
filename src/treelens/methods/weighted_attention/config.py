"""The config's `weighted_attention` section."""

from typing import ClassVar

from treelens.methods.attention.config import AttentionSection


class WeightedAttentionSection(AttentionSection):
    """The keys of `attention`, less its diagnostic."""

    prefix_alignment: ClassVar[bool] = False  # type: ignore[misc]
