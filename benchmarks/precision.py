"""How far bfloat16 moves the results on English PUD: mBERT's attention, and DistilBERT's CPMI."""

import argparse

import numpy as np
from common import MBERT, hardware, pud

import treelens
from treelens.corpus.sampling import sample_positions
from treelens.models.devices.backend import Backend
from treelens.runtime import reuse_freed_memory


def edges(trees):
    return {
        (sentence, channel, min(word, head), max(word, head))
        for sentence, stack in enumerate(trees.heads)
        for channel, heads in enumerate(stack.tolist())
        for word, head in enumerate(heads, 1)
        if head > 0
    }


def compare(method, model, sentences):
    scores = [treelens.score(sentences, method, model, precision=p, device="cpu") for p in ("float32", "bfloat16")]
    trees = [treelens.decode(each) for each in scores]
    exact, rough = map(edges, trees)
    before, after = (100 * treelens.evaluate(each)["uuas"].to_numpy() for each in trees)
    moved = max(np.abs(a - b).max() for a, b in zip(*(each.matrices for each in scores), strict=True))
    print(
        f"{method}, {len(sentences)} sentences: {len(exact - rough)} of {len(exact)} edges change "
        f"({len(exact - rough) / len(exact):.1%}); best UUAS {before.max():.2f} to {after.max():.2f}; "
        f"largest change {np.abs(before - after).max():.2f} points in a channel's UUAS and {moved:.3f} in a score"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attention-sentences", type=int, default=300)
    parser.add_argument("--cpmi-sentences", type=int, default=30)
    options = parser.parse_args()
    reuse_freed_memory()
    print(f"{hardware()}; bfloat16 kernel: {Backend.select('cpu', 'bfloat16').facts()['kernel']}")
    corpus = pud("en", "2.7")
    for method, model, count in [
        ("attention", MBERT, options.attention_sentences),
        ("cpmi", "distilbert/distilbert-base-cased", options.cpmi_sentences),
    ]:
        compare(method, model, [corpus[at - 1] for at in sorted(sample_positions(len(corpus), 2, count))])
