"""What an MPI launcher says through the environment. Reading it needs no MPI library."""

import os


def launched_copies() -> int:
    """How many copies of this program a launcher started; 0 without a launcher."""
    return _first_set("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")


def launched_rank() -> int:
    return _first_set("OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID")


def _first_set(*names: str) -> int:
    return next((int(os.environ[name]) for name in names if name in os.environ), 0)
