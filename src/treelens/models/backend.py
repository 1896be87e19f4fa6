"""Where and in what precision a model runs, and what to do when memory runs out there."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import torch
from filelock import FileLock, Timeout
from torch import Tensor
from torch.nn import functional

from treelens.errors import TreelensError, choose, first_line, log
from treelens.models.in_memory import InMemoryModel
from treelens.models.model import Model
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
def _claimed_card() -> tuple[int, FileLock | None]:
    """This process's GPU. The cache keeps the lock alive until the process ends."""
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
        unpacks = torch.equal(packed.to_dense(), inputs)
    except (AttributeError, RuntimeError):
        return False
    return unpacks and torch.allclose(result, functional.gelu(inputs @ inputs.T), rtol=0.02)


@dataclass(frozen=True)
class Backend:
    """`dtype` is that of the large matrix products. Everything else stays in float32."""

    device: torch.device
    dtype: torch.dtype

    @classmethod
    def select(cls, device: str = "auto", precision: str = "float32", model: Model | None = None) -> "Backend":
        """A `model` in memory runs where it is, unless `device` names another kind of device."""
        choose("precision", precision, ("float32", "bfloat16"))
        if choose("device", device, ("auto", "cpu", "cuda")) == "cuda" and not torch.cuda.is_available():
            raise TreelensError("device 'cuda' was asked for, but torch sees no GPU")
        dtype = getattr(torch, precision)
        if (
            isinstance(model, InMemoryModel)
            and model.device.type in ("cpu", "cuda")
            and device in ("auto", model.device.type)
        ):
            return cls(model.device, dtype)
        if device == "cpu" or not torch.cuda.is_available():
            return cls(torch.device("cpu"), dtype)
        index, _lock = _claimed_card()
        return cls(torch.device("cuda", index), dtype)

    def in_float32(self) -> "Backend":
        """For the vocabulary head, which is never rounded: CPMI is a small difference of two logits."""
        return Backend(self.device, torch.float32)

    @property
    def prepacks(self) -> bool:
        """Whether linear layers use oneDNN's kernel, which keeps each weight in a layout of its own."""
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
