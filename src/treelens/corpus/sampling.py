"""Samples and the held-out split.

Both take the front of one seeded order of a treebank's positions. So a smaller sample lies inside a larger one, a
sample of up to a fifth lies inside the held-out set, and parallel treebanks give the same positions.
"""

import hashlib


def _count(size: int, sample: int | None, held_out: bool) -> int:
    return min(sample or size, max(1, size // 5) if held_out else size)


def rank(seed: int, position: int) -> bytes:
    """What that order sorts by. A hash, unlike a library's generator, is the same in every version."""
    return hashlib.sha256(f"{seed}:{position}".encode()).digest()


def choose_positions(
    size: int, seed: int, sample: int | None = None, held_out: bool = False, after: int = 0
) -> set[int]:
    """At most `sample` of the positions 1 to `size`, less any up to `after`.

    With `held_out`, they come only from the fifth that training never sees.
    """
    order = sorted(range(1, size + 1), key=lambda position: rank(seed, position))
    return {position for position in order[: _count(size, sample, held_out)] if position > after}


def subset_name(size: int, sample: int | None = None, held_out: bool = False, after: int = 0) -> str:
    """What tables call those positions."""
    count = _count(size, sample, held_out)
    name = "all" if count == size else f"sample-{count}"
    if held_out and count == _count(size, None, True):
        name = "held_out"
    return f"{name}-after-{after}".removeprefix("all-") if after else name
