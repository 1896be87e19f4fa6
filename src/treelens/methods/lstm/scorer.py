"""CPMI from a word-level recurrent model. It reads left to right, so only earlier words can be hidden."""

from collections.abc import Container, Iterable, Iterator, Sequence

import torch

from treelens.corpus.marks import text_mark
from treelens.corpus.sentence import Sentence
from treelens.models.backend import Backend, halving
from treelens.models.recurrent import LanguageModel, Shape
from treelens.models.tuned_weights import load_weights
from treelens.models.vocabulary import BOUNDARY, MASK, UNKNOWN, Vocabulary
from treelens.scorers.base import TRAINED_ON, BaseScorer, Options, blank
from treelens.store.parquet import chunks
from treelens.store.scores import Scored

_BATCH_WORDS = 1 << 16
"""All the variants of a sentence of up to 256 words are one batch. Beyond that, they would fill the memory."""


class Scorer(BaseScorer):
    causal = True

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        stored, self._backend = load_weights(options.model_file, "lstm"), Backend.select(options.device)
        self._vocabulary = Vocabulary(stored.header["words"], stored.header["lowercase"])
        self._trained_on = set(stored.header["trained_on"])
        self._model = LanguageModel(Shape(**stored.header["shape"]))
        self._model.load_state_dict(stored.tensors)
        self._model.to(self._backend.device).eval()
        self.facts = self._backend.facts() | {"kernel": "torch"}

    @torch.inference_mode()
    def _score(self, sentence: Sentence) -> Scored:
        if text_mark(sentence) in self._trained_on:
            return blank(sentence, skipped=TRAINED_ON)
        ids = self._vocabulary.encode(sentence.words)
        size, inputs, targets = len(ids), self._backend.tensor([BOUNDARY, *ids[:-1]]), self._backend.tensor(ids)
        steps = torch.arange(size, device=inputs.device)

        def surprisals(variants: Sequence[int]) -> list[torch.Tensor]:
            """Variant 0 hides nothing. Variant v hides the input of step v, word v - 1, from words v and later."""
            hidden = self._backend.tensor(variants)[:, None]
            states, _ = self._model(torch.where((steps == hidden) & (hidden > 0), MASK, inputs))
            later = steps >= hidden
            found = self._model.surprisal(states[later], targets.expand_as(later)[later])
            return [states.new_zeros(later.shape).masked_scatter(later, found)]

        batches = chunks(range(size), max(1, _BATCH_WORDS // size))
        table = torch.cat([part for own in batches for part in halving(surprisals, own)]).cpu()
        matrix = torch.zeros(size, size)
        matrix[:, :-1] = (table[1:] - table[0]).T
        result = blank(sentence, matrices=matrix.tril(-1).numpy()[None], unknown_words=ids.count(UNKNOWN))
        result.pseudo_log_likelihood = -float(table[0].sum())
        return result

    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        return (self._score(sentence) for sentence in sentences if sentence.position in wanted)
