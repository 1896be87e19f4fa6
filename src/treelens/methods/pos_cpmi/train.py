"""Trains one part-of-speech probe on a masked model's last layer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from treelens.errors import TreelensError
from treelens.models.alignment import Aligned, Aligner
from treelens.models.backend import Backend, halving
from treelens.models.batching import by_length
from treelens.models.families import family
from treelens.models.predictors import load_predictor
from treelens.models.probes import Probe
from treelens.models.tuned_weights import save_weights
from treelens.runtime import progress
from treelens.stages import trained
from treelens.stages.examples import examples
from treelens.stages.model import pinned
from treelens.stages.task import Task
from treelens.training.loop import Course, train
from treelens.training.optimiser import Optimiser
from treelens.training.stopping import EarlyStopping
from treelens.training.tagger import Tagged, Tagger

_MAX_GRADIENT_NORM = 5.0


def run(task: Task) -> None:
    settings, checkpoint, column = task.settings, pinned(task), task.settings["column"]
    if family(checkpoint) == "causal":
        raise TreelensError(f"model '{checkpoint.name}' reads left to right, and POS-CPMI needs a masked model")
    backend, aligner = Backend.select(settings["device"]), Aligner(checkpoint)
    task.recorder.facts |= backend.facts()
    predictor = load_predictor(checkpoint, backend, aligner.mask)
    skipped: list[dict[str, Any]] = []

    def tagged(role: str) -> list[Tagged]:
        kept = []
        for treebank in trained.treebanks(task, role):
            own, left_out = examples(treebank, range(1, treebank.size + 1), aligner, settings["named"])
            if all(tag == "_" for each in own for tag in getattr(each.sentence, column)):
                raise TreelensError(f"treebank {treebank.header['name']} has no {column.upper()} tags for the probe")
            kept += own
            skipped.extend(left_out)
        with progress(f"reading the {role} set", len(kept)) as bar, torch.no_grad():

            def read(batch: Sequence[Aligned]) -> list[torch.Tensor]:
                bar.update(len(batch))
                return [states.cpu() for states in predictor.unmasked(batch)]

            states = by_length([each.aligned for each in kept], backend.token_budget, lambda b: halving(read, b))
        return [
            Tagged(own, np.diff(each.aligned.bounds).tolist(), getattr(each.sentence, column))
            for own, each in zip(states, kept, strict=True)
        ]

    data, validation = tagged("train"), tagged("validation")
    tags, width = sorted({tag for each in data for tag in each.tags}), data[0].states.shape[1]
    torch.manual_seed(settings["seed"])
    probe = Probe(settings["probe"], width, len(tags)).to(backend.device)
    tagger = Tagger(probe, {tag: index for index, tag in enumerate(tags)}, settings["beta"])
    words = [len(each.tags) for each in data]
    course = Course(data, words, words, settings["batch_size"], settings["seed"], settings["epochs"], decay=True)
    stopping = EarlyStopping(lambda: tagger.judge(validation)[0], settings["patience"])
    optimiser = Optimiser(probe, lambda _: settings["learning_rate"], _MAX_GRADIENT_NORM)
    history = train(optimiser, tagger.loss, course, trained.checkpoints_of(task), stopping)

    header = {
        **{"model": checkpoint.name, "model_sha256": checkpoint.weights_sha256(), "width": width},
        **{"probe": settings["probe"], "column": column, "tags": tags, "trained_on": trained.trained_on(task)},
    }
    save_weights(task.outputs["weights"], "probe", optimiser.parameters, header, task.recorder)
    found = {"sentences": len(data), "words": sum(words), "learning_rate": settings["learning_rate"]}
    trained.finish(task, history, found | {"accuracy": tagger.judge(validation)[1]}, skipped)
