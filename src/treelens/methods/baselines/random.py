"""The baseline of uniform random scores."""

import numpy as np
from numpy.typing import NDArray

from treelens.corpus.sentence import Sentence
from treelens.scoring.scorer import SentenceScorer


class RandomScorer(SentenceScorer):
    def matrices(self, sentence: Sentence) -> NDArray[np.float64]:
        return self.generator(sentence).random((len(sentence.words),) * 2)
