"""The cores and memory that this process may use. A batch job or a container has only part of its machine."""

import math
import os
import sys
from pathlib import Path

import psutil

from plomdist.cgroups import cpu_quotas, memory_rooms
from plomdist.launcher import launch

_ADDRESSES_PER_THREAD = 1 << 29  # its stack, its arena of malloc, its BLAS buffers, and a task's arrays


def usable_cores(root: Path = Path("/")) -> int:
    """How many threads it can keep busy."""
    machine = os.cpu_count() or 1
    own = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else machine
    shared = min(machine, int(os.environ.get("SLURM_CPUS_ON_NODE") or machine), *map(math.ceil, cpu_quotas(root)))
    return max(1, min(own, shared // launch().on_node, room_under_ulimit() // _ADDRESSES_PER_THREAD))


def free_memory(root: Path = Path("/")) -> int:
    """In bytes. The ranks on a node run the same code at the same time, so each counts on an equal share."""
    shared = min([psutil.virtual_memory().available, *memory_rooms(root)])
    return min(shared // launch().on_node, room_under_ulimit())


def room_under_ulimit() -> int:
    """The bytes that `ulimit -v` and `ulimit -d` leave; sys.maxsize if neither is set."""
    if not psutil.LINUX:
        return sys.maxsize
    process = psutil.Process()
    used = process.memory_info()
    limits = [(process.rlimit(psutil.RLIMIT_AS)[0], used.vms), (process.rlimit(psutil.RLIMIT_DATA)[0], used.data)]
    return min((max(0, most - taken) for most, taken in limits if most != psutil.RLIM_INFINITY), default=sys.maxsize)
