"""Runs the masking engine over sentences, each amid its context."""

from collections.abc import Container, Iterable, Iterator

from treelens.corpus.sentence import Sentence
from treelens.methods.cpmi.cost import sentence_costs
from treelens.models.alignment import Aligned, Aligner
from treelens.models.backend import Backend
from treelens.models.context import in_context
from treelens.models.families import family
from treelens.models.masking import Result, cpmi
from treelens.models.predictors import load_predictor
from treelens.scoring.scorer import Scorer, ScorerSetup, scored
from treelens.store.scores import Scored


class CpmiScorer(Scorer):
    def __init__(self, setup: ScorerSetup) -> None:
        super().__init__(setup)
        self.backend = Backend.select(setup.device, setup.precision, setup.model)
        self.causal = family(setup.model) == "causal"
        self.aligner = Aligner(setup.model, start_token=self.causal)
        self.predictor = load_predictor(setup.model, self.backend, self.aligner.mask)
        self.facts = self.backend.facts()

    def _why_unfit(self, sentence: Sentence, aligned: Aligned) -> Scored | None:
        """The result for a sentence that has to be skipped."""
        reason = self.aligner.too_long(aligned)
        return scored(sentence, skipped=reason) if reason else None

    def _compute(self, sentence: Sentence, aligned: Aligned) -> Result:
        return cpmi(self.predictor, aligned, self.causal, self.backend)

    def costs(self, sentences: Iterable[Sentence], wanted: Container[int]) -> dict[int, float]:
        return sentence_costs(self.setup.model, sentences, wanted, self.setup.context_words, self.aligner)

    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        for sentence, aligned in in_context(sentences, wanted, self.aligner, self.setup.context_words):
            result = self._why_unfit(sentence, aligned)
            if result is None:
                matrix, likelihood = self._compute(sentence, aligned)
                result = scored(sentence, matrices=matrix[None], pseudo_log_likelihood=likelihood)
            result.pieces = aligned.bounds[-1] - aligned.bounds[0]
            result.unknown_words = aligned.unknown_words
            yield result
