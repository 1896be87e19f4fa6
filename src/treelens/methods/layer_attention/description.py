"""What the report's methods text says of it."""

from treelens.core.citation import Description

LAYER_ATTENTION = Description(
    "Mean attention is the mean of a layer's heads, each pooled from pieces to words.",
)
