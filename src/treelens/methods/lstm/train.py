"""Trains one recurrent language model, until its validation perplexity stops falling."""

import math
from dataclasses import asdict
from itertools import chain

import torch

from treelens.models.backend import Backend
from treelens.models.recurrent import LanguageModel, Shape
from treelens.models.tuned_weights import save_weights
from treelens.models.vocabulary import BOUNDARY, Vocabulary
from treelens.stages import trained
from treelens.stages.task import Task
from treelens.training.distances import gold_distances
from treelens.training.language_model import Line, Objective, unigram_surprisals
from treelens.training.loop import Course, train
from treelens.training.optimiser import Optimiser
from treelens.training.stopping import EarlyStopping

_MAX_GRADIENT_NORM = 0.25


def run(task: Task) -> None:
    settings, architecture = task.settings, task.settings["named"]["model"]
    gold = {
        role: [sentence for treebank in trained.treebanks(task, role) for sentence in treebank.sentences()]
        for role in ("train", "validation")
    }
    every = chain((sentence.words for sentence in gold["train"]), trained.text_lines(task))
    vocabulary = Vocabulary.count(every, settings["min_count"], settings["vocabulary"], settings["lowercase"])
    data, validation = (
        [Line(vocabulary.encode(each.words), gold_distances(each.heads)) for each in own] for own in gold.values()
    )
    # Plain text has no trees, so all its gaps count as padding for the ranking loss.
    data += [Line(vocabulary.encode(words), [0] * (len(words) - 1)) for words in trained.text_lines(task)]

    backend = Backend.select(settings["device"])
    task.recorder.facts |= backend.facts() | {"kernel": "torch"}
    torch.manual_seed(settings["seed"])
    sizes = {name: settings[name] for name in ("embedding_size", "hidden_size", "layers", "chunk_size", "dropout")}
    model = LanguageModel(Shape(architecture, len(vocabulary), **sizes)).to(backend.device)
    unigram = unigram_surprisals(data, len(vocabulary))
    model.output_bias.data.copy_(-unigram)  # saves the first epoch or two
    objective = Objective(model, settings["mask_rate"], settings["distance_weight"])
    lengths = [len(line.ids) + 1 for line in data]
    course = Course(data, lengths, lengths, settings["batch_size"], settings["seed"], settings["epochs"], decay=True)
    stopping = EarlyStopping(lambda: objective.mean_surprisal(validation), settings["patience"])
    optimiser = Optimiser(model, lambda _: settings["learning_rate"], _MAX_GRADIENT_NORM)
    history = train(optimiser, objective.loss, course, trained.checkpoints_of(task), stopping)

    header = {"shape": asdict(model.shape), "words": vocabulary.words, "lowercase": vocabulary.lowercase}
    header["trained_on"] = trained.trained_on(task)
    save_weights(task.outputs["weights"], "lstm", optimiser.parameters, header, task.recorder)
    found = {
        **{"sentences": len(data), "words": sum(lengths) - len(data), "vocabulary": len(vocabulary.words)},
        "learning_rate": settings["learning_rate"],
        "perplexity": math.exp(objective.mean_surprisal(validation)),
        "unigram_perplexity": math.exp(unigram[[id_ for line in validation for id_ in (*line.ids, BOUNDARY)]].mean()),
        **objective.correlations(validation),
    }
    trained.finish(task, history, found)
