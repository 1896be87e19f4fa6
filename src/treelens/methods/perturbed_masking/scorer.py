"""Runs the masking engine over sentences, for a matrix of impacts at each layer."""

from collections.abc import Container, Iterable, Iterator

import torch
from torch import Tensor

from treelens.core.channel import Channel
from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError
from treelens.methods.perturbed_masking.cost import sentence_costs
from treelens.methods.perturbed_masking.suitable import mask_id
from treelens.models.backend import Backend
from treelens.models.masking import impacts
from treelens.models.predictors import Passes
from treelens.models.word_states import StatesTrial
from treelens.scoring.scorer import Scorer, ScorerSetup, scored
from treelens.store.scores import Scored


class ImpactScorer(Scorer):
    def __init__(self, setup: ScorerSetup) -> None:
        super().__init__(setup)
        self._backend = Backend.select(setup.device, setup.precision, setup.model)
        trial = StatesTrial(setup.model, self._backend)
        self._aligner = trial.aligner(setup.input_format, hides_words=True)
        self._mask = mask_id(setup.model, self._aligner)
        if trial.verdict.causal:
            raise TreelensError(
                f"perturbed masking needs a model that reads both ways, and '{setup.model.name}' does not"
            )
        self._network = trial.load()
        self.channels = [Channel(layer.number) for layer in trial.verdict.layers]
        self.facts, self.fed = trial.facts(), self._aligner.fed

    def _read_layers(self, group: Passes) -> Tensor:
        """(targets, layers, width). The embeddings are no layer."""
        ids = torch.where(group.hidden, self._mask, group.ids)
        return self._network.states_by_layer([ids], group.passes * ids.shape[1] + group.places)

    def costs(self, sentences: Iterable[Sentence], wanted: Container[int]) -> dict[int, float]:
        return sentence_costs(self.setup, sentences, wanted, self._aligner)

    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        for sentence in sentences:
            if sentence.position not in wanted:
                continue
            aligned = self._aligner.align(sentence)
            result = scored(sentence, skipped=self._aligner.too_long(aligned), **aligned.counts())
            if not result.skipped:
                result.matrices = impacts(self._read_layers, aligned, self._backend)
            yield result
