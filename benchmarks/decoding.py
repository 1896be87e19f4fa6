"""Time for one tree, on matrices of English PUD's sizes: the compiled decoders against ufal.chu_liu_edmonds."""

import numpy as np
from common import hardware, pud, timed
from ufal.chu_liu_edmonds import chu_liu_edmonds as ufal

from treelens.core.readings import Decoding
from treelens.decoding.arborescence import chu_liu_edmonds
from treelens.decoding.trees import decode, symmetrise

CHANNELS, PRODUCT = 144, Decoding("mst", "product")


def edges(heads):
    return {frozenset((word, int(head))) for word, head in enumerate(heads) if head >= 0}


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    stacks = [generator.random((CHANNELS, len(s.words), len(s.words)), np.float32) for s in pud("en")[:200]]
    symmetric = [symmetrise(stack, PRODUCT) for stack in stacks]
    decoders = {
        "ufal, given symmetric matrices": lambda i: [ufal(matrix)[0] for matrix in symmetric[i]],
        "spanning tree, with checks and symmetrising": lambda i: decode(stacks[i], PRODUCT),
        "Eisner, likewise": lambda i: decode(stacks[i], Decoding("projective", "product")),
        "single-root Chu-Liu-Edmonds": lambda i: chu_liu_edmonds(symmetric[i]),
    }
    print(hardware())
    runs = []
    for name, decoder in decoders.items():
        decoder(0)  # compile
        runs.append(
            min((timed(lambda d=decoder: [d(i) for i in range(len(stacks))]) for _ in range(3)), key=lambda r: r[0])
        )
        print(f"{name}: {runs[-1][0] / len(stacks) / CHANNELS * 1e6:.1f} µs a tree, {runs[0][0] / runs[-1][0]:.1f}x")
    pairs = [pair for stack in zip(runs[0][1], runs[1][1], strict=True) for pair in zip(*stack, strict=True)]
    print(f"{sum(edges(theirs) == edges(ours - 1) for theirs, ours in pairs)} of {len(pairs)} spanning trees agree")
