"""Whether this process should have a GPU, and why torch may be unable to use it."""

import os
from pathlib import Path

import torch

from treelens.errors import TreelensError, first_line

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
