"""What `treelens score` takes with large models of random weights, against what their jobs would ask for."""

import argparse
import tempfile
from pathlib import Path

from common import command, first_sentences, hardware, pud_file

from treelens.workflow import resources
from treelens.workflow.study import Study

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = {"hidden_size": 2048, "num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 49152}
KINDS = ("dense", "mixture", "wrapper")
BYTES = {"bfloat16": 2, "float32": 4}


def empty_model(kind):
    """A Llama-shaped model, a mixture that uses 2 of its 16 experts, or a text model beside a tower for images."""
    import transformers as hf

    if kind == "dense":
        config = hf.LlamaConfig(**TEXT, intermediate_size=8192, num_hidden_layers=16, tie_word_embeddings=True)
        return hf.LlamaForCausalLM(config)
    if kind == "mixture":
        experts = {"num_experts": 16, "num_experts_per_tok": 2, "moe_intermediate_size": 1024}
        return hf.Qwen3MoeForCausalLM(
            hf.Qwen3MoeConfig(**TEXT, **experts, num_hidden_layers=8, tie_word_embeddings=True)
        )
    text = hf.MistralConfig(**TEXT, intermediate_size=8192, num_hidden_layers=8)
    vision = hf.PixtralVisionConfig(num_hidden_layers=16)
    return hf.Mistral3ForConditionalGeneration(hf.Mistral3Config(vision_config=vision, text_config=text))


def build(kind, folder):
    """Save the model in bfloat16, with a real tokenizer."""
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    with torch.device("meta"):
        model = empty_model(kind)
    model.to(torch.bfloat16).to_empty(device="cpu").tie_weights()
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


def requested(folder, treebank, precision):
    """The scoring job's (billions of weights, GB, minutes of work) in a study of this model and treebank."""
    config = {"results": str(folder / "study"), "treebanks": {"files": {"en": str(treebank)}}, "precision": precision}
    study = Study(config | {"attention": {"models": str(folder / "model")}})
    (scoring,) = (job for job in study.plan.graph.jobs() if job.step.name == "score")
    for path in scoring.inputs.values():
        study.plan.job(path).execute(study.root)
    size = resources.workload(scoring, study.root)
    needs = resources.needed(scoring, size)
    return size.weights.held / 1e9, needs.memory_mb / 1000, needs.minutes


def measure(kind, folder, options):
    # Built in another process, since a child's peak starts from its parent's size.
    command(__file__, kind, "--build", folder / "model")
    treebank = first_sentences(pud_file("en"), options.sentences, folder)
    arguments = ["--method", "attention", "--model", folder / "model", "--device", "cpu", "--out", folder / "out"]
    for precision in options.precisions:
        seconds, peak_gb, _ = command("-m", "treelens", "score", treebank, *arguments, "--precision", precision)
        billions, asked_gb, asked_minutes = requested(folder, treebank, precision)
        print(
            f"{kind}, {billions:.2f} billion weights, {billions * BYTES[precision]:.1f} GB in {precision}: "
            f"peak {peak_gb:.1f} GB of {asked_gb:.1f} asked for; {seconds / 60:.1f} minutes with its trial, "
            f"of {asked_minutes:.1f} asked for beside start-up",
            flush=True,
        )
        if peak_gb > asked_gb:
            raise SystemExit("the job would have run out of memory")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=KINDS, help=", ".join(KINDS))
    parser.add_argument("--sentences", type=int, default=50)
    parser.add_argument("--precisions", nargs="+", choices=BYTES, default=list(BYTES))
    parser.add_argument("--build", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.build:
        build(options.kinds[0], options.build)
        raise SystemExit
    print(hardware())
    for kind in options.kinds:
        with tempfile.TemporaryDirectory() as scratch:
            measure(kind, Path(scratch), options)
