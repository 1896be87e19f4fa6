"""What the report's methods text says of it."""

from treelens.core.citation import Description
from treelens.methods.cpmi.description import HOOVER

POS_CPMI = Description(
    "POS-CPMI is how far the log probability of a hidden word's gold tag, read by a trained probe, falls when "
    "another word is hidden too.",
    (HOOVER,),
)
