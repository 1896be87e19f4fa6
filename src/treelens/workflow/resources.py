"""What a job asks for, and how much memory this machine can give.

Threads, memory and time follow a job's input, and the last two grow with each attempt.
"""

import json
import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import psutil

from treelens.plan.job import Job
from treelens.plan.method import METHODS
from treelens.plan.settings import ScoreSettings
from treelens.plan.steps import Resources, Workload

_TYPICAL_MODEL_MB = 700
_TYPICAL_TREEBANK_MB = 0.5
_START_UP_MINUTES = 10
_NOT_HELD_IN_MEMORY = ("model", "weights", "stored")
_SMALL_MODEL_MB = 50
_BRIEF_MINUTES = 0.5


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


def threads(job: Job[Any], root: Path, configured: int) -> int:
    """Brief work with a small model is mostly the import of torch, during which further cores would stand idle."""
    size = workload(job, root)
    if 0 < size.model_mb < _SMALL_MODEL_MB and needed(job, size).minutes < _BRIEF_MINUTES:
        return 1
    return job.step.thread_count(job.settings, configured)


def cgroup_limits(membership: Path, mount: Path) -> Iterator[int]:
    """In bytes, the limits of the process's cgroup and of each one above it, under cgroup v1 or v2."""
    if not membership.exists():  # not Linux
        return
    for line in membership.read_text().splitlines():
        _, controllers, group_path = line.split(":", 2)
        if not controllers:
            hierarchy, file_name = mount, "memory.max"
        elif "memory" in controllers.split(","):
            hierarchy, file_name = mount / controllers, "memory.limit_in_bytes"
        else:
            continue
        # A container may see its own group at the top, while the path still names it as the host does.
        group = Path(group_path.lstrip("/"))
        for folder in (group, *group.parents):
            file = hierarchy / folder / file_name
            if os.access(file, os.R_OK) and (limit := file.read_text().strip()).isdigit():
                yield int(limit)


def slurm_limits(environment: Mapping[str, str]) -> Iterator[int]:
    """In bytes, what the surrounding allocation has on this node. To SLURM, 0 means all of the node's memory."""
    if per_node := int(environment.get("SLURM_MEM_PER_NODE") or 0):
        yield per_node * 2**20
    per_cpu = int(environment.get("SLURM_MEM_PER_CPU") or 0)
    cpus = int(environment.get("SLURM_CPUS_ON_NODE") or 0)
    if per_cpu and cpus:
        yield per_cpu * cpus * 2**20


def machine_memory_mb() -> int:
    """What local jobs may use together: most of the tightest limit."""
    limits = [
        psutil.virtual_memory().total,
        *cgroup_limits(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")),
        *slurm_limits(os.environ),
    ]
    return int(0.9 * min(limits) / 1e6)
