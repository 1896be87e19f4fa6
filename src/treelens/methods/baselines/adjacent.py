"""The baseline that joins each word to the next."""

import numpy as np
from numpy.typing import NDArray

from treelens.corpus.sentence import Sentence
from treelens.scoring.scorer import SentenceScorer


class AdjacentScorer(SentenceScorer):
    def matrices(self, sentence: Sentence) -> NDArray[np.int64]:
        """Minus the distance, so that the best tree is still a chain when a protocol drops words."""
        places = np.arange(len(sentence.words))
        distances: NDArray[np.int64] = np.abs(places[:, None] - places)
        return -distances
