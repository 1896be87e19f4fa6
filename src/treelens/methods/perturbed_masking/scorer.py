"""Runs the masking engine over sentences, for a matrix of impacts at each layer."""

from collections.abc import Container, Iterable, Iterator

from treelens.core.channel import channels_of
from treelens.corpus.sentence import Sentence
from treelens.methods.perturbed_masking.cost import sentence_costs
from treelens.methods.perturbed_masking.layers import MaskedLayers
from treelens.methods.perturbed_masking.suitable import mask_id
from treelens.models.alignment import Aligner
from treelens.models.backend import Backend
from treelens.models.masking import impacts
from treelens.scoring.scorer import Scorer, ScorerSetup, scored
from treelens.store.scores import Scored


class ImpactScorer(Scorer):
    def __init__(self, setup: ScorerSetup) -> None:
        super().__init__(setup)
        self._aligner = Aligner(setup.model)
        mask = mask_id(setup.model, self._aligner)
        self._backend = Backend.select(setup.device, setup.precision, setup.model)
        self._layers = MaskedLayers(setup.model, self._backend, mask)
        self.facts = self._backend.facts()
        # Architectures name their depth in many ways, so one word is run to count the layers.
        one_word = impacts(self._layers.read, self._aligner.align(["a"]), self._backend)
        self.channels = channels_of([len(one_word)])

    def costs(self, sentences: Iterable[Sentence], wanted: Container[int]) -> dict[int, float]:
        return sentence_costs(self.setup.model, sentences, wanted, aligner=self._aligner)

    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        for sentence in sentences:
            if sentence.position not in wanted:
                continue
            aligned = self._aligner.align(sentence.words)
            result = scored(sentence, skipped=self._aligner.too_long(aligned))
            if not result.skipped:
                result.matrices = impacts(self._layers.read, aligned, self._backend)
            result.pieces = aligned.bounds[-1] - aligned.bounds[0]
            result.unknown_words = aligned.unknown_words
            yield result
