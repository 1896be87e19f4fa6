"""What the report's methods text says of it."""

from treelens.core.citation import Description

ADJACENT = Description(
    "The adjacent baseline joins each word to the next.",
)
RANDOM = Description(
    "The random baseline decodes random scores.",
)
LENGTH_MATCHED = Description(
    "The length-matched baseline is a random tree with the gold tree's arc lengths.",
)
