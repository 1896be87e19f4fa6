"""How much memory this process and its children may use: the machine's, a container's or an allocation's."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import psutil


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
