"""One PUD language through all of mBERT's heads, as whole commands: treelens against its last release and others."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from common import (
    MBERT,
    RELEASE,
    ROOT,
    checkout,
    command,
    first_sentences,
    hardware,
    has_bfloat16,
    matmul_peak,
    pud_file,
)

import treelens
from treelens.core.system import InputFormat
from treelens.corpus.reader import read
from treelens.models.loading.checkpoint import locate
from treelens.models.text.alignment import Aligner
from treelens.store.provenance import read_record
from treelens.store.scores import ScoresFile

PEER_BATCH = 32
SCORE_TOLERANCE = 1e-4
EDGE_TOLERANCE = 3
"""Rounding can tip a near tie between two edges."""


def load_transformers():
    from transformers import AutoModel, AutoTokenizer, logging

    logging.set_verbosity_error()
    folder = locate(MBERT).folder
    return AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder, attn_implementation="eager")


def symmetric_scores(maps, word_ids, words):
    """From (heads, pieces, pieces) attention to the (heads, words, words) product of its two directions."""
    import torch

    member = torch.tensor([[owner == word for word in range(words)] for owner in word_ids]).float()
    pooled = ((member / member.sum(0)).T @ maps @ member).double().numpy()
    return pooled * pooled.swapaxes(1, 2)


def textbook(sentences):
    """One sentence a pass with transformers' defaults, then SciPy's spanning tree for each head. Stores nothing."""
    import torch
    from scipy.sparse.csgraph import minimum_spanning_tree

    tokenizer, model = load_transformers()
    correct = np.zeros(144, int)
    for sentence in sentences:
        encoded = tokenizer(list(sentence.words), is_split_into_words=True, return_tensors="pt")
        with torch.no_grad():
            maps = torch.cat(model(**encoded, output_attentions=True).attentions, 1)[0]
        gold = {frozenset((word, head - 1)) for word, head in enumerate(sentence.heads) if head}
        for channel, matrix in enumerate(symmetric_scores(maps, encoded.word_ids(), len(sentence.words))):
            # SciPy minimises, and takes a weight near zero for a missing edge.
            tree = minimum_spanning_tree(1 - np.log(matrix + 1e-300))
            correct[channel] += len(gold & set(map(frozenset, zip(*tree.nonzero(), strict=True))))
    return correct.tolist()


def peer(sentences):
    """What a careful user would write: transformers on batches sorted by length, and ufal's decoder. Stores nothing."""
    import torch
    from ufal.chu_liu_edmonds import chu_liu_edmonds

    tokenizer, model = load_transformers()
    sentences = sorted(sentences, key=lambda s: len(tokenizer(list(s.words), is_split_into_words=True).input_ids))
    correct = np.zeros(144, int)
    for start in range(0, len(sentences), PEER_BATCH):
        batch = sentences[start : start + PEER_BATCH]
        words = [list(sentence.words) for sentence in batch]
        encoded = tokenizer(words, is_split_into_words=True, padding=True, return_tensors="pt")
        with torch.inference_mode():
            maps = torch.cat(model(**encoded, output_attentions=True).attentions, 1)
        for row, sentence in enumerate(batch):
            scores = symmetric_scores(maps[row], encoded.word_ids(row), len(sentence.words))
            # The first word serves as the root. With symmetric scores, the choice changes no edge.
            parents = np.array([chu_liu_edmonds(matrix)[0] for matrix in scores])[:, 1:]
            gold, children = np.array(sentence.heads) - 1, np.arange(1, len(sentence.words))
            correct += ((gold[children] == parents) | (gold[parents] == children)).sum(1)
    return correct.tolist()


OTHERS = {"peer": peer, "textbook": textbook}


def needed_gflop(treebank):
    """The linear layers' work that no method can avoid: eleven layers, and the last one's queries and keys."""
    aligner = Aligner(locate(MBERT), InputFormat())
    pieces = sum(len(aligner.align(sentence).ids) for sentence in read([treebank]))
    return pieces * 2 * (11 * 12 + 2) * 768**2 / 1e9


def score(treebank, out, source=ROOT / "src", precision="float32"):
    options = ["--method", "attention", "--model", MBERT, "--device", "cpu", "--precision", precision, "--out", out]
    return command("-m", "treelens", "score", treebank, *options, source=source)


def warm_up(treebank, folder, source):
    """A few sentences, so that Python and numba have compiled all that they keep, and the model has had its trial."""
    for precision in ("float32", "bfloat16") if has_bfloat16() else ("float32",):
        score(first_sentences(treebank, 20, folder), folder / "warm", source, precision)


def counts(out):
    return treelens.load_table(out)["correct"].to_numpy()


def score_difference(one, other):
    pairs = zip(ScoresFile(one / "scores.parquet").read(), ScoresFile(other / "scores.parquet").read(), strict=True)
    return max(np.abs(first.matrices - second.matrices).max() for first, second in pairs)


def require(agrees, name):
    if not agrees:
        raise SystemExit(f"the results of {name} differ from ours")


def compare_bfloat16(treebank, folder, released, float32_seconds):
    seconds, memory, _ = score(treebank, folder / "bfloat16", precision="bfloat16")
    edges = np.abs(counts(folder / "bfloat16") - counts(folder / "now")).max()
    ratio = float32_seconds / seconds
    print(f"bfloat16: {seconds:.1f} s, {memory:.1f} GB, {ratio:.2f}x float32; counts move by up to {edges}")
    before, _, _ = score(treebank, folder / "bfloat16-before", released, "bfloat16")
    print(f"{RELEASE} in bfloat16: {before:.1f} s, so treelens is {before / seconds:.2f}x", flush=True)


def compare(treebank, folder, others):
    work, peak = needed_gflop(treebank), matmul_peak()
    print(f"{hardware()}; matrix-multiply peak {peak:.0f} GFLOP/s", flush=True)
    released = checkout(RELEASE, folder / "checkout")
    for source in (released, ROOT / "src"):
        warm_up(treebank, folder, source)

    seconds, memory, _ = score(treebank, folder / "now")
    expected, scoring = counts(folder / "now"), read_record(folder / "now" / "scores.parquet").seconds
    print(f"treelens: {seconds:.1f} s, {memory:.1f} GB; scoring {scoring:.1f} s; at the peak {work / peak:.1f} s")
    print(f"share of the peak: {work / seconds / peak:.0%} over the command, {work / scoring / peak:.0%} over scoring")

    def report(name, their_seconds, their_memory, their_counts):
        edges = np.abs(their_counts - expected).max()
        print(
            f"{name}: {their_seconds:.1f} s, {their_memory:.1f} GB, so treelens is {their_seconds / seconds:.2f}x; "
            f"a head's count differs by at most {edges} edges",
            flush=True,
        )
        require(edges <= EDGE_TOLERANCE, name)

    before, memory, _ = score(treebank, folder / "before", released)
    report(RELEASE, before, memory, counts(folder / "before"))
    moved = score_difference(folder / "now", folder / "before")
    print(f"{RELEASE}: a score differs by at most {moved:.1e}")
    require(moved <= SCORE_TOLERANCE, RELEASE)

    if has_bfloat16():
        compare_bfloat16(treebank, folder, released, seconds)
    for name in others:
        their_seconds, memory, output = command(__file__, "--treebank", treebank, "--only", name)
        report(name, their_seconds, memory, np.array(json.loads(output)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--language", default="en")
    parser.add_argument("--treebank", type=Path, help="a file to use in place of PUD")
    parser.add_argument("--no-textbook", action="store_true", help="leave out the textbook loop, which takes minutes")
    parser.add_argument("--only", choices=OTHERS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    treebank = options.treebank or pud_file(options.language)
    if options.only:
        print(json.dumps(OTHERS[options.only](read([treebank]))))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            compare(treebank, Path(scratch), ["peer"] if options.no_textbook else list(OTHERS))
