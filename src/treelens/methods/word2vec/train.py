"""Trains Word2Vec on treebanks and plain text."""

from collections.abc import Iterator, Sequence

from treelens.models.tuned_weights import save_weights
from treelens.stages import trained
from treelens.stages.task import Task
from treelens.training.skipgram import train_skipgram


def run(task: Task) -> None:
    def sentences() -> Iterator[Sequence[str]]:
        for treebank in trained.treebanks(task):
            yield from (sentence.words for sentence in treebank.sentences())
        yield from trained.text_lines(task)

    # Read once here, since gensim reads in another thread, where an error would leave it waiting for ever.
    count = sum(1 for _ in sentences())
    words, vectors, history = train_skipgram(sentences, task.settings, trained.checkpoints_of(task))
    header = {"words": words, "lowercase": task.settings["lowercase"], "trained_on": trained.trained_on(task)}
    save_weights(task.outputs["weights"], "word2vec", vectors, header, task.recorder)
    trained.finish(task, history, {"sentences": count, "words": history[-1]["words"], "vocabulary": len(words)})
