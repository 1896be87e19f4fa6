"""A weighted sum of attention heads, and its file: text with nothing of the machine in it, which can be shared."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from treelens.core.system import FedInput
from treelens.errors import TreelensError
from treelens.plan.job import from_json
from treelens.store.files import check_version

_FEATURES = 3


class Ensemble(nn.Module):
    """Linear in features of each attention head's matrix A. Every parameter's last axis runs over those heads.

    Attributes:
        pairs: For each of √A, log A and √(A·A), the weights of a pair of words: from dependent to head and from head
            to dependent, and then both again, added if the head is on the left and subtracted if it is on the right.
        roots: For the same features' diagonals, which say whether a word is a root.
        heads: For how much attention a word gets, gives and keeps, which say whether it is anyone's head at all.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.pairs = nn.Parameter(torch.zeros(_FEATURES, 4, channels))
        self.roots = nn.Parameter(torch.zeros(_FEATURES, channels))
        self.heads = nn.Parameter(torch.zeros(3, channels))

    def _pair_scores(self, features: list[Tensor]) -> Tensor:
        size = features[0].shape[1]
        by_feature = [weights @ feature.flatten(1) for weights, feature in zip(self.pairs, features, strict=True)]
        forward, backward, sided_forward, sided_backward = torch.stack(by_feature).sum(0).view(4, size, size)
        places = torch.arange(size)
        side = (places[:, None] - places).sign()
        scores: Tensor = forward + backward.T + (sided_forward + sided_backward.T) * side
        return scores

    def forward(self, sqrt_attention: Tensor) -> Tensor:
        """From (channels, n, n) to (n, n) log probabilities of [dependent, head]; the diagonal is the root.

        It takes √A, which survives half precision where A would not.
        """
        attention = sqrt_attention * sqrt_attention
        scaled_log = (sqrt_attention + 1e-4).log_().div_(3).add_(1)
        two_steps = (attention @ attention).sqrt_()
        features = [sqrt_attention, scaled_log, two_steps]
        scores = self._pair_scores(features)

        gets, gives, keeps = attention.sum(1).sqrt(), attention.sum(2).sqrt(), sqrt_attention.diagonal(0, 1, 2)
        scores = scores + torch.einsum("fc,fcw->w", self.heads, torch.stack([gets, gives, keeps]))
        diagonals = torch.stack([feature.diagonal(0, 1, 2) for feature in features])
        root_scores = torch.einsum("fc,fcw->w", self.roots, diagonals)
        return scores.diagonal_scatter(root_scores).log_softmax(1)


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
    """The content of ensemble.json, with a line for each key."""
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
