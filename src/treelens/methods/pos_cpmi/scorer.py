"""CPMI between a word's part of speech and the other words, read by a probe (Hoover et al. 2021)."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from treelens.core.system import SystemId
from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError
from treelens.methods.cpmi.scorer import CpmiScorer
from treelens.methods.pos_cpmi.probe import WEIGHTS_KIND, TagProbe, TagProbeHeader, gold_tags
from treelens.models.devices.backend import Backend
from treelens.models.passes.masking import Result, log_ratios, run_passes
from treelens.models.passes.predictors import Predictor
from treelens.models.text.alignment import Aligned
from treelens.scoring.guards import LearntFrom, check_same_input
from treelens.scoring.scorer import ScorerSetup, scored
from treelens.store.scores import Scored
from treelens.store.weights import load_weights


@torch.inference_mode()
def tag_cpmi(
    predictor: Predictor,
    probe: Callable[[Tensor], Tensor],
    tags: Sequence[Sequence[int]],
    inputs: Sequence[Aligned],
    backend: Backend,
) -> list[Result]:
    """CPMI of tags. `probe` gives the tags' log probabilities, and a word's is the mean over its pieces."""
    results = []
    read = run_passes(lambda groups: probe(predictor.states_of_groups(groups)), inputs, causal=False, backend=backend)
    for aligned, true_tags, (rows, (_, words, others)) in zip(inputs, tags, read, strict=True):
        true_tag_log_p = rows.cpu().numpy()[np.arange(len(words)), np.array(true_tags)[words]]
        log_p = np.full((len(true_tags), len(true_tags)), -np.inf)
        np.logaddexp.at(log_p, (words, others), true_tag_log_p)
        pieces_by_word = np.diff(aligned.bounds)
        results.append(log_ratios(log_p - np.log(pieces_by_word)[:, None], causal=False))
    return results


class PosCpmiScorer(CpmiScorer):
    def __init__(self, setup: ScorerSetup) -> None:
        if setup.weights is None:
            raise TreelensError("method 'pos_cpmi' needs a probe, which the config's `pos_cpmi` section trains")
        stored = load_weights(setup.weights, WEIGHTS_KIND)
        header = stored.header(TagProbeHeader)
        if header.model_sha256 != setup.checkpoint.weights_sha256():
            raise TreelensError(f"{setup.weights} was trained on '{header.model}', not '{setup.checkpoint.name}'")
        super().__init__(setup)
        check_same_input(str(setup.weights), header.fed, self.fed)
        self._header = header
        self.learnt_from = LearntFrom(header.trained_on)
        self._tag_ids = {tag: index for index, tag in enumerate(header.tags)}
        self._probe = TagProbe(header.probe, header.width, len(header.tags))
        self._probe.load_state_dict(stored.tensors)
        self._probe.to(self.backend.device).eval()

    def identify(self, system: SystemId) -> SystemId:
        return replace(system, probe=system.probe or f"{self._header.probe}-{self._header.column}")

    def _why_unfit(self, sentence: Sentence, aligned: Aligned) -> Scored | None:
        column = self._header.column
        for tag in gold_tags(sentence, column):
            if tag not in self._tag_ids:
                return scored(
                    sentence, skipped=f"the probe never saw the {column.upper()} tag '{tag}'", wrong_model=True
                )
        return super()._why_unfit(sentence, aligned)

    def _log_probabilities(self, states: Tensor) -> Tensor:
        return self._probe.forward(states).log_probabilities

    def _compute(self, sentences: Sequence[Sentence], inputs: Sequence[Aligned]) -> list[Result]:
        tag_ids = [[self._tag_ids[tag] for tag in gold_tags(sentence, self._header.column)] for sentence in sentences]
        return tag_cpmi(self.predictor, self._log_probabilities, tag_ids, inputs, self.backend)
