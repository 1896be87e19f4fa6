"""What a job asks for. Threads, memory and time follow its input, and the last two grow with each attempt."""

import json
import math
from pathlib import Path
from typing import Any

from treelens.jobs.job import Job
from treelens.jobs.settings import ScoreSettings
from treelens.jobs.step import Resources, Workload
from treelens.registry.methods import METHODS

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
