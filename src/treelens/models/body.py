"""Any model of transformers, ready to run: with its prediction head, or without it and perhaps with other weights."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from treelens.errors import TreelensError
from treelens.models import library
from treelens.models.backend import Backend
from treelens.models.in_memory import InMemoryModel
from treelens.models.linear import accelerate
from treelens.models.model import Model

_KEEPS_ITS_WEIGHTS = "a model in memory is scored with its own weights; for random or fine-tuned ones, give its folder"


def _without_decoder(model: Any) -> Any:
    return model.get_encoder() if model.config.is_encoder_decoder else model


def load_body(checkpoint: Model, backend: Backend, changed: Mapping[str, Tensor] | None, **settings: Any) -> Any:
    """The model without its head; of an encoder-decoder model, the encoder. `changed` replaces some of its tensors."""
    if isinstance(checkpoint, InMemoryModel):
        if changed:
            raise TreelensError(_KEEPS_ITS_WEIGHTS)
        return _without_decoder(checkpoint.network(backend, **settings).base_model)
    model = library.load_model(checkpoint, "AutoModel", **settings)
    model.load_state_dict(changed or {}, strict=False)
    body = _without_decoder(model)
    accelerate(body, backend)
    return body.to(backend.device)


def load_with_head(checkpoint: Model, backend: Backend, auto_class: str) -> Any:
    """The model with its language-model head, as transformers' `auto_class` would load it."""
    if isinstance(checkpoint, InMemoryModel):
        model = checkpoint.network(backend)
        if model.get_output_embeddings() is None:
            raise TreelensError(f"model '{checkpoint.name}' lacks its language-model head; load it with {auto_class}")
        return model
    model = library.load_model(checkpoint, auto_class)
    accelerate(model, backend)
    return model.to(backend.device)


def random_weights(checkpoint: Model, seed: int) -> dict[str, Tensor]:
    """Every tensor as the architecture would have it before pretraining."""
    if isinstance(checkpoint, InMemoryModel):
        raise TreelensError(_KEEPS_ITS_WEIGHTS)
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        return dict(library.new_model(checkpoint).state_dict())
