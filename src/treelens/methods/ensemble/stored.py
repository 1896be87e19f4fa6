"""ensemble.json: text with nothing of the machine in it, so that it can be shared and bundled as it is."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import torch

from treelens.core.input_format import FedInput
from treelens.errors import TreelensError
from treelens.jobs.job import from_json
from treelens.methods.ensemble.network import Ensemble
from treelens.store.files import check_version

FORMAT_VERSION = 1


class SelectionTreebank(NamedTuple):
    name: str
    release: str | None
    licence: str | None


@dataclass(frozen=True)
class EnsembleHeader:
    """What is stored with an ensemble's weights.

    Attributes:
        model, variant, seed, revision, model_sha256: Whose heads it weighs. Only random weights have a seed.
        gold_trees: How many it learnt from, among each treebank's first `selection_positions`.
        trained_on: The marks of those sentences and of their translations.
        fed: What the model was fed.
    """

    model: str | None
    variant: str
    seed: int | None
    revision: str | None
    model_sha256: list[str]
    treebanks: list[SelectionTreebank]
    selection_positions: int
    gold_trees: int
    channels: int
    trained_on: list[str]
    fed: FedInput | None = None


def as_json(ensemble: Ensemble, header: EnsembleHeader) -> str:
    """With a line for each key."""
    weights = {name: tensor.double().round(decimals=5).tolist() for name, tensor in ensemble.state_dict().items()}
    content = {"kind": "ensemble", "format_version": FORMAT_VERSION} | asdict(header) | {"weights": weights}
    if header.fed is None:  # as in the bundled file, whose checksum is in its users' records
        del content["fed"]
    lines = [f"{json.dumps(key)}: {json.dumps(value, separators=(',', ':'))}" for key, value in content.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def load_ensemble(path: Path) -> tuple[Ensemble, EnsembleHeader]:
    try:
        content = json.loads(path.read_bytes())
        check_version(path, content["format_version"], FORMAT_VERSION)
        header = from_json(EnsembleHeader, content)
        ensemble = Ensemble(header.channels)
        ensemble.load_state_dict({name: torch.tensor(values) for name, values in content["weights"].items()})
    except (ValueError, KeyError, TypeError, RuntimeError):
        raise TreelensError(f"{path} is not a treelens ensemble, or is damaged") from None
    return ensemble, header
