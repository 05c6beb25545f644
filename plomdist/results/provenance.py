"""What the bits of a result depend on, besides its data and settings."""

import json
from functools import cache

import numba
import numpy as np
import scipy
from llvmlite import binding

from plomdist import progress
from plomdist.storage.files import write_atomically
from plomdist.storage.workspace import Workspace
from plomdist.version import __version__


@cache
def environment() -> dict[str, str]:
    versions = {module.__name__: module.__version__ for module in (np, scipy, numba)}
    return {"plomdist": __version__, **versions, "processor": binding.get_host_cpu_name()}


def note_other_environment(work: Workspace) -> None:
    """Say so if the job was started on another processor type or with other libraries."""
    if not work.finished and (changes := work.once(_changes, work)):
        progress.report(
            f"The run was started with {changes}. It continues, but its samples may differ from an unbroken run's."
        )


def _changes(work: Workspace) -> str:
    file = work.scratch / "environment.json"
    try:
        before = json.loads(file.read_bytes())
    except (FileNotFoundError, ValueError):
        write_atomically(file, json.dumps(environment()).encode())
        return ""
    return ", ".join(f"{name} {value}" for name, value in before.items() if environment().get(name) != value)
