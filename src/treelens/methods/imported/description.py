"""What the report's methods text says of it."""

from treelens.core.citation import Description

IMPORTED = Description(
    "Imported matrices were computed outside treelens.",
)
