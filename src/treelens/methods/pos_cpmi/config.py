"""The config's `pos_cpmi` section."""

from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from treelens.config.fields import Several, Text
from treelens.config.sections import EarlyStoppingSection
from treelens.methods.cpmi.config import CpmiSection


class PosCpmiSection(CpmiSection, EarlyStoppingSection):
    train: Several[Text]
    probes: Several[Literal["linear", "bottleneck"]] = ["linear"]
    tags: Several[Literal["upos", "xpos"]] = ["upos"]
    epochs: PositiveInt = 10
    learning_rate: PositiveFloat = 3e-3
    beta: NonNegativeFloat = 1e-5
