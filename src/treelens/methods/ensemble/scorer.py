"""Scores with a weighted sum of a model's attention heads, from stored matrices or from the model itself."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from treelens.core.system import SELECTED, SystemId
from treelens.corpus.sentence import Sentence
from treelens.methods.attention.scorer import AttentionScorer
from treelens.methods.ensemble import BUNDLED, BUNDLED_PROBE
from treelens.methods.ensemble.network import load_ensemble
from treelens.scoring.guards import LearntFrom, check_same_input, check_same_model
from treelens.scoring.scorer import Scorer, ScorerSetup
from treelens.store.scores import Scored, ScoresFile

"""It is named after this module, which makes it part of the module's fingerprint."""
_ADVICE = (
    "use one of its attention heads instead; or select an ensemble with the config's `ensemble` section, "
    "and give its ensemble.json as the probe"
)


class EnsembleScorer(Scorer):
    has_selection_set = True

    def __init__(self, setup: ScorerSetup) -> None:
        super().__init__(setup)
        self._ensemble, self._header = load_ensemble(setup.weights or BUNDLED)
        name = str(setup.weights or "the bundled ensemble")
        check_same_model(setup, self._header, name, _ADVICE)
        self.learnt_from = LearntFrom(self._header.trained_on)
        self._attention: ScoresFile | AttentionScorer
        if setup.stored:
            self._attention = ScoresFile(setup.stored)
            self.fed = self._attention.header.system.fed
        else:
            self._attention = AttentionScorer(replace(setup, weights=None))
            self.facts, self.fed = self._attention.facts, self._attention.fed
        check_same_input(name, self._header.fed, self.fed)

    def identify(self, system: SystemId) -> SystemId:
        return replace(
            system,
            probe=system.probe or (SELECTED if self.setup.weights else BUNDLED_PROBE),
            data_mode=self.setup.data_mode,
            gold_trees=self._header.gold_trees,
        )

    def _every_head(self, sentences: Sequence[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        if isinstance(self._attention, ScoresFile):
            return self._attention.read(positions=wanted)
        return self._attention.score(sentences, wanted)

    @torch.inference_mode()
    def _combine(self, attention: NDArray[np.float32]) -> NDArray[np.float32]:
        """From (heads, n, n) to (1, n, n) probabilities."""
        log_probabilities = self._ensemble.forward(torch.from_numpy(attention).sqrt())
        return log_probabilities.exp().numpy()[None]

    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        chosen = [sentence for sentence in sentences if sentence.position in wanted]
        for attention in self._every_head(chosen, wanted):
            if attention.matrices is None:
                yield attention
            else:
                yield replace(attention, matrices=self._combine(attention.matrices))
