"""Fine-tunes one variant of a model under a biaffine parser."""

import torch

from treelens.corpus.sampling import choose_positions
from treelens.errors import TreelensError
from treelens.models.alignment import Aligner
from treelens.models.tuned_weights import save_weights
from treelens.stages import trained
from treelens.stages.examples import examples
from treelens.stages.model import pinned
from treelens.stages.task import Task
from treelens.training.loop import Course, train
from treelens.training.optimiser import Optimiser
from treelens.training.parser import ParserModel, mixed_backend
from treelens.training.variants import layout_of


def run(task: Task) -> None:
    settings, named, checkpoint = task.settings, task.settings["named"], pinned(task)
    layout_of(checkpoint)  # refuse an unknown architecture before anything slow
    aligner, data, skipped = Aligner(checkpoint), [], []
    for treebank in trained.treebanks(task):
        positions = set(range(1, treebank.size + 1))
        if named["data_mode"] == "held_out":
            positions -= choose_positions(treebank.size, settings["split_seed"], held_out=True)
        kept, left_out = examples(treebank, positions, aligner, named | {"method": "training"})
        data += kept
        skipped += left_out
    if not data:
        raise TreelensError("config key finetune.train_languages: no sentence is left to train on")

    backend = mixed_backend(settings["device"], settings["mixed_precision"])
    task.recorder.facts |= backend.facts() | {"kernel": "torch", "sentences": len(data)}
    torch.manual_seed(named["seed"])
    model = ParserModel(checkpoint, named["variant"], data, backend)
    optimiser = Optimiser(
        model, lambda name: settings[f"{name.partition('.')[0]}_learning_rate"], settings["max_gradient_norm"]
    )
    pieces, words = [len(each.aligned.ids) for each in data], [len(each.sentence.words) for each in data]
    course = Course(data, pieces, words, settings["batch_size"], named["seed"], settings["epochs"], settings["steps"])
    history = train(optimiser, model.loss, course, trained.checkpoints_of(task))

    header = named | {"relations": model.parser.relations}
    save_weights(task.outputs["weights"], "parser", optimiser.parameters, header, task.recorder)
    found = {"sentences": len(data), "words": sum(words), "learning_rate": settings["encoder_learning_rate"]}
    trained.finish(task, history, found, skipped)
