"""A trained probe's file."""

from dataclasses import dataclass
from pathlib import Path

from treelens.core.input_format import FedInput
from treelens.methods.structural_probe.network import Probe
from treelens.store.weights import load_weights

WEIGHTS_KIND = "structural_probe"


@dataclass(frozen=True)
class ProbeHeader:
    """What is stored with its weights.

    Attributes:
        model, variant, seed, model_sha256: Whose states it reads. Only random weights have a seed.
        validated_layer: The one of its `layers` that found the most edges in the validation sentences.
        gold_trees: How many it used, those for validation included.
        trained_on: The marks of those sentences and of their translations.
        fed: What the model was fed.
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


def load_probe(path: Path) -> tuple[Probe, ProbeHeader]:
    weights = load_weights(path, WEIGHTS_KIND)
    header = weights.header(ProbeHeader)
    _, width, rank = weights.tensors["projection"].shape
    probe = Probe(header.layers, width, rank, header.relations)
    probe.load_state_dict(weights.tensors)
    return probe, header
