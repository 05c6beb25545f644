"""Ranks on unlike processors agree on every decomposition, so their result is right."""

import itertools
import sys
from pathlib import Path

import numpy as np
import pytest
from processes import mpiexec, succeed

import plomdist

LEARN = [sys.executable, "-m", "plomdist", "learn", "data.npy", "--out", "run.zarr", "--samples", "2000"]


@pytest.mark.parametrize("options", [[], ["--n-basis", "20"]], ids=["default", "papers' law"])
def test_ranks_with_different_kernels_of_blas(tmp_path, options):
    """A factorial design has equal eigenvalues, so rounding decides which way its eigenvectors point."""
    cpu = Path("/proc/cpuinfo")
    if not cpu.exists() or "avx2" not in (flags := cpu.read_text()):
        pytest.skip("needs a processor that can run two kinds of kernel")
    design = np.array(list(itertools.product([-1.0, 0.0, 1.0], repeat=4)))
    data = np.tile(design, 7500) * np.linspace(1, 2, 30_000)
    np.save(tmp_path / "data.npy", data)
    first, second = (
        ["env", f"OPENBLAS_CORETYPE={kind}", *LEARN, *options]
        for kind in ("SkylakeX" if "avx512f" in flags else "Nehalem", "Haswell")
    )
    succeed([*mpiexec(1), *first, ":", "-n", 1, *second], tmp_path)
    learned = plomdist.load(tmp_path / "run.zarr", verify=True)
    assert np.abs(learned.model.training_rows() - data).max() < 1e-4
    factors = learned.to_numpy(rows=slice(50)) / np.linspace(1, 2, 30_000)
    assert np.median(np.abs(factors - np.tile(factors[:, :4], 7500))) < 1e-3
