"""The config's `baselines` section."""

from typing import Annotated

from pydantic import NonNegativeInt

from treelens.config.fields import Section, Several, one_of
from treelens.registry.methods import METHODS


def _methods_without_a_model() -> list[str]:
    return [method.name for method in METHODS if method.scorer and method.model is None]


class BaselinesSection(Section):
    methods: Several[Annotated[str, one_of(_methods_without_a_model)]] = ["adjacent"]
    seed: NonNegativeInt = 0
