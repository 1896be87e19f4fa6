"""Which gold trees a supervised read-out learns from. Given the same sentences and seed, every method gets the same."""

from collections.abc import Mapping, Sequence

import numpy as np

from treelens.errors import TreelensError


def selection_set(
    available: Mapping[str, Sequence[int]], last_position: int, gold_trees: int | None, seed: int, key: str
) -> dict[str, set[int]]:
    """Each language's positions: the front of one seeded order, so that a smaller set lies inside a larger one.

    Args:
        available: By language, the ascending positions of the sentences that the model has read.
        gold_trees: How many to take of those up to `last_position`; by default, all.
        key: The config section to blame.
    """
    offered = [
        (language, position)
        for language, positions in available.items()
        for position in positions
        if position <= last_position
    ]
    if len(offered) < (gold_trees or 1):
        raise TreelensError(
            f"config key {key}: {gold_trees or 'some'} gold trees are wanted, but the selection set has "
            f"{len(offered)}. It holds only the sentences that the model was run on, so a `sample` shrinks it"
        )
    chosen: dict[str, set[int]] = {language: set() for language in available}
    for index in np.random.default_rng(seed).permutation(len(offered))[:gold_trees]:
        language, position = offered[index]
        chosen[language].add(position)
    return chosen
