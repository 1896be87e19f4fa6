"""The inner product of one word's input vector and another's output vector, which estimates their PMI."""

from collections.abc import Container, Iterable, Iterator

import numpy as np

from treelens.corpus.marks import text_mark
from treelens.corpus.sentence import Sentence
from treelens.models.vectors import load_vectors
from treelens.scorers.base import TRAINED_ON, BaseScorer, Options, blank
from treelens.store.scores import Scored


class Scorer(BaseScorer):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._vectors = vectors = load_vectors(options.model_file)
        self._rows = {word: row for row, word in enumerate(vectors.words)}
        self._tables = [(table, table.mean(0, np.float64)) for table in (vectors.inputs, vectors.outputs)]

    def _score(self, sentence: Sentence) -> Scored:
        if text_mark(sentence) in self._vectors.trained_on:
            return blank(sentence, skipped=TRAINED_ON)
        words = [word.lower() for word in sentence.words] if self._vectors.lowercase else sentence.words
        rows = np.array([self._rows.get(word, -1) for word in words])
        inputs, outputs = (np.where(rows[:, None] < 0, mean, table[rows]) for table, mean in self._tables)
        matrices = (inputs @ outputs.T).astype(np.float32)[None]
        return blank(sentence, matrices=matrices, unknown_words=int((rows < 0).sum()))

    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        return (self._score(sentence) for sentence in sentences if sentence.position in wanted)
