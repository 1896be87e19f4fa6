"""For each layer, a linear map under which distances are path lengths, and a linear classifier of relations."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from treelens import upgrade
from treelens.core.system import FedInput
from treelens.evaluation.statistics import FEWEST_TO_CHOOSE
from treelens.store.scores import Labelling
from treelens.store.weights import load_weights

ROOT = 0
"""The class of a root. The relations' classes follow it."""


class StructuralProbe(nn.Module):
    """The layers share nothing, so a layer's probe is the same whichever others are trained beside it.

    Attributes:
        mean, spread: Of each dimension in the training set. Dividing them out keeps the probe linear, and lets one
            learning rate suit models whose states differ in size by orders of magnitude.
    """

    mean: Tensor
    spread: Tensor

    def __init__(self, layers: Sequence[int], width: int, rank: int, relations: Sequence[str], seed: int = 0) -> None:
        super().__init__()
        self.relations = np.array(relations, str)
        self.register_buffer("mean", torch.zeros(len(layers), 1, width))
        self.register_buffer("spread", torch.ones(len(layers), 1, width))
        # Two unrelated words then start about four edges apart.
        deviation = np.sqrt(2 / (width * rank))
        projections = [np.random.default_rng([seed, layer]).normal(0, deviation, (width, rank)) for layer in layers]
        self.projection = nn.Parameter(torch.from_numpy(np.stack(projections)).float())
        self.classifier = nn.Parameter(torch.zeros(len(layers), width, 1 + len(relations)))
        self.bias = nn.Parameter(torch.zeros(len(layers), 1, 1 + len(relations)))

    def standardised(self, states: Tensor) -> Tensor:
        return (states - self.mean).div_(self.spread)

    def forward(self, standardised: Tensor) -> tuple[Tensor, Tensor]:
        """From (layers, words, width) to points of shape (layers, words, rank), and the classes' log probabilities."""
        return standardised @ self.projection, (standardised @ self.classifier + self.bias).log_softmax(2)

    @torch.inference_mode()
    def predict(self, states: Tensor) -> tuple[np.ndarray, Labelling]:
        """For one sentence: minus the (layers, words, words) squared distances, and its labels."""
        points, log_probabilities = self.forward(self.standardised(states))
        distances = torch.cdist(points, points, compute_mode="donot_use_mm_for_euclid_dist") ** 2
        best_other_class = log_probabilities[:, :, ROOT + 1 :].argmax(2).numpy()
        return -distances.numpy(), Labelling(self.relations[best_other_class], log_probabilities[:, :, ROOT].numpy())


def squared_distances(points: Tensor) -> Tensor:
    """From (layers, words, rank), by one product, which is quicker to train through than all the differences."""
    products = points @ points.mT
    norms = products.diagonal(0, 1, 2)
    return norms[:, :, None] + norms[:, None, :] - 2 * products


WEIGHTS_KIND = "structural_probe"


@dataclass(frozen=True)
class StructuralProbeHeader:
    """What is stored with its weights.

    Attributes:
        model, variant, seed, model_sha256: Whose states it reads. Only random weights have a seed.
        validated_layer: The one of its `layers` that found the most edges in the validation sentences.
        gold_trees: How many it used, with any that it kept back for validation, but no treebank under `validation`.
        trained_on: The marks of those sentences and of their translations.
        fed: What the model was fed.
        validation_sentences: How many sentences that was.
        control_seed: If it learnt from control trees, what drew them.
    """

    model: str | None
    variant: str
    seed: int | None
    model_sha256: list[str]
    layers: list[int]
    validated_layer: int
    relations: list[str]
    gold_trees: int
    trained_on: list[str]
    fed: FedInput | None = None
    validation_sentences: int | None = None
    control_seed: int | None = None

    @property
    def chosen_layer(self) -> int | None:
        """`validated_layer`, unless too few sentences chose it."""
        sentences = self.validation_sentences or upgrade.validation_sentences(self.gold_trees)
        return self.validated_layer if sentences >= FEWEST_TO_CHOOSE or len(self.layers) == 1 else None


def load_probe(path: Path) -> tuple[StructuralProbe, StructuralProbeHeader]:
    weights = load_weights(path, WEIGHTS_KIND)
    header = weights.header(StructuralProbeHeader)
    _, width, rank = weights.tensors["projection"].shape
    probe = StructuralProbe(header.layers, width, rank, header.relations)
    probe.load_state_dict(weights.tensors)
    return probe, header
