"""A supervised probe: the model is unchanged, but its heads are weighted on gold trees."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from treelens.corpus.marks import TRAINED_ON, marks
from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError
from treelens.models.ensemble import load_ensemble
from treelens.scorers import attention
from treelens.scorers.base import BaseScorer, Options
from treelens.store.scores import Scored, ScoresFile

BUNDLED = Path(__file__).with_name("ensemble.mbert.json")
_SHORT = 4
"""A sentence of this many words can recur by chance, so it is only left out."""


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
        seen = [] if self.options.allow_overlap else [each for each in sentences if marks(each) & self._selected]
        if refused := [each for each in seen if len(each.words) > _SHORT]:
            raise TreelensError(
                f"{len(refused)} sentences, from {refused[0].sent_id} to {refused[-1].sent_id}, are in the ensemble's "
                f"selection set, or translate sentences that are. Evaluate the rest (--after {refused[-1].position}), "
                "or accept a figure labelled 'overlap' (--allow-overlap, or `allow_overlap: true`)"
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
