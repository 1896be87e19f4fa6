"""What the report's methods text says of it."""

from treelens.core.citation import Description

ENSEMBLE = Description(
    "An ensemble is a supervised probe, which scores each arc by a weighted sum of features of all the attention "
    "heads, learnt from gold trees.",
)
