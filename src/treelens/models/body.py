"""Any model of transformers, ready to run: with its prediction head, or without it and perhaps with other weights."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from treelens.errors import TreelensError
from treelens.models import library
from treelens.models.backend import Backend
from treelens.models.in_memory import InMemoryModel
from treelens.models.linear import accelerate
from treelens.models.model import Model

_KEEPS_ITS_WEIGHTS = "a model in memory is scored with its own weights; for random or fine-tuned ones, give its folder"


def _without_decoder(model: Any) -> Any:
    return model.get_encoder() if model.config.is_encoder_decoder else model


def _in_float32(module: nn.Module, inputs: Any, output: Tensor) -> Tensor:
    return output.float()


def _prepared(model: Any, backend: Backend) -> Any:
    """Whatever type its weights are held in, all that passes between its modules is float32."""
    accelerate(model, backend)
    for module in model.modules():
        if type(module) is nn.Embedding and module.weight.dtype == torch.bfloat16:
            module.register_forward_hook(_in_float32)
            continue
        for name, parameter in list(module.named_parameters(recurse=False)):
            if parameter.dtype == torch.bfloat16:  # tied to such a table, in a module that we do not know
                setattr(module, name, nn.Parameter(parameter.float()))
    return model.to(backend.device)


def load_body(checkpoint: Model, backend: Backend, changed: Mapping[str, Tensor] | None, **settings: Any) -> Any:
    """The model without its head; of an encoder-decoder model, the encoder. `changed` replaces some of its tensors."""
    if isinstance(checkpoint, InMemoryModel):
        if changed:
            raise TreelensError(_KEEPS_ITS_WEIGHTS)
        return _without_decoder(checkpoint.network(backend, **settings).base_model)
    model = library.load_model(checkpoint, "AutoModel", backend, as_stored=not changed, **settings)
    model.load_state_dict(changed or {}, strict=False)
    return _prepared(_without_decoder(model), backend)


def load_with_head(checkpoint: Model, backend: Backend, auto_class: str) -> Any:
    """The model with its language-model head, as transformers' `auto_class` would load it."""
    if isinstance(checkpoint, InMemoryModel):
        model = checkpoint.network(backend)
        if model.get_output_embeddings() is None:
            raise TreelensError(f"model '{checkpoint.name}' lacks its language-model head; load it with {auto_class}")
        return model
    return _prepared(library.load_model(checkpoint, auto_class, backend), backend)


def random_weights(checkpoint: Model, seed: int) -> dict[str, Tensor]:
    """Every tensor as the architecture would have it before pretraining."""
    if isinstance(checkpoint, InMemoryModel):
        raise TreelensError(_KEEPS_ITS_WEIGHTS)
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        return dict(library.new_model(checkpoint).state_dict())
