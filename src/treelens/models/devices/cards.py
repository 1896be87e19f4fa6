"""GPUs: whether this process should have one, why torch may be unable to use it, and whose turn it is on each."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from treelens.errors import TreelensError, first_line, log
from treelens.runtime import cache_folder

_DRIVER_VERSION = Path("/sys/module/nvidia/version")
_OLDEST_DRIVERS = {"11": 450, "12": 525, "13": 580}
"""By CUDA's major version, from NVIDIA's guide to minor version compatibility."""
_NO_CARDS = ("", "-1", "NoDevFiles")


def was_granted_a_gpu() -> bool:
    """By SLURM. Elsewhere, CUDA_VISIBLE_DEVICES is often set for every program, whatever it needs."""
    if os.environ.get("SLURM_JOB_GPUS") or os.environ.get("SLURM_STEP_GPUS"):
        return True
    if os.environ.get("SLURM_GPUS_ON_NODE", "0") not in ("", "0"):
        return True
    return "SLURM_JOB_ID" in os.environ and os.environ.get("CUDA_VISIBLE_DEVICES", "") not in _NO_CARDS


def why_no_gpu() -> str:
    """The likely cause, with its cure."""
    cuda = torch.version.cuda
    if cuda is None:
        return f"torch {torch.__version__} is a CPU-only build, so install a CUDA build"
    if os.environ.get("CUDA_VISIBLE_DEVICES") in _NO_CARDS:
        return "CUDA_VISIBLE_DEVICES hides every card"
    if not _DRIVER_VERSION.is_file():
        return "no NVIDIA driver seems to be loaded here"
    driver, oldest = _DRIVER_VERSION.read_text().strip(), _OLDEST_DRIVERS.get(cuda.partition(".")[0], 0)
    if int(driver.partition(".")[0]) < oldest:
        return (
            f"driver {driver} is too old for this torch, whose CUDA {cuda} needs driver {oldest} or later, "
            "so install a build for an older CUDA"
        )
    return f"CUDA {cuda} does not start on driver {driver}, so check nvidia-smi, and that any container has the card"


def check_card(device: torch.device) -> None:
    """torch lists a card even if its build has no code for it, so run something there."""
    try:
        torch.ones(1, device=device).add_(1).item()
    except RuntimeError as error:
        if "no kernel image" not in str(error):
            raise TreelensError(f"the GPU does not work: {first_line(error)}") from None
        major, minor = torch.cuda.get_device_capability(device)
        raise TreelensError(
            f"torch {torch.__version__} does not support the {torch.cuda.get_device_name(device)} "
            f"(sm_{major}{minor}), so install a build that does, or set `device: cpu`"
        ) from None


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


class Card:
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
