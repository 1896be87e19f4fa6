"""Trains skip-gram with negative sampling through gensim, an epoch at a time, so that it can resume."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from treelens.errors import TreelensError
from treelens.methods.word2vec import Word2VecSettings
from treelens.methods.word2vec.scorer import WEIGHTS_KIND, VectorsHeader
from treelens.plan.job import Task
from treelens.runtime import progress
from treelens.store.parquet import chunks
from treelens.store.weights import save_weights
from treelens.training.data import LINE_MARKS, gold_sentences, marks_of_text, marks_of_treebanks, text_sentences
from treelens.training.finish import TrainingSummary, finish_training
from treelens.training.resume import FinishedStep, History, ResumeFile

_LONGEST_SENTENCE = 10_000
"""gensim silently cuts a sentence off after this many words."""

SentenceSource = Callable[[], Iterator[Sequence[str]]]
"""Each call starts again from the first sentence."""


@dataclass(frozen=True)
class TrainedVectors:
    """The tensors `input` and `output` have a row for each of `words`, and `history` a step for each epoch."""

    words: list[str]
    tensors: dict[str, Tensor]
    history: History


@dataclass(frozen=True)
class _Corpus:
    """gensim wants something that it can iterate over again."""

    sentences: SentenceSource
    lowercase: bool

    def __iter__(self) -> Iterator[list[str]]:
        for words in self.sentences():
            yield from chunks(map(str.lower, words) if self.lowercase else words, _LONGEST_SENTENCE)


def _untrained_model(corpus: _Corpus, settings: Word2VecSettings) -> Any:
    try:
        from gensim.models import Word2Vec
    except ImportError:
        raise TreelensError("training Word2Vec needs gensim: pip install 'treelens[word2vec]'") from None
    model = Word2Vec(
        sg=1,
        vector_size=settings.embedding_size,
        window=settings.window,
        negative=settings.negative,
        min_count=settings.min_count,
        sample=settings.subsampling,
        seed=settings.seed,
        workers=settings.workers,
    )
    model.build_vocab(corpus)
    if not len(model.wv):
        raise TreelensError(f"no word occurs {settings.min_count} times in the training data; lower `min_count`")
    return model


def train_skipgram(sentences: SentenceSource, settings: Word2VecSettings, resume_file: ResumeFile) -> TrainedVectors:
    corpus = _Corpus(sentences, settings.lowercase)
    model = _untrained_model(corpus, settings)
    # These share their memory with gensim's arrays.
    tensors = {"input": torch.from_numpy(model.wv.vectors), "output": torch.from_numpy(model.syn1neg)}
    history: History = []
    if saved := resume_file.load():
        history = saved.history
        for name, tensor in tensors.items():
            tensor.copy_(saved.tensors[name])
    rates = np.linspace(model.alpha, model.min_alpha, settings.epochs + 1)
    with progress("training", settings.epochs, "epoch", len(history)) as bar:
        for epoch in range(len(history) + 1, settings.epochs + 1):
            model.random = np.random.RandomState([settings.seed, epoch])
            words_used, words_read = model.train(
                corpus,
                total_examples=model.corpus_count,
                epochs=1,
                start_alpha=rates[epoch - 1],
                end_alpha=rates[epoch],
                compute_loss=True,
            )
            loss = model.get_latest_training_loss() / max(1, words_used)
            history.append(FinishedStep(step=epoch, epoch=epoch, words=words_read, loss=loss))
            if resume_file.is_due():
                resume_file.save(tensors, history)
            bar.update()
    return TrainedVectors(model.wv.index_to_key, tensors, history)


def run(task: Task[Word2VecSettings]) -> None:
    settings = task.settings

    def sentences() -> Iterator[Sequence[str]]:
        """The same sentences at each call. A smaller share of the corpus lies inside a larger one."""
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
