"""Where and in what precision a model runs, and the fastest linear kernel that is safe there."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar, cast

import torch
from filelock import FileLock, Timeout
from torch import Tensor
from torch.nn import functional

from treelens.errors import TreelensError, choose, first_line, log
from treelens.runtime import cache_folder

T = TypeVar("T")
R = TypeVar("R")


def claim_card(cards: Sequence[str]) -> tuple[int, FileLock]:
    """Wait for one of `cards` that no other treelens process on this host holds. It is ours until the lock goes."""
    folder = cache_folder("locks")
    locks = [FileLock(folder / f"gpu-{os.uname().nodename}-{card.replace('/', '-')}.lock") for card in cards]
    waited = False
    while True:
        for index, lock in enumerate(locks):
            try:
                lock.acquire(blocking=False)
            except Timeout:
                continue
            return index, lock
        if not waited:
            log.info("waiting for a free GPU")
        waited = True
        time.sleep(0.5)


@cache
def _own_card() -> tuple[int, FileLock | None]:
    if {"SLURM_JOB_GPUS", "SLURM_STEP_GPUS"} & set(os.environ) and torch.cuda.device_count() == 1:
        return 0, None  # SLURM gave this job the card
    return claim_card([str(torch.cuda.get_device_properties(i).uuid) for i in range(torch.cuda.device_count())])


def _wants_onednn() -> bool:
    """It wins by using AVX-512 where torch's default kernel does not. With AVX2 alone, the default is faster."""
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and not os.environ.get("TREELENS_PLAIN_KERNELS")


@cache
def _has_onednn(dtype: torch.dtype) -> bool:
    """These operators are private to torch, so try them before trusting them."""
    inputs = torch.arange(32, dtype=dtype).view(4, 8) / 8
    try:
        packed = torch.ops.mkldnn._reorder_linear_weight(inputs, 4)
        result = torch.ops.mkldnn._linear_pointwise(inputs, packed, None, "gelu", [], "none")
    except (AttributeError, RuntimeError):
        return False
    return torch.allclose(result, functional.gelu(inputs @ inputs.T), rtol=0.02)


@dataclass(frozen=True)
class Backend:
    """`dtype` is that of the large matrix products. Everything else stays in float32."""

    device: torch.device
    dtype: torch.dtype

    @classmethod
    def select(cls, device: str = "auto", precision: str = "float32") -> "Backend":
        choose("precision", precision, ("float32", "bfloat16"))
        if choose("device", device, ("auto", "cpu", "cuda")) == "cuda" and not torch.cuda.is_available():
            raise TreelensError("device 'cuda' was asked for, but torch sees no GPU")
        on_gpu = device != "cpu" and torch.cuda.is_available()
        return cls(torch.device("cuda", _own_card()[0]) if on_gpu else torch.device("cpu"), getattr(torch, precision))

    @property
    def prepacks(self) -> bool:
        return self.device.type == "cpu" and _wants_onednn() and _has_onednn(self.dtype)

    @property
    def token_budget(self) -> int:
        """Pieces in a batch: on a CPU, few enough that a layer's activations stay in the last-level cache."""
        return 1024 if self.device.type == "cpu" else 32768

    def tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, device=self.device)

    def facts(self) -> dict[str, Any]:
        return {
            "device": torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else "cpu",
            "precision": str(self.dtype).removeprefix("torch."),
            "kernel": "onednn" if self.prepacks else "torch",
            "threads": torch.get_num_threads(),
        }


class Linear(torch.nn.Module):
    """A linear layer for inference, optionally followed by GELU. Its output has the backend's dtype."""

    def __init__(self, weight: Tensor, bias: Tensor | None, backend: Backend, gelu: bool = False) -> None:
        super().__init__()
        self._gelu, self._packed, self._dtype = gelu, backend.prepacks, backend.dtype
        # bfloat16 hardware sums in float32 too, and without it torch's own fallback is several times slower.
        self._summed_in = torch.float32 if backend.device.type == "cpu" and not self._packed else backend.dtype
        self.bias = None if bias is None else self._rounded(bias.detach().to(backend.device))
        self.weight = self._rounded(weight.detach().to(backend.device)).contiguous()
        if self._packed:
            self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight, backend.token_budget)

    def _rounded(self, values: Tensor) -> Tensor:
        return values.to(self._dtype).to(self._summed_in)

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = self._rounded(inputs)
        if not self._packed:
            outputs = functional.linear(inputs, self.weight, self.bias)
            return (functional.gelu(outputs) if self._gelu else outputs).to(self._dtype)
        then: tuple[str, list[float], str] = ("gelu", [], "none") if self._gelu else ("none", [], "")
        return cast(Tensor, torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), self.weight, self.bias, *then))


def tune(model: torch.nn.Module, backend: Backend) -> None:
    """Give any transformers model the backend's linear kernel, in place."""
    model.to(backend.device)
    if backend.dtype == torch.float32 and not backend.prepacks:
        return
    head = model.get_output_embeddings()  # type: ignore[operator]
    for parent in list(model.modules()):
        for name, child in list(parent.named_children()):
            transposed = type(child).__name__ == "Conv1D"  # GPT-2's linear layer
            if transposed or type(child) is torch.nn.Linear:
                weight: Any = child.weight
                own = Backend(backend.device, torch.float32) if child is head else backend
                tuned = Linear(weight.T if transposed else weight, child.bias, own)  # type: ignore[arg-type]
                tuned.register_forward_hook(lambda _module, _inputs, outputs: outputs.float())
                setattr(parent, name, tuned)


def halving(work: Callable[[Sequence[T]], list[R]], batch: Sequence[T]) -> list[R]:
    """`work(batch)`, in halves and their halves if memory runs out."""
    try:
        return work(batch)
    except (RuntimeError, MemoryError) as error:
        if not isinstance(error, torch.OutOfMemoryError | MemoryError) and "allocate memory" not in str(error):
            raise
        if len(batch) == 1:
            raise TreelensError(f"out of memory on a single sentence ({first_line(error)})") from None
    # Outside the handler, where the traceback no longer holds the failed attempt's tensors.
    log.warning("warning: out of memory on a batch of %d; halving it", len(batch))
    half = len(batch) // 2
    return halving(work, batch[:half]) + halving(work, batch[half:])
