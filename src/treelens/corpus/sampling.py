"""Samples and the held-out split.

Both take the front of one seeded order of a treebank's positions. So a smaller sample lies inside a larger one, a
sample of up to a fifth lies inside the held-out set, and parallel treebanks give the same positions.
"""

import hashlib


def _held_out_count(size: int) -> int:
    return max(1, size // 5)


def choose_positions(size: int, seed: int, sample: int | None = None, held_out: bool = False) -> set[int]:
    """At most `sample` of the positions 1 to `size`; with `held_out`, only from the fifth that training never sees."""
    count = min(sample or size, _held_out_count(size) if held_out else size)
    # A hash, unlike a library's generator, gives the same order in every version.
    order = sorted(range(1, size + 1), key=lambda position: hashlib.sha256(f"{seed}:{position}".encode()).digest())
    return set(order[:count])


def subset_name(size: int, count: int, held_out: bool) -> str:
    """What tables call the first `count` positions of that order."""
    if held_out and count == _held_out_count(size):
        return "held_out"
    return "all" if count == size else f"sample-{count}"
