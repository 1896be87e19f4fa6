"""Trains one recurrent language model, until its validation perplexity stops falling."""

import math
from itertools import chain

import torch

from treelens.methods.lstm import LstmSettings
from treelens.methods.lstm.network import WEIGHTS_KIND, LanguageModel, LanguageModelHeader, Shape, Vocabulary
from treelens.methods.lstm.objective import (
    NO_DISTANCE,
    EncodedSentence,
    Objective,
    all_targets,
    gold_distances,
    unigram_surprisals,
)
from treelens.models.devices.backend import Backend
from treelens.plan.job import Task
from treelens.store.weights import save_weights
from treelens.training.data import LINE_MARKS, Role, gold_sentences, marks_of_text, marks_of_treebanks, text_sentences
from treelens.training.finish import TrainingSummary, finish_training
from treelens.training.loop import EarlyStopping, Schedule, train
from treelens.training.optimiser import Optimiser
from treelens.training.resume import ResumeFile

_MAX_GRADIENT_NORM = 0.25


def _vocabulary(task: Task[LstmSettings]) -> Vocabulary:
    settings = task.settings
    sentences = chain((sentence.words for sentence in gold_sentences(task, "train")), text_sentences(task))
    return Vocabulary.most_frequent(sentences, settings.min_count, settings.vocabulary, settings.lowercase)


def _encoded_treebanks(task: Task[LstmSettings], role: Role, vocabulary: Vocabulary) -> list[EncodedSentence]:
    return [
        EncodedSentence(vocabulary.encode(sentence.words), gold_distances(sentence.heads))
        for sentence in gold_sentences(task, role)
    ]


def _encoded_text(task: Task[LstmSettings], vocabulary: Vocabulary) -> list[EncodedSentence]:
    return [
        EncodedSentence(vocabulary.encode(words), [NO_DISTANCE] * (len(words) - 1)) for words in text_sentences(task)
    ]


def _shape(settings: LstmSettings, vocabulary: Vocabulary) -> Shape:
    return Shape(
        architecture=settings.named.model,
        vocabulary=len(vocabulary),
        embedding_size=settings.embedding_size,
        hidden_size=settings.hidden_size,
        layers=settings.layers,
        chunk_size=settings.chunk_size,
        dropout=settings.dropout,
    )


def run(task: Task[LstmSettings]) -> None:
    settings, vocabulary = task.settings, _vocabulary(task)
    training = _encoded_treebanks(task, "train", vocabulary) + _encoded_text(task, vocabulary)
    validation = _encoded_treebanks(task, "validation", vocabulary)

    backend = Backend.select(task.options.device)
    task.recorder.facts |= backend.facts() | {"kernel": "torch"}
    torch.manual_seed(settings.seed)
    model = LanguageModel(_shape(settings, vocabulary)).to(backend.device)
    unigram = unigram_surprisals(training, len(vocabulary))
    model.output_bias.data.copy_(-unigram)  # saves the first epoch or two

    objective = Objective(model, settings.mask_rate, settings.distance_weight)
    target_counts = [len(sentence.targets) for sentence in training]
    optimiser = Optimiser(model, lambda _: settings.learning_rate, _MAX_GRADIENT_NORM)
    schedule = Schedule(target_counts, settings.batch_size, settings.seed, settings.epochs, decay=True)
    stopping = EarlyStopping(lambda: objective.mean_surprisal(validation), settings.patience)
    history = train(training, target_counts, objective.loss, optimiser, schedule, ResumeFile(task), stopping)

    header = LanguageModelHeader(model.shape, vocabulary.words, vocabulary.lowercase, marks_of_treebanks(task))
    tensors = {**optimiser.parameters, LINE_MARKS: torch.from_numpy(marks_of_text(task))}
    save_weights(task.outputs["weights"], WEIGHTS_KIND, tensors, header, task.recorder)
    correlations = objective.correlations(validation)
    summary = TrainingSummary(
        sentences=len(training),
        words=sum(len(sentence.ids) for sentence in training),
        vocabulary=len(vocabulary.words),
        learning_rate=settings.learning_rate,
        perplexity=math.exp(objective.mean_surprisal(validation)),
        unigram_perplexity=math.exp(unigram[all_targets(validation)].mean()),
        own_correlation=correlations.best_layer,
        supervised_correlation=correlations.split_head,
    )
    finish_training(task, history, summary)
