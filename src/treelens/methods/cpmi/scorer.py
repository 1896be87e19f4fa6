"""Contextual pointwise mutual information between words (Hoover et al. 2021)."""

from collections.abc import Container, Iterable, Iterator

from treelens.corpus.sentence import Sentence
from treelens.models.alignment import Aligned, Aligner
from treelens.models.backend import Backend
from treelens.models.context import in_context
from treelens.models.families import family
from treelens.models.masking import Result, cpmi
from treelens.models.predictors import load_predictor
from treelens.scorers.base import BaseScorer, Options, blank
from treelens.store.scores import Scored


class Scorer(BaseScorer):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._backend = Backend.select(options.device, options.precision)
        self.causal = family(options.model) == "causal"
        self._aligner = Aligner(options.model, start_token=self.causal)
        self._predictor = load_predictor(options.model, self._backend, self._aligner.mask)
        self.facts = self._backend.facts()

    def _unfit(self, sentence: Sentence, aligned: Aligned) -> str | None:
        return self._aligner.too_long(aligned)

    def _compute(self, sentence: Sentence, aligned: Aligned) -> Result:
        return cpmi(self._predictor, aligned, self.causal, self._backend)

    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        for sentence, aligned in in_context(sentences, wanted, self._aligner, self.options.context_words):
            pieces, skipped = aligned.bounds[-1] - aligned.bounds[0], self._unfit(sentence, aligned)
            result = blank(sentence, pieces=pieces, unknown_words=aligned.unknown_words, skipped=skipped)
            if not skipped:
                matrix, result.pseudo_log_likelihood = self._compute(sentence, aligned)
                result.matrices = matrix[None]
            yield result
