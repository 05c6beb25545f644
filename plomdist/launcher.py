"""What a launcher such as mpiexec or srun says through the environment."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

# Each launcher's variables: for the rank, the number of copies, and their number on this node. Launchers that run
# inside others come first, since they pass on the outer one's variables.
_VARIABLES = [
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE"),
    ("PMI_ID", "", "MPI_LOCALNRANKS"),  # mpiexec -pmi-port
    ("PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"),
    ("PALS_RANKID", "", "PALS_LOCAL_SIZE"),
    ("ALPS_APP_PE", "", ""),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE"),
    ("PMIX_RANK", "", ""),
]


class Launch(NamedTuple):
    rank: int = 0
    copies: int | None = 1  # None if the launcher does not say
    on_node: int = 1


def launch() -> Launch:
    """This process's place among the copies that a launcher started. It may be the only one."""
    return Launch() if in_launched_shell() else _announced()


def in_launched_shell() -> bool:
    """Whether the launcher started a shell, as `srun -n 4 --pty bash` does. What is typed there runs only once."""
    if _announced().copies == 1:
        return False
    import psutil

    with suppress(psutil.Error):
        for parent in psutil.Process().parents():
            if _launch_variables(parent.environ()) != _launch_variables(os.environ):
                break  # this one is the launcher, or is above it
            words = parent.cmdline()[1:]
            reads_commands = "-i" in words or (parent.terminal() and all(word.startswith("-") for word in words))
            if re.fullmatch(r"(ba|da|z|k|c|tc|fi)?sh", parent.name()) and reads_commands and "-c" not in words:
                return True
    return False


def _announced() -> Launch:
    found = _launch_variables(os.environ)
    for rank, copies, on_node in _VARIABLES:
        if copies in found or (rank in found and rank != "SLURM_PROCID"):  # which a batch script has too
            here = found.get(on_node) or found.get("SLURM_STEP_TASKS_PER_NODE", 1)
            return Launch(found.get(rank, 0), found.get(copies), min(here, found.get(copies) or here))
    return Launch()


def _launch_variables(environment: Mapping[str, str]) -> dict[str, int]:
    """The number that each starts with: Slurm writes "8(x2),7" for the tasks on three nodes."""
    names = (name for names in _VARIABLES for name in names)
    return {name: int(match[0]) for name in names if (match := re.match(r"\d+", environment.get(name, "")))}
