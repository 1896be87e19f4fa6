"""Trains Word2Vec on treebanks and plain text."""

import random
from collections.abc import Iterator, Sequence
from itertools import chain

import torch

from treelens.errors import TreelensError
from treelens.jobs.task import Task
from treelens.methods.word2vec.settings import Word2VecSettings
from treelens.methods.word2vec.skipgram import train_skipgram
from treelens.methods.word2vec.vectors import WEIGHTS_KIND, VectorsHeader
from treelens.store.weights import save_weights
from treelens.training.data import gold_sentences, marks_of_treebanks, text_sentences
from treelens.training.finish import TrainingSummary, finish_training
from treelens.training.learnt_from import LINE_MARKS, marks_of_text
from treelens.training.resume import ResumeFile


def run(task: Task[Word2VecSettings]) -> None:
    settings = task.settings

    def sentences() -> Iterator[Sequence[str]]:
        """The same ones each time. A smaller share of the corpus lies inside a larger one."""
        generator = random.Random(settings.seed)
        corpus = chain((sentence.words for sentence in gold_sentences(task, "train")), text_sentences(task))
        return (words for words in corpus if generator.random() < settings.corpus_share)

    # Read once here, since gensim reads in another thread, where an error would leave it waiting for ever.
    sentence_count = sum(1 for _ in sentences())
    if not sentence_count and settings.corpus_share < 1:
        raise TreelensError(f"config key word2vec.corpus_share: {settings.corpus_share} leaves no sentence")
    trained = train_skipgram(sentences, settings, ResumeFile(task))
    header = VectorsHeader(trained.words, settings.lowercase, marks_of_treebanks(task))
    tensors = trained.tensors | {LINE_MARKS: torch.from_numpy(marks_of_text(task))}
    save_weights(task.outputs["weights"], WEIGHTS_KIND, tensors, header, task.recorder)
    summary = TrainingSummary(sentence_count, words=trained.history[-1].words, vocabulary=len(trained.words))
    finish_training(task, trained.history, summary)
