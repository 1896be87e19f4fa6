"""The inner product of one word's input vector and another's output vector, which estimates their PMI."""

from collections.abc import Container, Iterable, Iterator

import numpy as np

from treelens.corpus.sentence import Sentence
from treelens.methods.word2vec.vectors import load_vectors
from treelens.scoring.scorer import Scorer, ScorerSetup, scored, trained_on_it
from treelens.store.scores import Scored

_UNKNOWN = -1


class Word2VecScorer(Scorer):
    """An unknown word takes the mean of all the vectors."""

    def __init__(self, setup: ScorerSetup) -> None:
        super().__init__(setup)
        self._vectors = load_vectors(setup.model_file)
        self._rows = {word: row for row, word in enumerate(self._vectors.words)}
        self._mean_input = self._vectors.inputs.mean(0, np.float64)
        self._mean_output = self._vectors.outputs.mean(0, np.float64)

    def _score_sentence(self, sentence: Sentence) -> Scored:
        vectors = self._vectors
        if sentence in vectors.trained_on:
            return trained_on_it(sentence)
        words = [word.lower() for word in sentence.words] if vectors.lowercase else sentence.words
        rows = np.array([self._rows.get(word, _UNKNOWN) for word in words])
        is_unknown = rows == _UNKNOWN
        inputs = np.where(is_unknown[:, None], self._mean_input, vectors.inputs[rows])
        outputs = np.where(is_unknown[:, None], self._mean_output, vectors.outputs[rows])
        matrix = (inputs @ outputs.T).astype(np.float32)
        return scored(sentence, matrices=matrix[None], unknown_words=int(is_unknown.sum()))

    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        return (self._score_sentence(sentence) for sentence in sentences if sentence.position in wanted)
