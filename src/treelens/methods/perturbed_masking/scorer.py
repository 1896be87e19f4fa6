"""Hides each word and each pair of words, for a matrix of impacts at each layer."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from treelens.core.readings import Channel
from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError
from treelens.methods.perturbed_masking.cost import mask_id, sentence_costs
from treelens.models.devices.backend import Backend, halving
from treelens.models.passes.batching import under_budget
from treelens.models.passes.masking import MaskedPass, as_tensors
from treelens.models.passes.predictors import Passes
from treelens.models.passes.states import StatesTrial
from treelens.models.text.alignment import Aligned
from treelens.scoring.scorer import Scorer, ScorerSetup, scored
from treelens.store.scores import Scored


def _hiding_whole(aligned: Aligned, read_at: Sequence[range], first: int, second: int) -> MaskedPass:
    """The pass that hides two words, or one if they are the same. Its targets are those words' places in `read_at`."""
    pairs = sorted({(first, second), (second, first)})
    hidden = tuple((aligned.bounds[i], aligned.bounds[i + 1]) for i, _ in pairs)
    return MaskedPass(aligned.ids, hidden, [(place, i, j) for i, j in pairs for place in read_at[i]])


def _run(work: Callable[[Passes], Tensor], passes: Sequence[MaskedPass], backend: Backend) -> Tensor:
    batches = under_budget(passes, lambda one_pass: len(one_pass.ids), backend.token_budget)
    parts = (halving(lambda some: [work(as_tensors(some, backend))], batch) for batch in batches)
    return torch.cat([part for of_batch in parts for part in of_batch])


@torch.inference_mode()
def impacts(
    read_layers: Callable[[Passes], Tensor], aligned: Aligned, read_at: Sequence[range], backend: Backend
) -> NDArray[np.float32]:
    """(layers, words, words): how far hidden word i's states move when word j is hidden too (Wu et al. 2020).

    `read_layers` gives (targets, layers, width). A word's distance is the mean over its places in `read_at`.
    """
    size = len(aligned.spans)
    alone = [_hiding_whole(aligned, aligned.spans, word, word) for word in range(size)]
    hidden_alone = _run(read_layers, alone, backend)

    # Each batch is reduced to distances at once: all the states of a long sentence would take gigabytes.
    def distances(passes: Passes) -> Tensor:
        moved: Tensor = (read_layers(passes) - hidden_alone[passes.places - aligned.bounds[0]]).norm(dim=2)
        return moved

    totals = np.zeros((size, size, hidden_alone.shape[1]))
    if pairs := [_hiding_whole(aligned, read_at, i, j) for i, j in combinations(range(size), 2)]:
        _, words, others = np.array([target for one_pass in pairs for target in one_pass.targets]).T
        np.add.at(totals, (words, others), _run(distances, pairs, backend).cpu().numpy())
    places_by_word = np.array([len(places) for places in read_at])[:, None]
    return np.ascontiguousarray(totals.transpose(2, 0, 1) / places_by_word, np.float32)


@torch.inference_mode()
def impacts_on_the_start(
    read_layers: Callable[[Passes], Tensor], aligned: Aligned, backend: Backend
) -> NDArray[np.float32]:
    """(layers, words): how far the start token's states move when a word is hidden."""
    hidden = [(), *(((span.start, span.stop),) for span in aligned.spans)]
    states = _run(read_layers, [MaskedPass(aligned.ids, spans, [(0, 0, 0)]) for spans in hidden], backend)
    moved: NDArray[np.float32] = (states[1:] - states[0]).norm(dim=2).T.cpu().numpy()
    return moved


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

    def _matrices(self, aligned: Aligned) -> NDArray[np.float32]:
        if self.setup.parameters.pieces == "mean":
            return impacts(self._read_layers, aligned, aligned.spans, self._backend)
        matrices = impacts(self._read_layers, aligned, [span[:1] for span in aligned.spans], self._backend)
        if aligned.bounds[0]:  # the start token's row goes on the diagonal, which is otherwise zero
            np.einsum("cii->ci", matrices)[:] = impacts_on_the_start(self._read_layers, aligned, self._backend)
        return matrices

    def costs(self, sentences: Iterable[Sentence], wanted: Container[int]) -> dict[int, float]:
        return sentence_costs(self.setup, sentences, wanted, self._aligner)

    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        for sentence in sentences:
            if sentence.position not in wanted:
                continue
            aligned = self._aligner.align(sentence)
            result = scored(sentence, skipped=self._aligner.too_long(aligned), **aligned.counts())
            if not result.skipped:
                result.matrices = self._matrices(aligned)
            yield result
