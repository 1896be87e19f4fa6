"""How much memory and time a job asks for. Both follow its input, and grow with each attempt."""

import json
import math
import os
from pathlib import Path

import psutil

from treelens.workflow.job import Job

MODEL_RULES = ("score", "score_shard", "train", "parse")
_TYPICAL_MODEL_MB = 700


def machine_memory_mb() -> int:
    """What local jobs may use together: most of the machine's memory, or of a container's or an allocation's."""
    limits = [psutil.virtual_memory().total]
    container = Path("/sys/fs/cgroup/memory.max")
    if container.exists() and (limit := container.read_text().strip()).isdigit():
        limits.append(int(limit))
    if (allocation := os.environ.get("SLURM_MEM_PER_NODE", "")).isdigit() and int(allocation):
        limits.append(int(allocation) << 20)
    return int(0.9 * min(limits) / 1e6)


def _model_mb(job: Job, root: Path) -> float:
    pin = root / job.inputs["model"]
    return float(json.loads(pin.read_text())["weight_bytes"]) / 1e6 if pin.exists() else _TYPICAL_MODEL_MB


def _file_mb(path: Path) -> float:
    if path.name == "file.json":  # a pin stands for its files
        pin = json.loads(path.read_text())
        return sum(_file_mb(file) for name in pin["files"] if (file := Path(pin["folder"], name)).exists())
    return path.stat().st_size / 1e6


def _input_mb(job: Job, root: Path) -> float:
    """Without the stored matrices that a scorer only streams."""
    files = [root / path for name, path in job.inputs.items() if name not in ("model", "weights", "stored")]
    return sum(_file_mb(file) for file in files if file.exists())


def memory_mb(job: Job, root: Path, attempt: int) -> int:
    data = _input_mb(job, root)
    if job.rule == "train":  # weights, gradients, two moments, a checkpoint in the making, and activations
        needed = 2500 + 6 * _model_mb(job, root) + 60 * data
    elif job.rule in MODEL_RULES:
        needed = 1500 + 2.5 * _model_mb(job, root) + 10 * data
    elif job.rule == "train_probe":  # every piece's state
        needed = 1500 + 2.5 * _model_mb(job, root) + 500 * data
    elif job.rule == "train_ensemble":  # at most every selected matrix, at half the precision
        needed = 1500 + data / 2
    elif job.rule in ("aggregate", "report", "train_lstm"):
        needed = 1500 + 20 * data
    elif job.rule in ("score_lstm", "score_light", "train_word2vec"):
        needed = 1500 + data
    else:  # these stream, and keep only counts
        needed = 800 + data / 4
    return math.ceil(needed * attempt)


def minutes(job: Job, root: Path, attempt: int) -> int:
    """Generous enough for a few CPU cores. A megabyte of stored treebank is about two PUD languages."""
    data = _input_mb(job, root)
    needed: float
    if job.rule == "score_shard" and (split := root / job.inputs["shards"]).exists():
        needed = json.loads(split.read_text())["flops"][job.settings["shard"] - 1] / 50e9 / 60
    elif job.rule == "train":
        steps = job.settings["steps"]
        needed = steps / 15 if steps else 4 * data * job.settings["epochs"]
        needed *= _model_mb(job, root) / _TYPICAL_MODEL_MB
    elif job.rule == "train_lstm":
        needed = data * job.settings["epochs"] * job.settings["layers"] * job.settings["hidden_size"] ** 2 / 5e5
    elif job.rule == "train_word2vec":
        needed = data * job.settings["epochs"] / 10
    elif job.rule in (*MODEL_RULES, "train_probe"):
        needed = 10 * data * _model_mb(job, root) / _TYPICAL_MODEL_MB
    else:
        needed = data / 50
    return math.ceil((10 + needed) * attempt)
