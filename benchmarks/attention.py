"""One PUD language through all of mBERT's heads, as whole commands: treelens against the textbook loop."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from common import MBERT, command, hardware, matmul_peak, pud, pud_file

import treelens
from treelens.models.alignment import Aligner
from treelens.models.checkpoint import locate
from treelens.store.provenance import read_record


def textbook(language):
    """One sentence a pass with transformers' defaults, then SciPy's spanning tree for each head. Stores nothing."""
    import torch
    from scipy.sparse.csgraph import minimum_spanning_tree
    from transformers import AutoModel, AutoTokenizer

    folder = locate(MBERT).folder
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModel.from_pretrained(folder, attn_implementation="eager")
    correct = np.zeros(144, int)
    for sentence in pud(language):
        encoded = tokenizer(list(sentence.words), is_split_into_words=True, return_tensors="pt")
        with torch.no_grad():
            maps = torch.cat(model(**encoded, output_attentions=True).attentions, 1)[0]
        member = torch.tensor([[w == word for word in range(len(sentence.words))] for w in encoded.word_ids()]).float()
        pooled = ((member / member.sum(0)).T @ maps @ member).double().numpy()
        gold = {frozenset((word, head - 1)) for word, head in enumerate(sentence.heads) if head}
        for channel, matrix in enumerate(pooled):
            # SciPy minimises, and takes a weight near zero for a missing edge.
            tree = minimum_spanning_tree(1 - np.log(matrix * matrix.T + 1e-300))
            correct[channel] += len(gold & set(map(frozenset, zip(*tree.nonzero(), strict=True))))
    return correct.tolist()


def needed_gflop(language):
    """The linear layers' work that no method can avoid: eleven layers, and the last one's queries and keys."""
    aligner = Aligner(locate(MBERT))
    return sum(len(aligner.align(each.words).ids) for each in pud(language)) * 2 * (11 * 12 + 2) * 768**2 / 1e9


def ours(language, out):
    options = ["--method", "attention", "--model", MBERT, "--device", "cpu", "--out", out]
    return command("-m", "treelens", "score", pud_file(language), *options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--language", default="en")
    parser.add_argument("--textbook", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.textbook:
        print(json.dumps(textbook(options.language)))
        raise SystemExit
    work, peak = needed_gflop(options.language), matmul_peak()
    print(f"{hardware()}; matrix-multiply peak {peak:.0f} GFLOP/s")
    slow, _, expected = command(__file__, "--language", options.language, "--textbook")
    with tempfile.TemporaryDirectory() as out:
        fast, memory, _ = ours(options.language, out)
        difference = (treelens.load_table(out)["correct"] - json.loads(expected)).abs().max()
        scoring = read_record(Path(out, "scores.parquet")).seconds
    print(f"textbook {slow:.1f} s, treelens {fast:.1f} s ({memory:.1f} GB): {slow / fast:.1f}x")
    print(f"share of the peak: {work / fast / peak:.0%} over the command, {work / scoring / peak:.0%} over scoring")
    print(f"largest difference in a head's count: {difference} edges")
