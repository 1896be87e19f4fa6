"""Where and in what precision a model runs, and what to do when memory runs out there."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import torch
from filelock import FileLock, Timeout
from torch import Tensor
from torch.nn import functional

from treelens.errors import TreelensError, choose, first_line, log
from treelens.models import cuda, session
from treelens.models.in_memory import InMemoryModel
from treelens.models.model import Model
from treelens.models.precision import exact_float32
from treelens.runtime import cache_folder

T = TypeVar("T")
R = TypeVar("R")

_held_card: ContextVar[int | None] = ContextVar("held_card", default=None)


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


def _card_name(index: int) -> str:
    """The processes of one SLURM allocation take turns. Two allocations share a card only if SLURM means them to."""
    name = str(torch.cuda.get_device_properties(index).uuid)
    return f"{name}-{os.environ['SLURM_JOB_ID']}" if "SLURM_JOB_ID" in os.environ else name


class _Card:
    """Whichever GPU is free when it is first held, and that same one afterwards, since a model lies there."""

    def __init__(self) -> None:
        self.index: int | None = None

    @contextmanager
    def held(self) -> Iterator[None]:
        outer = _held_card.get()
        if outer is not None and self.index in (None, outer):  # a scorer inside a scorer must not wait for itself
            self.index = outer
            yield
            return
        candidates = range(torch.cuda.device_count()) if self.index is None else [self.index]
        chosen, lock = claim_card([_card_name(index) for index in candidates])
        self.index = candidates[chosen]
        with ExitStack() as afterwards:
            afterwards.callback(lock.release)
            afterwards.callback(torch.cuda.empty_cache)  # the next process needs the memory as well as the lock
            afterwards.callback(_held_card.reset, _held_card.set(self.index))
            yield


def _choose_device(wanted: str, model: Model | None) -> torch.device:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise TreelensError(f"device 'cuda' was asked for, but torch sees no GPU: {cuda.why_no_gpu()}")
    if (
        isinstance(model, InMemoryModel)
        and model.device.type in ("cpu", "cuda")
        and wanted in ("auto", model.device.type)
    ):
        return model.device
    if wanted == "cpu":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        if cuda.was_granted_a_gpu():
            raise TreelensError(
                f"this job was granted a GPU, but torch sees none: {cuda.why_no_gpu()}; or set `device: cpu`"
            )
        return torch.device("cpu")
    card = _Card()
    session.hold(card.held)
    device = torch.device("cuda", card.index or 0)
    cuda.check_card(device)
    return device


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
        """A `model` in memory runs where it is, unless `device` names another kind of device.

        The current session holds the card's lock and torch's settings.
        """
        choose("precision", precision, ("float32", "bfloat16"))
        chosen = _choose_device(choose("device", device, ("auto", "cpu", "cuda")), model)
        session.hold(lambda: exact_float32(chosen))
        return cls(chosen, getattr(torch, precision))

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

    @property
    def mixes_sentences(self) -> bool:
        """Whether a batch of passes may span sentences. That fills a GPU, but a result's rounding depends on it."""
        return self.device.type != "cpu"

    def tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, device=self.device)

    def facts(self) -> dict[str, Any]:
        return {
            "device": torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else "cpu",
            "precision": str(self.dtype).removeprefix("torch."),
            "kernel": "onednn" if self.prepacks else "torch",
            "threads": torch.get_num_threads(),
        }


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or "allocate memory" in str(error)


def halving(work: Callable[[Sequence[T]], list[R]], batch: Sequence[T]) -> list[R]:
    """`work(batch)`, in halves and their halves if memory runs out."""
    try:
        return work(batch)
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        if len(batch) == 1:
            raise TreelensError(f"out of memory on a single sentence ({first_line(error)})") from None
    # Outside the handler, where the traceback no longer holds the failed attempt's tensors.
    log.warning("warning: out of memory on a batch of %d; halving it", len(batch))
    half = len(batch) // 2
    return halving(work, batch[:half]) + halving(work, batch[half:])
