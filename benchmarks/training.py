"""Words a second when fine-tuning all of mBERT on 18 languages: treelens against a plain float32 loop."""

import argparse
import json
import shutil
import tempfile
from contextlib import chdir
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from common import MBERT, RELEASE, ROOT, checkout, command, hardware, pud, timed

from treelens.core.system import InputFormat
from treelens.models.loading.checkpoint import locate
from treelens.models.text.alignment import Aligner
from treelens.runtime import reuse_freed_memory

LANGUAGES = "ar cs de en es fi fr hi id it ja ko pl pt ru sv tr zh".split()
BATCH = 32


def typical(batches, size, count):
    """`count` of an epoch's batches at even quantiles of `size`, so that a few steps stand for all of it."""
    batches = sorted(batches, key=size)
    return [batches[int((index + 0.5) / count * len(batches))] for index in range(count)]


def measure(side, steps):
    """(words a second, precision). The first step, which allocates Adam's state, is not timed."""
    import torch

    from treelens.methods.finetune.parser import ParserModel, training_backend
    from treelens.training.data import Example
    from treelens.training.loop import Schedule, take_step
    from treelens.training.optimiser import Optimiser

    checkpoint = locate(MBERT)
    aligner = Aligner(checkpoint, InputFormat())
    data = [Example(sentence, aligner.align(sentence)) for language in LANGUAGES for sentence in pud(language)]
    lengths, backend = [len(example.aligned.ids) for example in data], training_backend("cpu", side == "ours")
    model, epoch = ParserModel(checkpoint, "all", data, backend), len(data) // BATCH
    if side == "ours":
        reuse_freed_memory()
        order = [batch.indices for batch in islice(Schedule(lengths, BATCH, seed=0, epochs=1).batches(), epoch)]
        optimiser = Optimiser(model, lambda name: 3e-5, 5.0)

        def step(batch, words):
            take_step(optimiser, model.loss, batch, words)
    else:
        order = np.random.default_rng(0).permutation(len(data))[: epoch * BATCH].reshape(epoch, BATCH).tolist()
        model.encoder.get_input_embeddings().sparse = False
        adam = torch.optim.Adam(model.parameters(), 3e-5)

        def step(batch, words):
            (model.loss(batch) / words).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 5.0)
            adam.step()
            adam.zero_grad()

    def run(indices):
        words = sum(len(data[index].sentence.words) for index in indices)
        return timed(lambda: step([data[index] for index in indices], words))[0], words

    run(order[0][:2])
    timed_batches = typical(order, lambda indices: max(lengths[index] for index in indices), steps)
    seconds, words = np.sum([run(indices) for indices in timed_batches], 0)
    return words / seconds, backend.facts()["precision"]


def against_release(steps):
    """A whole run up to the trained weights, as the release and this checkout each make it."""
    finetune = {"model": MBERT, "train_languages": "en", "languages": "en", "variants": "all", "steps": steps}
    config = {"treebanks": {"release": "2.4", "languages": "en"}, "finetune": finetune, "device": "cpu"}
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        Path("study.yaml").write_text(json.dumps(config))
        seconds, losses = [], []
        for name, source in {RELEASE: checkout(RELEASE, Path(scratch, "release")), "now": ROOT / "src"}.items():
            run = ["-m", "treelens", "run", "--configfile", "study.yaml", "--config", f"results={name}-results"]
            # One step first, so that the code is compiled and the model has had its trial.
            command(*run, "results=warm-up", "finetune={steps: 1}", "--until", "train", source=source)
            shutil.rmtree("warm-up")
            seconds.append(command(*run, "--until", "train", source=source)[0])
            losses.append(pd.read_parquet(next(Path(f"{name}-results").glob("models/*/all/loss.parquet")))["loss"])
    print(f"{steps} steps: {RELEASE} {seconds[0]:.1f} s, now {seconds[1]:.1f} s: {seconds[0] / seconds[1]:.2f}x")
    print(f"a step's loss differs by at most {(losses[0] - losses[1]).abs().max():.1e}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=5)
    parser.add_argument("--release", action="store_true", help="compare a whole run with the last release's")
    parser.add_argument("--side", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        print(json.dumps(measure(options.side, options.steps)))
        raise SystemExit
    print(hardware())
    if options.release:
        against_release(options.steps)
        raise SystemExit
    speeds = []
    for side in ("plain", "ours"):
        _, memory, output = command(__file__, "--steps", options.steps, "--side", side)
        speed, precision = json.loads(output)
        speeds.append(speed)
        print(f"{side}: {speed:.0f} words a second in {precision}, {memory:.1f} GB, {speed / speeds[0]:.2f}x")
