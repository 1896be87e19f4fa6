"""What the benchmarks share: the data, the model, and ways to measure."""

import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path

from treelens.corpus.catalogue import identify
from treelens.corpus.fetch import fetch
from treelens.corpus.reader import read

MBERT = "google-bert/bert-base-multilingual-cased"


def pud_file(language, release="2.4"):
    mirror = os.environ.get("TREELENS_UD_MIRROR")
    return fetch(identify(language, release), Path(mirror) if mirror else None)[0]


def pud(language, release="2.4"):
    return list(read([pud_file(language, release)]))


def timed(work):
    """(seconds, result)"""
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def command(*arguments):
    """Run Python in a process of its own. Returns (seconds, peak GB, output)."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {arguments}")
    return time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024), output


def matmul_peak():
    """The best float32 GFLOP/s of any kernel and shape that we can find here."""
    import torch

    from treelens.models.backend import Backend
    from treelens.models.linear import Linear

    best = 0.0
    for rows, inner, columns in [(512, 768, 3072), (2048, 768, 3072), (1024, 3072, 768), (2048, 2048, 2048)]:
        inputs, weight = torch.randn(rows, inner), torch.randn(columns, inner)
        for kernel in (Linear(weight, None, Backend.select("cpu")), weight.mm):
            argument = inputs if isinstance(kernel, Linear) else inputs.T
            seconds = min(timed(lambda k=kernel, a=argument: k(a))[0] for _ in range(10))
            best = max(best, 2 * rows * inner * columns / seconds / 1e9)
    return best


def hardware():
    info = Path("/proc/cpuinfo")
    facts = re.findall(r"^(?:model name|cpu family|model)\s*: (.*)", info.read_text(), re.M) if info.exists() else []
    name = f"{facts[2]} (family {facts[0]}, model {facts[1]})" if len(facts) > 2 else platform.processor()
    return f"{name}, {os.cpu_count()} cores"
