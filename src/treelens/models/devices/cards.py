"""GPUs: whether this process should have one, why torch may be unable to use it, and whose turn it is on each."""

import os
import random
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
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


def memory_of(index: int) -> int:
    """A card's, in bytes."""
    return int(torch.cuda.get_device_properties(index).total_memory)


_held_cards: ContextVar[tuple[int, ...]] = ContextVar("held_cards", default=())


def claim_cards(cards: Sequence[str], count: int = 1) -> dict[int, FileLock]:
    """Wait for `count` of the `cards` that no other treelens process on this host holds. Returns their locks, by place.

    It keeps none while it waits, or two processes could each hold a card that the other needs.
    """
    folder = cache_folder("locks")
    locks = [FileLock(folder / f"gpu-{os.uname().nodename}-{card.replace('/', '-')}.lock") for card in cards]
    waited = False
    while True:
        claimed = {}
        for place, lock in enumerate(locks):
            with suppress(Timeout):
                lock.acquire(blocking=False)
                claimed[place] = lock
            if len(claimed) == count:
                return claimed
        for lock in claimed.values():
            lock.release()
        if not waited:
            log.info("waiting for a free GPU")
        waited = True
        time.sleep(random.SystemRandom().uniform(0.3, 0.7))


def _card_name(index: int) -> str:
    """The processes of one SLURM allocation take turns. Two allocations share a card only if SLURM means them to."""
    name = str(torch.cuda.get_device_properties(index).uuid)
    return f"{name}-{os.environ['SLURM_JOB_ID']}" if "SLURM_JOB_ID" in os.environ else name


class Cards:
    """Whichever `count` GPUs are free when they are first held, and those same afterwards, since a model lies there."""

    def __init__(self, count: int = 1) -> None:
        self.count = count
        self.indices: tuple[int, ...] = ()

    @contextmanager
    def held(self) -> Iterator[None]:
        outer = _held_cards.get()  # a scorer inside a scorer must not wait for itself
        candidates = self.indices or range(torch.cuda.device_count())
        kept = tuple(index for index in outer if index in candidates)[: self.count]
        others = [index for index in candidates if index not in outer]
        with ExitStack() as afterwards:
            locks = claim_cards(list(map(_card_name, others)), self.count - len(kept)) if len(kept) < self.count else {}
            for lock in locks.values():
                afterwards.callback(lock.release)
            if locks:
                afterwards.callback(torch.cuda.empty_cache)  # the next process needs the memory as well as the lock
            claimed = tuple(others[place] for place in locks)
            self.indices = self.indices or (*kept, *claimed)
            afterwards.callback(_held_cards.reset, _held_cards.set((*outer, *claimed)))
            yield
