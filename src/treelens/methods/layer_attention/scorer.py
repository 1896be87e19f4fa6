"""Averages each layer's heads, from stored matrices or from the model itself."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import replace

import numpy as np

from treelens.core.readings import Channel
from treelens.corpus.sentence import Sentence
from treelens.scoring.scorer import Scorer, ScorerSetup
from treelens.store.scores import Scored, ScoresFile


class LayerMeanScorer(Scorer):
    def __init__(self, setup: ScorerSetup) -> None:
        super().__init__(setup)
        self._heads: ScoresFile | Scorer
        if setup.stored:
            self._heads = ScoresFile(setup.stored)
            self.causal, self.fed = self._heads.header.causal, self._heads.header.system.fed
        else:
            from treelens.methods.attention.scorer import AttentionScorer  # which imports torch

            self._heads = AttentionScorer(setup)
            self.causal, self.facts, self.fed = self._heads.causal, self._heads.facts, self._heads.fed
        self.channels = list(dict.fromkeys(Channel(channel.layer) for channel in self._heads.channels))

    def _every_head(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        if isinstance(self._heads, ScoresFile):
            return self._heads.read(positions=wanted)
        return self._heads.score(sentences, wanted)

    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        layer_of_head = np.array([channel.layer for channel in self._heads.channels])
        heads_by_layer = [layer_of_head == channel.layer for channel in self.channels]
        for result in self._every_head(sentences, wanted):
            if result.matrices is None:
                yield result
            else:
                yield replace(result, matrices=np.stack([result.matrices[heads].mean(0) for heads in heads_by_layer]))
