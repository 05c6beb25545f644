"""Data of many kinds, each made from a seed."""

from pathlib import Path

import numpy as np
import pytest

import plomdist
from plomdist.problems import ap1, helix

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def table():
    """475 simulated earthquake responses, as a DataFrame."""
    import pandas as pd

    if not SHARED_DATA.is_dir():
        pytest.skip("the public tables are not beside the checkout")
    return pd.read_csv(SHARED_DATA / "response_rcf12_msa_la_nc.csv")


def _mixed(rng, rows, columns):
    return rng.normal(size=(rows, columns)) @ (np.eye(columns) + 0.4 * rng.normal(size=(columns, columns)))


def _clusters(rng, rows, columns):
    return 4 * rng.normal(size=(3, columns))[rng.integers(3, size=rows)] + 0.5 * rng.normal(size=(rows, columns))


def _ring(rng, rows, columns):
    angle = rng.uniform(0, 2 * np.pi, rows)
    return np.column_stack([np.cos(angle), np.sin(angle)]) + 0.03 * rng.normal(size=(rows, 2))


def _saddle(rng, rows, columns):
    x, y = rng.uniform(-1, 1, (2, rows))
    return np.column_stack([x, y, x**2 - y**2]) + 0.02 * rng.normal(size=(rows, 3))


FAMILIES = {
    "gaussian": _mixed,
    "heavy-tailed": lambda rng, rows, columns: rng.standard_t(2.5, (rows, columns)),
    "skewed": lambda rng, rows, columns: np.exp(0.7 * _mixed(rng, rows, columns)),
    "uniform": lambda rng, rows, columns: rng.uniform(size=(rows, columns)),
    "clustered": _clusters,
    "one-column": lambda rng, rows, columns: rng.normal(size=(rows, 1)),
    "rank-deficient": lambda rng, rows, columns: _mixed(rng, rows, columns) @ rng.normal(size=(columns, 3 * columns)),
    "mixed-unit": lambda rng, rows, columns: (_mixed(rng, rows, columns) + 50) * np.geomspace(1e-9, 1e9, columns),
    "helix": lambda rng, rows, columns: helix.training_set(rows, seed=rng.integers(1000)),
    "ring": _ring,
    "saddle": _saddle,
}


def make(family, rows=300, columns=3, seed=0):
    if family == "wide":
        return np.random.default_rng(seed).normal(size=(60, 500))
    if family == "ap1":
        return ap1.training_set(seed=seed)
    if family == "table":
        return table().to_numpy()
    return FAMILIES[family](np.random.default_rng(seed), rows, columns)


def ap1_problem(seed):
    measured = ap1.experiment(seed=seed)
    return ap1.training_set(seed=seed), plomdist.Moments(range(200), measured.mean(0), measured.std(0, ddof=1))


def feasible_problem(seed, most_rows=2000):
    """Data, and Moments that a law near them meets: those of the data with some columns shifted and stretched."""
    rng = np.random.default_rng([seed, 1])
    family = rng.choice(list(FAMILIES))
    rows = int(np.exp(rng.uniform(np.log(30), np.log(most_rows))))
    data = FAMILIES[family](rng, rows, int(rng.integers(2, 9)))
    rank = np.linalg.matrix_rank(np.corrcoef(data.T), tol=1e-8) if data.shape[1] > 1 else 1
    # Columns that others nearly determine cannot move by themselves without leaving the data.
    chosen = []
    for column in rng.permutation(data.shape[1])[: rng.integers(1, rank + 1)]:
        if np.linalg.eigvalsh(np.atleast_2d(np.corrcoef(data[:, [*chosen, column]].T)))[0] > 0.03:
            chosen.append(column)
    mean, std = data[:, chosen].mean(0), data[:, chosen].std(0, ddof=1)
    shifted, stretched = (mean + std * rng.uniform(-0.5, 0.5, len(chosen)), std * rng.uniform(0.7, 1.5, len(chosen)))
    return family, data, plomdist.Moments(chosen, shifted, stretched)


def successive_correlation(rows, n_rows):
    """Between a chain's successive matrices, of the rows' departures from their own means."""
    matrices = rows[: len(rows) // n_rows * n_rows].reshape(-1, n_rows, rows.shape[1])
    motion = matrices - matrices.mean(axis=0)
    return (motion[1:] * motion[:-1]).mean() / (motion**2).mean()


def whitener(data):
    """A map to the data's whitened principal coordinates, written independently of the package."""
    mean, span = data.mean(0), np.ptp(data, axis=0)
    _, singular, axes = np.linalg.svd((data - mean) / span, full_matrices=False)
    kept = np.cumsum(singular[::-1] ** 2)[::-1] > 1e-6 * (singular**2).sum()
    return lambda rows: (rows - mean) / span @ axes[kept].T / singular[kept] * np.sqrt(len(data) - 1)
