"""How much memory this process may still take. In a batch job, that is less than its machine has free."""

import sys
from pathlib import Path

import psutil

from plomdist.cgroups import memory_rooms
from plomdist.launcher import copies_on_node


def free_memory(root: Path = Path("/")) -> int:
    """In bytes. The ranks on a node run the same code at the same time, so each counts on an equal share."""
    shared = min([psutil.virtual_memory().available, *memory_rooms(root)])
    return min(shared // copies_on_node(), room_under_ulimit())


def room_under_ulimit() -> int:
    """The bytes that `ulimit -v` and `ulimit -d` leave; sys.maxsize if neither is set."""
    if not psutil.LINUX:
        return sys.maxsize
    process = psutil.Process()
    used = process.memory_info()
    limits = [(process.rlimit(psutil.RLIMIT_AS)[0], used.vms), (process.rlimit(psutil.RLIMIT_DATA)[0], used.data)]
    return min((max(0, most - taken) for most, taken in limits if most != psutil.RLIM_INFINITY), default=sys.maxsize)
