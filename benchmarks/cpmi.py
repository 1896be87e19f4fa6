"""CPMI with mBERT on sentences of 20 words: treelens against the textbook loop, in float32."""

import argparse
import json

import numpy as np
from common import MBERT, command, hardware, matmul_peak, pud, timed

from treelens.models.alignment import Aligner
from treelens.models.checkpoint import locate
from treelens.models.context import in_context
from treelens.runtime import reuse_freed_memory


def textbook(model, aligned, mask):
    """One pass for each target piece and hidden word, logits at every position, batches of 32, no gradients."""
    import torch

    size = len(aligned.bounds) - 1
    tasks = [(i, j, place) for i in range(size) for j in range(size) for place in aligned.span(i)]
    log_p = np.zeros((size, size))
    for start in range(0, len(tasks), 32):
        batch = tasks[start : start + 32]
        ids = torch.tensor([aligned.ids] * len(batch))
        for row, (i, j, place) in enumerate(batch):
            ids[row, place : aligned.bounds[i + 1]] = mask
            if j != i:
                ids[row, aligned.span(j)] = mask
        with torch.no_grad():
            logits = model(ids).logits
        for row, (i, j, place) in enumerate(batch):
            log_p[i, j] += logits[row, place].log_softmax(0)[aligned.ids[place]].item()
    return np.diag(log_p)[:, None] - log_p


def measure(side, context, count):
    """Loading is left out on both sides."""
    sentences, checkpoint = pud("en", "2.7"), locate(MBERT)
    wanted = [sentence.position for sentence in sentences if len(sentence.words) == 20][:count]
    if side == "textbook":
        from transformers import AutoModelForMaskedLM

        model, aligner = AutoModelForMaskedLM.from_pretrained(checkpoint.folder), Aligner(checkpoint)
        inputs = in_context(sentences, wanted, aligner, context)
        return timed(lambda: [textbook(model, aligned, aligner.mask).tolist() for _, aligned in inputs])
    from treelens.methods.cpmi.scorer import CpmiScorer
    from treelens.scoring.scorer import ScorerSetup

    reuse_freed_memory()
    scorer = CpmiScorer(ScorerSetup(checkpoint, device="cpu", context_words=context))
    return timed(lambda: [scored.matrices[0].tolist() for scored in scorer.score(sentences, wanted)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=int, default=2)
    parser.add_argument("--side", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        print(json.dumps(measure(options.side[0], int(options.side[1]), options.sentences)))
        raise SystemExit
    print(f"{hardware()}; matrix-multiply peak {matmul_peak():.0f} GFLOP/s")
    for context in (0, 30):
        runs = [command(__file__, "--sentences", options.sentences, "--side", s, context) for s in ("textbook", "ours")]
        (slow, expected), (fast, found) = (json.loads(output) for _, _, output in runs)
        print(
            f"{context} context words: textbook {slow / options.sentences:.1f} s a sentence, "
            f"treelens {fast / options.sentences:.1f} s ({runs[1][1]:.1f} GB): {slow / fast:.1f}x; "
            f"largest difference {np.abs(np.subtract(expected, found)).max():.1e} nats"
        )
