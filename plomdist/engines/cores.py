"""How many threads this process can keep busy. A batch job or a container has only part of its machine."""

import math
import os
from pathlib import Path

from plomdist.cgroups import cpu_quotas
from plomdist.launcher import copies_on_node
from plomdist.memory import room_under_ulimit

_ADDRESSES_PER_THREAD = 1 << 29  # its stack, its arena of malloc, its BLAS buffers, and a task's arrays


def usable_cores(root: Path = Path("/")) -> int:
    machine = os.cpu_count() or 1
    own = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else machine
    shared = min(machine, int(os.environ.get("SLURM_CPUS_ON_NODE") or machine), *map(math.ceil, cpu_quotas(root)))
    return max(1, min(own, shared // copies_on_node(), room_under_ulimit() // _ADDRESSES_PER_THREAD))
