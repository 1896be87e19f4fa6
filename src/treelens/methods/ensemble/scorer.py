"""A supervised probe: the model is unchanged, but its heads are weighted on gold trees."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from treelens.corpus.marks import marks, parallel_marks
from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError
from treelens.models.ensemble import load_ensemble
from treelens.scorers import attention
from treelens.scorers.base import TRAINED_ON, BaseScorer, Options
from treelens.store.scores import Scored, ScoresFile

BUNDLED = Path(__file__).with_name("ensemble.mbert.json")
_BY_CHANCE = 0.05
"""Any treebank repeats a few sentences. Up to this share of them are only left out."""


class Scorer(BaseScorer):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._ensemble, about = load_ensemble(options.weights or BUNDLED)
        given = [options.model.weights_sha256(), options.variant, options.seed if options.variant == "random" else None]
        if given != [about["model_sha256"], about["variant"], about["seed"]]:
            raise TreelensError(
                f"{options.weights or 'the bundled ensemble'} is for the {about['variant']} weights of "
                f"{about['model']}. For '{options.model.name}', select one with the config's `ensemble` section, and "
                "give its ensemble.json as the probe"
            )
        self._selected = set(about["trained_on"])
        self.named = {"probe": "selected" if options.weights else "bundled", "gold_trees": about["gold_trees"]}
        self.named["data_mode"] = "overlap" if options.allow_overlap else "held_out"
        self._source = (
            ScoresFile(options.stored) if options.stored else attention.Scorer(replace(options, weights=None))
        )
        self.facts = getattr(self._source, "facts", {})

    def _overlap(self, sentences: list[Sentence]) -> set[int]:
        """The positions to leave out."""
        seen = [] if self.options.allow_overlap else [each for each in sentences if marks(each) & self._selected]
        if len(seen) > _BY_CHANCE * len(sentences) or any(parallel_marks(each) & self._selected for each in seen):
            raise TreelensError(
                f"{len(seen)} sentences, from {seen[0].sent_id} to {seen[-1].sent_id}, are in the ensemble's selection "
                f"set, or translate sentences that are. Evaluate only others (--after {seen[-1].position}; in a study, "
                "other `languages`), or accept a figure labelled 'overlap' (--allow-overlap, or `allow_overlap: true`)"
            )
        return {each.position for each in seen}

    @torch.inference_mode()
    def _combine(self, matrices: np.ndarray) -> np.ndarray:
        combined: np.ndarray = self._ensemble(torch.from_numpy(matrices).sqrt()).exp().numpy()[None]
        return combined

    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        chosen = [sentence for sentence in sentences if sentence.position in wanted]
        seen = self._overlap(chosen)
        source = self._source
        for scored in source.read(positions=wanted) if isinstance(source, ScoresFile) else source.score(chosen, wanted):
            if scored.position in seen:
                yield replace(scored, matrices=None, skipped=TRAINED_ON)
            else:
                yield scored if scored.matrices is None else replace(scored, matrices=self._combine(scored.matrices))
