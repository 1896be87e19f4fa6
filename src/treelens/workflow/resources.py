"""How much memory and time a job asks for. Both follow its input, and grow with each attempt."""

import json
import math
import os
from pathlib import Path
from typing import Any

import psutil

from treelens.jobs.job import Job
from treelens.jobs.settings import ScoreSettings
from treelens.jobs.step import Resources, Workload
from treelens.registry.methods import METHODS

_TYPICAL_MODEL_MB = 700
_TYPICAL_TREEBANK_MB = 0.5
_START_UP_MINUTES = 10
_NOT_HELD_IN_MEMORY = ("model", "weights", "stored")


def machine_memory_mb() -> int:
    """What local jobs may use together: most of the machine's memory, or of a container's or an allocation's."""
    limits = [psutil.virtual_memory().total]
    container = Path("/sys/fs/cgroup/memory.max")
    if container.exists() and (limit := container.read_text().strip()).isdigit():
        limits.append(int(limit))
    if (allocation := os.environ.get("SLURM_MEM_PER_NODE", "")).isdigit() and int(allocation):
        limits.append(int(allocation) << 20)
    return int(0.9 * min(limits) / 1e6)


def _json(path: Path) -> dict[str, Any]:
    """An input that may be missing, damaged or from an earlier config, since Snakemake also asks before it is made."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _megabytes(path: Path) -> float:
    if path.name == "file.json":  # a pin stands for its files
        pin = _json(path)
        return sum(_megabytes(Path(pin["folder"], name)) for name in pin.get("files", []))
    if path.exists():
        return path.stat().st_size / 1e6
    return _TYPICAL_TREEBANK_MB if path.name == "treebank.parquet" else 0


def _shard_flops(job: Job[Any], root: Path) -> float | None:
    if "shards" not in job.inputs:
        return None
    flops = _json(root / job.inputs["shards"]).get("flops", [])
    return float(flops[job.settings.shard - 1]) if job.settings.shard <= len(flops) else None


def workload(job: Job[Any], root: Path) -> Workload:
    """Typical sizes stand in for inputs that are yet to be made."""
    data_mb = sum(_megabytes(root / path) for name, path in job.inputs.items() if name not in _NOT_HELD_IN_MEMORY)
    if "model" not in job.inputs:
        return Workload(data_mb, flops=_shard_flops(job, root))
    pin = _json(root / job.inputs["model"])
    config = _json(Path(pin["folder"], "config.json")) if "folder" in pin else {}
    return Workload(
        data_mb,
        model_mb=pin.get("weight_bytes", _TYPICAL_MODEL_MB * 1e6) / 1e6,
        flops=_shard_flops(job, root),
        stored_bytes=4 if config.get("dtype", config.get("torch_dtype")) == "float32" else 2,
        has_adapter=any(part["kind"] == "adapter" for part in pin.get("other_parts", [])),
    )


def needed(job: Job[Any], size: Workload) -> Resources:
    estimate = job.step.resources
    if isinstance(job.settings, ScoreSettings):
        estimate = METHODS[job.settings.system.method].resources or estimate
    return estimate(job.settings, size)


def memory_mb(job: Job[Any], root: Path, attempt: int) -> int:
    return math.ceil(needed(job, workload(job, root)).memory_mb * attempt)


def minutes(job: Job[Any], root: Path, attempt: int) -> int:
    return math.ceil((_START_UP_MINUTES + needed(job, workload(job, root)).minutes) * attempt)
