"""Selects methods by what they declare, so that shared code need not name them."""

from treelens.registry.methods import METHODS


def methods_with(trait: str) -> list[str]:
    return [method.name for method in METHODS if trait in method.traits]


def baseline_methods() -> list[str]:
    return methods_with("baseline")
