"""Trains Word2Vec on treebanks and plain text."""

from collections.abc import Iterator, Sequence

from treelens.jobs.task import Task
from treelens.methods.word2vec.settings import Word2VecSettings
from treelens.methods.word2vec.skipgram import train_skipgram
from treelens.methods.word2vec.vectors import WEIGHTS_KIND, VectorsHeader
from treelens.store.weights import save_weights
from treelens.training.data import gold_sentences, marks_of_treebanks, text_sentences
from treelens.training.finish import TrainingSummary, finish_training
from treelens.training.resume import ResumeFile


def run(task: Task[Word2VecSettings]) -> None:
    def sentences() -> Iterator[Sequence[str]]:
        yield from (sentence.words for sentence in gold_sentences(task, "train"))
        yield from text_sentences(task)

    # Read once here, since gensim reads in another thread, where an error would leave it waiting for ever.
    sentence_count = sum(1 for _ in sentences())
    trained = train_skipgram(sentences, task.settings, ResumeFile(task))
    header = VectorsHeader(trained.words, task.settings.lowercase, marks_of_treebanks(task))
    save_weights(task.outputs["weights"], WEIGHTS_KIND, trained.tensors, header, task.recorder)
    summary = TrainingSummary(sentence_count, words=trained.history[-1].words, vocabulary=len(trained.words))
    finish_training(task, trained.history, summary)
