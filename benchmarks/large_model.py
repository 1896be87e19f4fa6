"""Peak memory of `treelens score` with a Llama-shaped model of 1.2 billion random weights, against their size."""

import argparse
import tempfile
from pathlib import Path

from common import command, hardware, pud_file

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
LLAMA_1B = {
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
    "tie_word_embeddings": True,
}
BYTES = {"bfloat16": 2, "float32": 4}
LIMIT = 1.3
BATCH_GB = 0.4
"""Allowed for a batch of 1,024 pieces: its activations, one layer's maps, and the pooled matrices on their way out."""
LIBRARIES = "import numba, pandas, pyarrow.parquet, transformers; transformers.LlamaModel"


def build(folder, stored_as):
    """Save the model with a real tokenizer. Returns its number of weights."""
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    with torch.device("meta"):
        model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**LLAMA_1B))
    model.to(getattr(torch, stored_as)).to_empty(device="cpu").tie_weights()
    torch.manual_seed(0)
    noise = 0.02 * torch.randn(1 << 24)  # drawn once, since a billion draws take longer than the benchmark
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.data.fill_(1)
            continue
        for part in parameter.data.view(-1).split(len(noise) // 2):
            start = int(torch.randint(len(noise) // 2, ()))
            part.copy_(noise[start : start + len(part)])
    model.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(TOKENIZER).save_pretrained(folder)
    return model.num_parameters()


def measure(folder, options):
    # Built in another process, since a child's peak starts from its parent's size.
    weights = int(command(__file__, "--build", folder / "model", "--stored-as", options.stored_as)[2])
    weights_gb = weights * BYTES[options.precision] / 1e9
    _, libraries_gb, _ = command("-c", LIBRARIES)
    print(f"{hardware()}; {weights / 1e9:.2f} billion weights, {weights_gb:.2f} GB in {options.precision}")
    print(f"the libraries alone take {libraries_gb:.2f} GB", flush=True)
    treebank = folder / "first.conllu"
    blocks = pud_file("en").read_text("utf-8").split("\n\n")
    treebank.write_text("\n\n".join(blocks[: options.sentences]) + "\n\n", "utf-8")
    arguments = ["--method", "attention", "--model", folder / "model", "--device", "cpu", "--out", folder / "out"]
    for layers in ("all", "[3,4]"):
        chosen = ["--precision", options.precision, "--set", f"layers={layers}"]
        seconds, peak_gb, _ = command("-m", "treelens", "score", treebank, *arguments, *chosen)
        stored_mb = (folder / "out" / "scores.parquet").stat().st_size / 1e6
        print(
            f"layers {layers}: {seconds:.1f} s, {stored_mb:.0f} MB stored; peak {peak_gb:.2f} GB, which is "
            f"{peak_gb / weights_gb:.2f}x the weights, or {(peak_gb - libraries_gb) / weights_gb:.2f}x without the "
            "libraries",
            flush=True,
        )
        if peak_gb > LIMIT * weights_gb + BATCH_GB:
            raise SystemExit(f"the peak is over {LIMIT} times the weights plus {BATCH_GB} GB for a batch")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=int, default=50)
    parser.add_argument("--precision", choices=BYTES, default="bfloat16")
    parser.add_argument("--stored-as", choices=BYTES, default="bfloat16", help="the type in the model's files")
    parser.add_argument("--build", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.build:
        print(build(options.build, options.stored_as))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch), options)
