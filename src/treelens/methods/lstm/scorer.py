"""CPMI from a word-level recurrent model. It reads left to right, so only earlier words can be hidden."""

from collections.abc import Container, Iterable, Iterator, Sequence

import torch
from torch import Tensor

from treelens.corpus.sentence import Sentence
from treelens.methods.lstm.network import (
    BOUNDARY,
    MASK,
    UNKNOWN,
    WEIGHTS_KIND,
    LanguageModel,
    LanguageModelHeader,
    Vocabulary,
)
from treelens.models.devices.backend import Backend, halving
from treelens.scoring.guards import LearntFrom
from treelens.scoring.scorer import Scorer, ScorerSetup, scored
from treelens.store.parquet import chunks
from treelens.store.scores import Scored
from treelens.store.weights import load_weights
from treelens.training.data import LINE_MARKS

_BATCH_WORDS = 1 << 16
"""All the passes over a sentence of up to 256 words are one batch. Beyond that, they would fill the memory."""


class LstmScorer(Scorer):
    causal = True

    def __init__(self, setup: ScorerSetup) -> None:
        super().__init__(setup)
        stored = load_weights(setup.model_file, WEIGHTS_KIND)
        header = stored.header(LanguageModelHeader)
        self._backend = Backend.select(setup.device)
        self._vocabulary = Vocabulary(header.words, header.lowercase)
        self.learnt_from = LearntFrom(header.trained_on, stored.tensors.pop(LINE_MARKS, ()))
        self._model = LanguageModel(header.shape)
        self._model.load_state_dict(stored.tensors)
        self._model.to(self._backend.device).eval()
        self.facts = self._backend.facts() | {"kernel": "torch"}

    def _surprisals(self, ids: list[int]) -> Tensor:
        """(passes, words). Pass 0 hides nothing. Pass p hides word p - 1, and has surprisals from word p on."""
        size = len(ids)
        inputs = self._backend.tensor([BOUNDARY, *ids[:-1]])
        targets = self._backend.tensor(ids)
        steps = torch.arange(size, device=inputs.device)

        def run(passes: Sequence[int]) -> list[Tensor]:
            hidden_step = self._backend.tensor(passes)[:, None]
            states, _ = self._model(torch.where((steps == hidden_step) & (hidden_step > 0), MASK, inputs))
            is_later = steps >= hidden_step
            surprisals = self._model.surprisal(states[is_later], targets.expand_as(is_later)[is_later])
            return [states.new_zeros(is_later.shape).masked_scatter(is_later, surprisals)]

        batches = chunks(range(size), max(1, _BATCH_WORDS // size))
        return torch.cat([rows for passes in batches for rows in halving(run, passes)]).cpu()

    @torch.inference_mode()
    def _score_sentence(self, sentence: Sentence) -> Scored:
        ids = self._vocabulary.encode(sentence.words)
        surprisals = self._surprisals(ids)
        with_nothing_hidden = surprisals[0]
        matrix = torch.zeros(len(ids), len(ids))
        matrix[:, :-1] = (surprisals[1:] - with_nothing_hidden).T
        return scored(
            sentence,
            matrices=matrix.tril(-1).numpy()[None],
            unknown_words=ids.count(UNKNOWN),
            pseudo_log_likelihood=-float(with_nothing_hidden.sum()),
        )

    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        return (self._score_sentence(sentence) for sentence in sentences if sentence.position in wanted)
