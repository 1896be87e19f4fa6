"""Fine-tunes one variant of a model under a biaffine parser."""

import math

import torch

from treelens.corpus.sampling import choose_positions
from treelens.errors import TreelensError
from treelens.models.alignment import Aligner
from treelens.models.tuned_weights import save_weights
from treelens.stages.examples import examples
from treelens.stages.model import pinned
from treelens.stages.treebank_file import TreebankFile
from treelens.store.tables import RUN, write_table
from treelens.training import schedule
from treelens.training.loop import Checkpoints, train
from treelens.training.optimiser import Optimiser
from treelens.training.parser import ParserModel, mixed_backend
from treelens.training.variants import layout_of
from treelens.workflow.job import Task


def run(task: Task) -> None:
    settings, checkpoint = task.settings, pinned(task)
    named = {name: settings[name] for name in RUN}
    layout_of(checkpoint)  # refuse an unknown architecture before anything slow
    aligner, data, skipped = Aligner(checkpoint), [], []
    for treebank in (TreebankFile(path) for name, path in task.inputs.items() if name.startswith("train/")):
        positions = set(range(1, treebank.size + 1))
        if settings["data_mode"] == "held_out":
            positions -= choose_positions(treebank.size, settings["split_seed"], held_out=True)
        kept, left_out = examples(treebank, positions, aligner, named | {"method": "training"})
        data += kept
        skipped += left_out
    if not data:
        raise TreelensError("config key finetune.train_languages: no sentence is left to train on")

    backend = mixed_backend(settings["device"], settings["mixed_precision"])
    task.recorder.facts |= backend.facts() | {"kernel": "torch", "sentences": len(data)}
    torch.manual_seed(settings["seed"])
    model = ParserModel(checkpoint, settings["variant"], data, backend)
    optimiser = Optimiser(
        model, lambda name: settings[f"{name.partition('.')[0]}_learning_rate"], settings["max_gradient_norm"]
    )
    order = schedule.batches([len(example.aligned.ids) for example in data], settings["batch_size"], settings["seed"])
    batches = ((epoch, [data[i] for i in own], sum(len(data[i].sentence.words) for i in own)) for epoch, own in order)
    steps = settings["steps"] or settings["epochs"] * math.ceil(len(data) / settings["batch_size"])
    path = task.outputs["weights"].with_name("checkpoint.safetensors")
    checkpoints = Checkpoints(path, settings["checkpoint_seconds"], task.recorder)
    history = train(optimiser, model.loss, batches, steps, settings["seed"], checkpoints)

    header = named | {"relations": model.parser.relations}
    save_weights(task.outputs["weights"], optimiser.parameters, header, task.recorder)
    write_table(task.outputs["loss"], "loss", [named | row for row in history], task.recorder)
    write_table(task.outputs["skipped"], "skipped", skipped, task.recorder)
    checkpoints.remove()
