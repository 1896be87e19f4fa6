"""The baseline of uniform random scores."""

import numpy as np
from numpy.typing import NDArray

from treelens.corpus.sentence import Sentence
from treelens.scorers.base import Baseline


class Scorer(Baseline):
    def matrix(self, sentence: Sentence, generator: np.random.Generator) -> NDArray[np.float64]:
        return generator.random((len(sentence.words),) * 2)
