"""Puts each weight on its device and in its type as transformers loads it, so that no other copy is ever whole."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from treelens.models.linear import holds_experts, is_linear


@dataclass(frozen=True)
class Placement:
    """Where weights go, and which of them are held in bfloat16. All others are held in float32.

    Attributes:
        linear_layers: Those that `accelerate` would round in any case, and the experts of a mixture.
        vocabulary_tables: The embeddings and the head. They are never rounded, so only if they are stored that way.
    """

    device: torch.device
    vocabulary_size: int
    linear_layers: bool = False
    vocabulary_tables: bool = False

    def _is_narrow(self, module: nn.Module, name: str, weight: Tensor) -> bool:
        if holds_experts(module) and weight.ndim > 1:
            return self.linear_layers
        if name != "weight":
            return False
        if self.vocabulary_size not in weight.shape:
            return self.linear_layers and is_linear(module)
        return self.vocabulary_tables and type(module) in (nn.Linear, nn.Embedding)

    def _place(self, module: nn.Module, name: str, parameter: nn.Parameter | None) -> nn.Parameter | None:
        """transformers first builds a model of empty tensors, and then reads each one in the type that it has there."""
        if parameter is None:
            return None
        if parameter.is_meta:
            if self._is_narrow(module, name, parameter):
                parameter.data = parameter.data.bfloat16()
            return None
        moved = parameter.to(self.device)
        if moved is parameter:  # as it is when it is tied to a second module
            return None
        placed = nn.Parameter(moved.detach(), parameter.requires_grad)
        vars(placed).update(vars(parameter))  # transformers marks what it has loaded, and initialises the rest
        return placed

    @contextmanager
    def while_loading(self) -> Iterator[None]:
        hook: Any = self._place  # torch's annotation forgets that a hook may return a replacement
        handle = nn.modules.module.register_module_parameter_registration_hook(hook)
        try:
            yield
        finally:
            handle.remove()


def is_stored_in_bfloat16(tensors: Mapping[str, Any], vocabulary_size: int) -> bool:
    """Whether the vocabulary's tables are, among these slices of safetensors files."""
    tables = [tensor for tensor in tensors.values() if vocabulary_size in tensor.get_shape()]
    return {table.get_dtype() for table in tables if len(table.get_shape()) == 2} == {"BF16"}
