"""How many cards a model needs. A job asks by this rule, and loads by it. Imports no torch."""

import math

SHARE_FOR_WEIGHTS = 0.75
"""Of a card's memory. The rest is for a batch's activations, and for layers that do not divide evenly."""


def cards_needed(weight_bytes: float, card_bytes: float) -> int:
    return max(1, math.ceil(weight_bytes / (SHARE_FOR_WEIGHTS * card_bytes)))
