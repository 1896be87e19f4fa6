"""Any model of transformers without its prediction head, with its own weights or with others."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from treelens.models import library
from treelens.models.backend import Backend
from treelens.models.checkpoint import Checkpoint
from treelens.models.linear import accelerate


def load_body(checkpoint: Checkpoint, backend: Backend, changed: Mapping[str, Tensor] | None, **settings: Any) -> Any:
    """Of an encoder-decoder model, the encoder. `changed` replaces some of its tensors."""
    model = library.load_model(checkpoint, "AutoModel", **settings)
    model.load_state_dict(changed or {}, strict=False)
    body = model.get_encoder() if model.config.is_encoder_decoder else model
    accelerate(body, backend)
    return body.to(backend.device)


def random_weights(checkpoint: Checkpoint, seed: int) -> dict[str, Tensor]:
    """Every tensor as the architecture would have it before pretraining."""
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        return dict(library.new_model(checkpoint).state_dict())
