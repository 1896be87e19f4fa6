"""Adam for exactly the tensors that train: fused for dense ones, and by row for an embedding table."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn


class Optimiser:
    """`rate` gives the learning rate for a parameter's name."""

    def __init__(self, model: nn.Module, rate: Callable[[str], float], max_norm: float) -> None:
        self.parameters = {name: tensor for name, tensor in model.named_parameters() if tensor.requires_grad}
        self._rate, self._max_norm = rate, max_norm
        by_row = {id(module.weight) for module in model.modules() if isinstance(module, nn.Embedding) and module.sparse}
        groups: dict[bool, list[dict[str, Any]]] = {False: [], True: []}
        for name, tensor in self.parameters.items():
            groups[id(tensor) in by_row].append({"params": [tensor], "lr": rate(name), "name": name})
        self._adams: list[torch.optim.Optimizer] = [torch.optim.Adam(groups[False], fused=True)]
        self._adams += [torch.optim.SparseAdam(groups[True])] if groups[True] else []

    def scale_rates(self, factor: float) -> None:
        for adam in self._adams:
            for group in adam.param_groups:
                group["lr"] = factor * self._rate(group["name"])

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

    def state(self) -> dict[str, Tensor]:
        """Everything that resuming needs: the trained tensors, and Adam's moments and step counts."""
        state: dict[str, Tensor] = {f"weight.{name}": tensor for name, tensor in self.parameters.items()}
        for adam in self._adams:
            for group in adam.param_groups:
                for key, value in adam.state[group["params"][0]].items():
                    state[f"{key}.{group['name']}"] = torch.as_tensor(value)
        return state

    @torch.no_grad()
    def restore(self, state: Mapping[str, Tensor]) -> None:
        for adam in self._adams:
            for group in adam.param_groups:
                name, (tensor,) = group["name"], group["params"]
                tensor.copy_(state[f"weight.{name}"])
                own = {k: state[f"{k}.{name}"].to(tensor.device, copy=True) for k in ("step", "exp_avg", "exp_avg_sq")}
                adam.state[tensor] = own if isinstance(adam, torch.optim.Adam) else {**own, "step": int(own["step"])}
