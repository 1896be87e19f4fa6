"""Adam for exactly the tensors that train: fused for dense ones, and by row for an embedding table."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn


class Optimiser:
    """Updates those of a model's parameters that require gradients.

    Args:
        learning_rate: Gives the rate for a parameter's name.
        max_norm: The largest norm that the whole gradient may have.
        weight_decay: By the name of a dense parameter, the decay that AdamW would give it.
    """

    def __init__(
        self,
        model: nn.Module,
        learning_rate: Callable[[str], float],
        max_norm: float,
        weight_decay: Mapping[str, float] | None = None,
    ) -> None:
        self.parameters = {name: tensor for name, tensor in model.named_parameters() if tensor.requires_grad}
        self._learning_rate = learning_rate
        self._max_norm = max_norm
        embeddings = [module for module in model.modules() if isinstance(module, nn.Embedding)]
        sparse_ids = {id(embedding.weight) for embedding in embeddings if embedding.sparse}
        dense_groups: list[dict[str, Any]] = []
        sparse_groups: list[dict[str, Any]] = []
        for name, tensor in self.parameters.items():  # a group each, which carries its name
            groups = sparse_groups if id(tensor) in sparse_ids else dense_groups
            groups.append({"params": [tensor], "lr": learning_rate(name), "name": name})
        for group in dense_groups:
            group["weight_decay"] = (weight_decay or {}).get(group["name"], 0)
        self._adams: list[torch.optim.Optimizer] = [torch.optim.AdamW(dense_groups, fused=True)]
        if sparse_groups:
            self._adams.append(torch.optim.SparseAdam(sparse_groups))

    def scale_rates(self, factor: float) -> None:
        """Set each learning rate to `factor` times its first value."""
        for adam in self._adams:
            for group in adam.param_groups:
                group["lr"] = factor * self._learning_rate(group["name"])

    def accumulate(self, loss: Tensor) -> None:
        """Unlike `backward`, this adds nothing if memory runs out midway, so the batch can be redone in halves."""
        tensors = list(self.parameters.values())
        for tensor, gradient in zip(tensors, torch.autograd.grad(loss, tensors), strict=True):
            gradient = gradient.coalesce() if gradient.is_sparse else gradient.contiguous()
            tensor.grad = gradient if tensor.grad is None else tensor.grad + gradient

    def clip(self) -> float:
        """Scale the gradient down to the largest norm allowed, and return the norm that it had."""
        gradients = []
        for tensor in self.parameters.values():
            assert tensor.grad is not None
            if tensor.grad.is_sparse:
                tensor.grad = tensor.grad.coalesce()
            gradients.append(tensor.grad.values() if tensor.grad.is_sparse else tensor.grad)
        norm = float(nn.utils.get_total_norm(gradients))
        if norm > self._max_norm:
            for gradient in gradients:
                gradient.mul_(self._max_norm / norm)
        return norm

    def step(self) -> None:
        for adam in self._adams:
            adam.step()
            adam.zero_grad()

    def state_dict(self) -> dict[str, Tensor]:
        """All that resuming needs, flat for safetensors: each parameter's `weight.NAME`, `step.NAME` and moments."""
        tensors: dict[str, Tensor] = {f"weight.{name}": tensor for name, tensor in self.parameters.items()}
        for adam in self._adams:
            saved = adam.state_dict()
            for group in saved["param_groups"]:
                (index,) = group["params"]
                for key, value in saved["state"][index].items():
                    tensors[f"{key}.{group['name']}"] = torch.as_tensor(value)
        return tensors

    @torch.no_grad()
    def load_state_dict(self, tensors: Mapping[str, Tensor]) -> None:
        """The reverse of `state_dict`. It sets the model's parameters too."""
        for name, parameter in self.parameters.items():
            parameter.copy_(tensors[f"weight.{name}"])
        for adam in self._adams:
            saved = adam.state_dict()
            for group in saved["param_groups"]:
                (index,), name = group["params"], group["name"]
                saved["state"][index] = {
                    "step": int(tensors[f"step.{name}"]),  # as SparseAdam has it; Adam makes its own tensor of it
                    "exp_avg": tensors[f"exp_avg.{name}"].clone(),
                    "exp_avg_sq": tensors[f"exp_avg_sq.{name}"].clone(),
                }
            adam.load_state_dict(saved)
