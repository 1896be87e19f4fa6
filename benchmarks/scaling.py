"""Time and peak memory of scoring, decoding and evaluating English PUD, and ten copies of it."""

import argparse
import tempfile
from pathlib import Path

from common import MBERT, command, hardware, pud_file

from treelens.models.loading.checkpoint import locate
from treelens.store.provenance import read_record


def narrow_mbert(folder):
    """mBERT's tokenizer and 144 heads, so its matrices' size, with random weights that cost little to run."""
    import transformers as hf

    source = locate(MBERT).folder
    config = hf.AutoConfig.from_pretrained(source, hidden_size=48, intermediate_size=48)
    hf.AutoModel.from_config(config).save_pretrained(folder)
    hf.AutoTokenizer.from_pretrained(source).save_pretrained(folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="by default, a narrow stand-in for mBERT")
    parser.add_argument("--build", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.build:
        narrow_mbert(options.build)
        raise SystemExit
    print(hardware())
    with tempfile.TemporaryDirectory() as scratch:
        model, treebank, out = options.model or Path(scratch, "model"), Path(scratch, "en.conllu"), Path(scratch, "out")
        if not options.model:
            command(__file__, "--build", model)  # elsewhere, since a child's peak memory starts at its parent's
        for copies in (1, 10):
            treebank.write_bytes(pud_file("en").read_bytes() * copies)
            arguments = ["score", treebank, "--method", "attention", "--model", model, "--device", "cpu", "--out", out]
            seconds, memory, _ = command("-m", "treelens", *arguments)
            scoring, decoding = (read_record(out / f"{name}.parquet").seconds for name in ("scores", "trees"))
            print(f"{copies}x: {seconds:.1f} s ({scoring:.1f} scoring, {decoding:.1f} decoding), {memory:.2f} GB")
