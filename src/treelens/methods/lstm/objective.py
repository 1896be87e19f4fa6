"""What a recurrent language model learns from, and the measures that show whether it did."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from treelens.models.batching import padded
from treelens.models.recurrent import LanguageModel, distance
from treelens.models.vocabulary import BOUNDARY, MASK
from treelens.store.parquet import chunks
from treelens.training.distances import ranking_loss

_PADDING = -1


@dataclass(frozen=True)
class Line:
    """A sentence's ids, with its gold distances if it came from a treebank."""

    ids: Sequence[int]
    distances: Sequence[int] = ()


class Objective:
    """Each word and the sentence's end are predicted. `mask_rate` of the inputs become the mask symbol in training."""

    def __init__(self, model: LanguageModel, mask_rate: float, distance_weight: float) -> None:
        self._model, self._mask_rate, self._distance_weight = model, mask_rate, distance_weight
        self._device = model.output_bias.device

    def _run(self, batch: Sequence[Line]) -> tuple[Tensor, dict[str, Tensor]]:
        """The summed surprisal, and the (sentences, gaps) distances of each ordered layer and of the split head."""
        model = self._model
        inputs = padded(([BOUNDARY, *line.ids] for line in batch), BOUNDARY, self._device)
        targets = padded(([*line.ids, BOUNDARY] for line in batch), _PADDING, self._device)
        if model.training:
            inputs[:, 1:][torch.rand(inputs[:, 1:].shape, device=self._device) < self._mask_rate] = MASK
        states, master_logits = model(inputs)
        gates = {f"layer {index}": logits for index, logits in enumerate(master_logits, 1)}
        if model.split_head is not None:
            gates["supervised"] = model.split_head(master_logits[-1])
        real = targets != _PADDING
        # The gap before a word is judged on reading that word, and step 2 reads the second word.
        return model.surprisal(states[real], targets[real]).sum(), {k: distance(v[:, 2:]) for k, v in gates.items()}

    def loss(self, batch: Sequence[Line]) -> Tensor:
        surprisal, distances = self._run(batch)
        if "supervised" not in distances:
            return surprisal
        gold = padded((line.distances for line in batch), 0, self._device)
        # In chunks erased, as Shen et al. count them, so that the hinge's margin is one chunk.
        chunks_erased = distances["supervised"] * (self._model.shape.embedding_size // self._model.shape.chunk_size)
        return surprisal + self._distance_weight * ranking_loss(chunks_erased, gold)

    def _judged(self, lines: Sequence[Line]) -> Iterator[tuple[list[Line], Tensor, dict[str, Tensor]]]:
        for batch in chunks(sorted(lines, key=lambda line: len(line.ids)), 64):
            self._model.eval()
            with torch.no_grad():
                found = self._run(batch)
            self._model.train()
            yield batch, *found

    def mean_surprisal(self, lines: Sequence[Line]) -> float:
        return sum(float(total) for _, total, _ in self._judged(lines)) / sum(len(line.ids) + 1 for line in lines)

    def correlations(self, lines: Sequence[Line]) -> dict[str, float]:
        """Spearman's correlation with the gold distances, averaged over sentences: the split head's, and the best of
        the layers' own."""
        found: dict[str, list[float]] = {}
        for batch, _, distances in self._judged([line for line in lines if len(set(line.distances)) > 1]):
            for name, rows in distances.items():
                for line, row in zip(batch, rows.cpu().numpy(), strict=True):
                    ranks = stats.rankdata([line.distances, row[: len(line.distances)]], axis=1)
                    found.setdefault(name, []).append(np.corrcoef(ranks)[0, 1] if ranks[1].std() else 0.0)
        means = {name: float(np.mean(values)) for name, values in found.items()}
        supervised = means.pop("supervised", math.nan)
        return {"supervised_correlation": supervised, "own_correlation": max(means.values(), default=math.nan)}


def unigram_surprisals(training: Sequence[Line], size: int) -> Tensor:
    """Of each id, by the training data's counts plus one."""
    counts = np.bincount([id_ for line in training for id_ in (*line.ids, BOUNDARY)], minlength=size) + 1
    return torch.tensor(-np.log(counts / counts.sum()))
