"""CPMI's speed: with mBERT against the textbook loop, or as a whole command against the last release."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from common import MBERT, command, hardware, matmul_peak, pud, pud_file, timed

import treelens
from treelens.models.alignment import Aligner
from treelens.models.checkpoint import locate
from treelens.models.context import in_context
from treelens.runtime import reuse_freed_memory

ROOT = Path(__file__).parents[1]
RELEASE = "377e179"


@dataclass(frozen=True)
class Case:
    """`sentences` are spread evenly over English PUD. `tolerance` is in nats."""

    model: str
    context_words: int
    precision: str
    sentences: int
    tolerance: float


CASES = {
    "gpt2": Case("openai-community/gpt2", 30, "float32", 40, 2e-3),
    "mbert": Case(MBERT, 0, "float32", 4, 2e-3),
    "mbert-bfloat16": Case(MBERT, 0, "bfloat16", 4, 0.5),
}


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


def against_textbook(count):
    print(f"{hardware()}; matrix-multiply peak {matmul_peak():.0f} GFLOP/s")
    for context in (0, 30):
        runs = [command(__file__, "--sentences", count, "--side", side, context) for side in ("textbook", "ours")]
        (slow, expected), (fast, found) = (json.loads(output) for _, _, output in runs)
        print(
            f"{context} context words: textbook {slow / count:.1f} s a sentence, "
            f"treelens {fast / count:.1f} s ({runs[1][1]:.1f} GB): {slow / fast:.1f}x; "
            f"largest difference {np.abs(np.subtract(expected, found)).max():.1e} nats"
        )


def score_command(checkout, case, sentences, out):
    """(seconds, CPU seconds) of `treelens score` from that checkout."""
    arguments = [sys.executable, "-m", "treelens", "score", pud_file("en", "2.7"), "--method", "cpmi", "--out", out]
    arguments += ["--model", case.model, "--context-words", str(case.context_words), "--precision", case.precision]
    arguments += ["--device", "cpu", "--sentences", ",".join(sentence.sent_id for sentence in sentences)]
    environment = os.environ | {"PYTHONPATH": str(checkout / "src")}
    before = os.times()
    seconds, done = timed(lambda: subprocess.run(arguments, env=environment, capture_output=True, text=True))
    if done.returncode:
        raise SystemExit(done.stderr)
    after = os.times()
    return seconds, after.children_user + after.children_system - before.children_user - before.children_system


def against_release(case, count):
    treebank = pud("en", "2.7")
    sentences = treebank[:: len(treebank) // count][:count]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        subprocess.run(["git", "archive", "-o", folder / "release.tar", RELEASE], cwd=ROOT, check=True)
        subprocess.run(["tar", "-xf", "release.tar"], cwd=folder, check=True)
        times, scores = [], []
        for name, checkout in (("old", folder), ("new", ROOT)):
            shortest = min(treebank, key=lambda sentence: len(sentence.words))
            score_command(checkout, case, [shortest], folder / f"{name}-warm")  # fills the caches of code and files
            times.append(score_command(checkout, case, sentences, folder / name))
            scores.append(list(treelens.load_scores(folder / name)))
    (old, old_cpu), (new, new_cpu) = times
    difference = np.max([np.abs(before - now).max() for before, now in zip(*scores, strict=True)])
    print(
        f"{hardware()}\n{case.model}, {case.precision}, {case.context_words} context words, {count} sentences: "
        f"{RELEASE} {old:.1f} s, now {new:.1f} s: {old / new:.2f}x ({old_cpu / new_cpu:.2f}x by CPU time); "
        f"largest difference {difference:.1e} nats"
    )
    if not difference <= case.tolerance:
        raise SystemExit("the results differ")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", choices=CASES, help="Compare this case with the last release.")
    parser.add_argument("--sentences", type=int)
    parser.add_argument("--side", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        print(json.dumps(measure(options.side[0], int(options.side[1]), options.sentences)))
    elif options.release:
        against_release(CASES[options.release], options.sentences or CASES[options.release].sentences)
    else:
        against_textbook(options.sentences or 2)
