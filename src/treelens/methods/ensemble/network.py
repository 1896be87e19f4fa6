"""A weighted sum of attention heads, read as each word's probability of having each other word as its head."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from treelens.errors import TreelensError
from treelens.store.files import check_version

FORMAT_VERSION = 1


class Ensemble(nn.Module):
    """Linear in features of each head's matrix A. It takes √A, which survives half precision where A would not."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        # For a pair of words: (dependent to head, head to dependent) × (on either side, on the left less the right).
        self.pairs = nn.Parameter(torch.zeros(3, 4, channels))
        self.roots = nn.Parameter(torch.zeros(3, channels))
        self.heads = nn.Parameter(torch.zeros(3, channels))

    def forward(self, roots: Tensor) -> Tensor:
        """From (channels, n, n) to (n, n) log probabilities of [dependent, head]; the diagonal is the root."""
        size, attention = roots.shape[1], roots * roots
        features = [roots, (roots + 1e-4).log_().div_(3).add_(1), (attention @ attention).sqrt_()]
        weighed = torch.stack([own @ feature.flatten(1) for own, feature in zip(self.pairs, features, strict=True)])
        forward, backward, left_forward, left_backward = weighed.sum(0).view(4, size, size)
        places = torch.arange(size)
        scores: Tensor = forward + backward.T + (left_forward + left_backward.T) * (places[:, None] - places).sign()
        # How much attention a word gets, gives and keeps says whether it is anyone's head at all.
        of_words = torch.stack([attention.sum(1).sqrt(), attention.sum(2).sqrt(), roots.diagonal(0, 1, 2)])
        scores = scores + torch.einsum("fc,fcw->w", self.heads, of_words)
        own = torch.stack([feature.diagonal(0, 1, 2) for feature in features])
        return scores.diagonal_scatter(torch.einsum("fc,fcw->w", self.roots, own)).log_softmax(1)


def as_json(ensemble: Ensemble, about: Mapping[str, Any]) -> str:
    """Text with nothing of the machine in it, so that it can be shared and bundled as it is."""
    weights = {name: tensor.double().round(decimals=5).tolist() for name, tensor in ensemble.state_dict().items()}
    content = {"kind": "ensemble", "format_version": FORMAT_VERSION, **about, "weights": weights}
    lines = [f"{json.dumps(key)}: {json.dumps(value, separators=(',', ':'))}" for key, value in content.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def load_ensemble(path: Path) -> tuple[Ensemble, dict[str, Any]]:
    try:
        about = json.loads(path.read_bytes())
        check_version(path, about["format_version"], FORMAT_VERSION)
        ensemble = Ensemble(about["channels"])
        ensemble.load_state_dict({name: torch.tensor(values) for name, values in about.pop("weights").items()})
    except (ValueError, KeyError, TypeError, RuntimeError):
        raise TreelensError(f"{path} is not a treelens ensemble, or is damaged") from None
    return ensemble, about
