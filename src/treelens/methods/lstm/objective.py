"""What a recurrent language model learns from, and the measures that show whether it did.

Syntactic distances come from dependency trees here. Du et al. (2020) took theirs from constituency trees.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from treelens.methods.lstm.network import BOUNDARY, MASK, LanguageModel, syntactic_distance
from treelens.models.passes.batching import padded
from treelens.store.parquet import chunks

NO_DISTANCE = 0
"""For padding, and for the gaps of plain text. Real distances begin at 1."""


def gold_distances(heads: Sequence[int]) -> list[int]:
    """For each pair of neighbours, the height at which they first meet in a binary tree over the words.

    That tree joins a head to its right dependents and then to its left ones, the nearest first, so that a verb meets
    its object before its subject. The trees of several roots all meet just above the tallest.

    Example:
        >>> gold_distances([2, 3, 0, 5, 3])  # ((the cat) (saw (a dog)))
        [1, 3, 2, 1]
    """
    size = len(heads)
    dependents: list[list[int]] = [[] for _ in range(size + 1)]
    for word, head in enumerate(heads, 1):
        dependents[head].append(word)
    top_down = list(dependents[0])
    for word in top_down:  # it grows as it is read
        top_down += dependents[word]

    phrase_heads = np.arange(1, size + 1)  # for each word, the head of the largest phrase that it is in so far
    heights = [0] * (size + 1)
    distances = np.full(size - 1, NO_DISTANCE)
    for head in reversed(top_down):
        right = [word for word in dependents[head] if word > head]
        left = [word for word in reversed(dependents[head]) if word < head]
        for dependent in right + left:
            heights[head] = max(heights[head], heights[dependent]) + 1
            phrase_heads[phrase_heads == dependent] = head
            have_met = phrase_heads[:-1] == phrase_heads[1:]
            distances[have_met & (distances == NO_DISTANCE)] = heights[head]
    distances[distances == NO_DISTANCE] = max(heights) + 1
    return [int(distance) for distance in distances]


def ranking_loss(predicted: Tensor, gold: Tensor) -> Tensor:
    """The hinge loss on every pair of gaps whose gold distances differ, each sentence weighted by its gaps.

    Both are (sentences, gaps).
    """
    is_gap = gold != NO_DISTANCE
    is_higher = (gold[:, :, None] > gold[:, None]) & is_gap[:, None]
    hinges = torch.relu(1 - (predicted[:, :, None] - predicted[:, None])) * is_higher
    mean_hinges = hinges.sum((1, 2)) / is_higher.sum((1, 2)).clamp(min=1)
    return (mean_hinges * is_gap.sum(1)).sum()


_NO_TARGET = -1
_VALIDATION_BATCH = 64


@dataclass(frozen=True)
class EncodedSentence:
    """A sentence's ids, and the gold distance of each gap between them."""

    ids: Sequence[int]
    distances: Sequence[int] = ()

    @property
    def targets(self) -> list[int]:
        """What is predicted: each word, and the sentence's end."""
        return [*self.ids, BOUNDARY]


class Correlations(NamedTuple):
    """Spearman's correlation with the gold distances, averaged over sentences. None is for a part that it lacks."""

    best_layer: float | None
    split_head: float | None


class _Prediction(NamedTuple):
    """A batch's summed surprisal, and the (sentences, gaps) distances of each ordered layer and of the split head."""

    surprisal: Tensor
    layer_distances: list[Tensor]
    split_head_distances: Tensor | None


def _gap_distances(master_logits: Tensor) -> Tensor:
    """The gap before a word is judged on reading that word, and step 2 reads the second word."""
    return syntactic_distance(master_logits[:, 2:])


def _rank_correlations(batch: Sequence[EncodedSentence], predicted: Tensor) -> Iterator[float]:
    for sentence, padded_row in zip(batch, predicted.cpu().numpy(), strict=True):
        ranks = stats.rankdata([sentence.distances, padded_row[: len(sentence.distances)]], axis=1)
        yield np.corrcoef(ranks)[0, 1] if ranks[1].std() else 0.0


class Objective:
    """In training, `mask_rate` of the inputs become the mask symbol, so that the model knows it when it scores."""

    def __init__(self, model: LanguageModel, mask_rate: float, distance_weight: float) -> None:
        self._model = model
        self._mask_rate = mask_rate
        self._distance_weight = distance_weight
        self._device = model.output_bias.device

    def _predict(self, batch: Sequence[EncodedSentence]) -> _Prediction:
        model = self._model
        inputs = padded(([BOUNDARY, *sentence.ids] for sentence in batch), BOUNDARY, self._device)
        targets = padded((sentence.targets for sentence in batch), _NO_TARGET, self._device)
        if model.training:
            words = inputs[:, 1:]
            words[torch.rand(words.shape, device=self._device) < self._mask_rate] = MASK
        states, master_logits = model(inputs)
        split_logits = None if model.split_head is None else model.split_head(master_logits[-1])
        is_target = targets != _NO_TARGET
        return _Prediction(
            surprisal=model.surprisal(states[is_target], targets[is_target]).sum(),
            layer_distances=[_gap_distances(logits) for logits in master_logits],
            split_head_distances=None if split_logits is None else _gap_distances(split_logits),
        )

    def loss(self, batch: Sequence[EncodedSentence]) -> Tensor:
        prediction = self._predict(batch)
        if prediction.split_head_distances is None:
            return prediction.surprisal
        gold = padded((sentence.distances for sentence in batch), NO_DISTANCE, self._device)
        # In chunks erased, as Shen et al. count them, so that the hinge's margin is one chunk.
        chunks_erased = prediction.split_head_distances * self._model.shape.last_layer_chunks
        return prediction.surprisal + self._distance_weight * ranking_loss(chunks_erased, gold)

    @torch.no_grad()
    def _validate(self, batch: Sequence[EncodedSentence]) -> _Prediction:
        self._model.eval()
        prediction = self._predict(batch)
        self._model.train()
        return prediction

    def mean_surprisal(self, sentences: Sequence[EncodedSentence]) -> float:
        total = sum(float(self._validate(batch).surprisal) for batch in _validation_batches(sentences))
        return total / sum(len(sentence.targets) for sentence in sentences)

    def correlations(self, sentences: Sequence[EncodedSentence]) -> Correlations:
        by_layer: dict[int, list[float]] = defaultdict(list)
        of_split_head: list[float] = []
        rankable = [sentence for sentence in sentences if len(set(sentence.distances)) > 1]
        for batch in _validation_batches(rankable):
            prediction = self._validate(batch)
            for layer, distances in enumerate(prediction.layer_distances):
                by_layer[layer] += _rank_correlations(batch, distances)
            if prediction.split_head_distances is not None:
                of_split_head += _rank_correlations(batch, prediction.split_head_distances)
        return Correlations(
            best_layer=max((float(np.mean(values)) for values in by_layer.values()), default=None),
            split_head=float(np.mean(of_split_head)) if of_split_head else None,
        )


def _validation_batches(sentences: Sequence[EncodedSentence]) -> Iterator[list[EncodedSentence]]:
    return chunks(sorted(sentences, key=lambda sentence: len(sentence.ids)), _VALIDATION_BATCH)


def all_targets(sentences: Sequence[EncodedSentence]) -> list[int]:
    return [target for sentence in sentences for target in sentence.targets]


def unigram_surprisals(training: Sequence[EncodedSentence], vocabulary_size: int) -> Tensor:
    """Each id's surprisal, from its count in the training data plus one."""
    counts = np.bincount(all_targets(training), minlength=vocabulary_size) + 1
    return torch.tensor(-np.log(counts / counts.sum()))
