"""Judging minimal pairs, against minicons at its best batch size. Both have their model loaded already.

python benchmarks/pairs.py BLIMP_FOLDER
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from common import hardware, timed
from minicons import scorer

import treelens
from treelens.core.system import InputFormat
from treelens.corpus.pairs import sampled
from treelens.models.devices.backend import Backend
from treelens.models.loading.checkpoint import locate
from treelens.scoring.judge import Judge


def peer(name, causal):
    """A function from a batch of texts to their log probabilities."""
    total = {"reduction": lambda values: values.sum().item()}
    if causal:
        return partial(scorer.IncrementalLMScorer(name, "cpu").sequence_score, bos_token=True, **total)
    masked = scorer.MaskedLMScorer(name, "cpu")
    masked.tokenizer.batch_encode_plus = masked.tokenizer.__call__  # which transformers 5 no longer has
    return partial(masked.sequence_score, PLL_metric="within_word_l2r", **total)


def in_batches(score, texts, size):
    return [value for start in range(0, len(texts), size) for value in score(texts[start : start + size])]


def compare(name, causal, pairs, batch_sizes):
    texts = [text for pair in pairs for text in (pair.good, pair.bad)]
    judge, score = Judge(locate(name), Backend.select("cpu"), InputFormat()), peer(name, causal)
    list(judge.judge(pairs[:4])), score(texts[:4])  # neither's first call is timed
    seconds, ours = timed(lambda: [value for each in judge.judge(pairs) for value in (each.good, each.bad)])
    theirs = {size: timed(partial(in_batches, score, texts, size)) for size in batch_sizes}
    best = min(theirs, key=lambda size: theirs[size][0])
    by_size = ", ".join(f"{taken:.1f} s at {size}" for size, (taken, _) in theirs.items())
    print(f"{name}, {len(pairs)} pairs: treelens {seconds:.1f} s; minicons {by_size}")
    difference = np.abs(np.subtract(ours, theirs[best][1])).max()
    print(f"  {theirs[best][0] / seconds:.2f}x; they differ by at most {difference:.1e} nats")


if __name__ == "__main__":
    blimp = treelens.read_pairs(*sorted(Path(sys.argv[1]).glob("*.jsonl")))
    print(hardware())
    compare("openai-community/gpt2", True, sampled(blimp, 0, 4), [8, 16, 32, 64, 128])
    compare("google-bert/bert-base-cased", False, sampled(blimp, 0, 1), [1, 2, 4, 8, 16])
