"""Convergence of the learning with the number of training rows N (Section 5.10, Eqs. 101-103)."""

import copy
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from plomdist import limits, progress
from plomdist.arrays import Array
from plomdist.checks import whole_number
from plomdist.constraints import Constraint
from plomdist.data.readers import read
from plomdist.engines import Engine, open_engine
from plomdist.errors import PlomError, ResumableError
from plomdist.learned import Learned
from plomdist.model import Location, PLoM
from plomdist.originals import check_apart
from plomdist.results.request import make_request

_SHARES = (1 / 8, 1 / 4, 3 / 8, 1 / 2, 3 / 4, 1)
_SHOWN_OF_EACH_KIND = 3


@dataclass(repr=False)
class Convergence:
    """How the learned law changes as training rows are added. docs/convergence.md explains each figure.

    summary: by N, ν, Eqs. 101 and 102, and how far the unconstrained columns are from their last values.
    table: by column shown and N, the mean and std of the data and of the learned samples (Eq. 103).
    samples: by N, the learned values of the columns shown, for their densities.
    problems: by N, why the learning was refused or, with `strict=False`, did not converge.
    measures: by N, what the function `measure` returned.
    n_unconstrained: how many columns vary and are named by no constraint.
    """

    summary: pd.DataFrame
    table: pd.DataFrame
    samples: dict[int, pd.DataFrame]
    problems: dict[int, str]
    measures: dict[int, Any]
    n_unconstrained: int

    def __repr__(self) -> str:
        return self.summary.to_string()


class _Run(NamedTuple):
    """What is kept of the learning at one size. The moments are (2, columns): mean and std."""

    components: int
    data: Array
    learned: Array
    shown: Array
    measure: Any


def convergence(
    data: Any,
    sizes: Iterable[int] | None = None,
    *,
    columns: Any = None,
    constraints: Constraint | Iterable[Constraint] | None = (),
    n_samples: int = 10_000,
    model: PLoM | None = None,
    seed: int = 0,
    engine: Any = None,
    scratch: Location | None = None,
    measure: Callable[[Learned], Any] | None = None,
    **options: Any,
) -> Convergence:
    """Learn from nested random subsets of the rows, to see whether more simulations would change the result.

    sizes: the numbers of rows to learn from; by default six, from an eighth of the rows to all.
    columns: those to follow one by one; by default a few constrained ones and a few others.
    model: gives the settings, and is not changed.
    scratch: a folder for each size's temporary model. On a cluster, every worker must see it.
    measure: called on each size's samples, while they exist.

    The other arguments are those of `PLoM.sample`. Collective under MPI.
    """
    constraints = list(constraints) if isinstance(constraints, Iterable) else constraints
    model = copy.copy(model or PLoM())
    runs: dict[int, _Run] = {}
    problems: dict[int, str] = {}
    with open_engine(engine) as pool:
        dataset = pool.everywhere(read, data)
        shown = None if columns is None else pd.unique(dataset.columns.resolve(columns))
        order = np.random.default_rng(whole_number("seed", seed, 0)).permutation(dataset.shape[0])
        descending = _checked_sizes(sizes, len(order))[::-1]
        for size in descending:
            progress.report(f"Learning from {size:,} rows")
            with _temporary_store(scratch, pool) as store:
                try:
                    model.fit(pool.everywhere(lambda n: read(dataset, rows=order[:n]), size), pool, store)
                    if size == descending[0]:
                        request, _ = make_request(
                            model.fitted, model.fitted.shaping, n_samples, constraints, seed, None, options, pool
                        )
                        scale = _Scale(model, request.targets)
                        shown = scale.typical_columns() if shown is None else shown
                    learned = model.sample(n_samples, constraints, seed, engine=pool, **options)
                except PlomError as error:
                    if size == descending[0] or isinstance(error, ResumableError):
                        raise
                    problems[size] = str(error).splitlines()[0]
                    continue
                if not learned.diagnostics.converged:
                    problems[size] = learned.diagnostics.complaints[0]
                runs[size] = _Run(
                    model.n_components_,
                    model.training_summary().T[:2],
                    learned._moments(None),
                    learned.to_numpy(shown),
                    measure(learned) if measure else None,
                )
    runs = dict(sorted(runs.items()))
    labels = dataset.columns.labels(shown)
    return Convergence(
        _summary(runs, scale).reindex(descending[::-1]),
        _table(runs, np.asarray(shown), labels, scale.constrained),
        {size: pd.DataFrame(run.shown, columns=labels) for size, run in runs.items()},
        dict(sorted(problems.items())),
        {size: run.measure for size, run in runs.items() if measure},
        int((scale.varies & ~scale.constrained).sum()),
    )


class _Scale:
    """The largest subset's view of the columns, in which all sizes are compared."""

    def __init__(self, model: PLoM, targets: list[Any]) -> None:
        *_, self.low, high = model.training_summary().T
        self.varies = high > self.low
        self.range = np.where(self.varies, high - self.low, 1)
        self.constrained = np.zeros(len(high), bool)
        for part in targets:
            self.constrained[part.quantities.columns] = True

    def typical_columns(self) -> Array:
        chosen = []
        for kind in (self.constrained, ~self.constrained):
            candidates = np.flatnonzero(kind & self.varies)
            count = min(len(candidates), _SHOWN_OF_EACH_KIND * (1 if self.constrained.any() else 2))
            chosen.append(candidates[(2 * np.arange(count) + 1) * len(candidates) // max(2 * count, 1)])
        return np.concatenate(chosen)

    def mean_squares(self, moments: Array) -> Array:
        """E{X²} of each column, scaled to [0, 1]. It is 0 for a masked cell."""
        return np.nan_to_num(((moments[0] - self.low) ** 2 + moments[1] ** 2) / self.range**2)


def _checked_sizes(sizes: Iterable[int] | None, n_rows: int) -> list[int]:
    if sizes is None:
        sizes = [min(n_rows, max(round(share * n_rows), limits.FEWEST_ROWS)) for share in _SHARES]
    listed = sizes if isinstance(sizes, Iterable) else [sizes]
    checked = sorted({whole_number("A size", size, limits.FEWEST_ROWS) for size in listed})
    if len(checked) < 2 or checked[-1] > n_rows:
        raise PlomError(
            f"The sizes are {checked}, and the data have {n_rows:,} rows. Give two sizes or more, from "
            f"{limits.FEWEST_ROWS} up to the number of rows."
        )
    return checked


@contextmanager
def _temporary_store(scratch: Location | None, pool: Engine) -> Iterator[Path | None]:
    if scratch is None:
        yield None
        return
    pool.once(check_apart, Path(scratch, "plomdist-scratch"))
    try:
        folder = pool.once(tempfile.mkdtemp, "", "plomdist-", Path(scratch).expanduser().absolute())
    except OSError as error:
        raise PlomError(f"Cannot write in {scratch}: {error.strerror}. Give an existing folder.") from error
    try:
        yield Path(folder, "model.zarr")
        pool.everywhere(lambda: None)  # no rank may still be reading it
    finally:
        if pool.is_root:
            shutil.rmtree(folder, ignore_errors=True)


def _summary(runs: dict[int, _Run], scale: _Scale) -> pd.DataFrame:
    last = runs[max(runs)]
    groups = [group for group in (scale.constrained, ~scale.constrained) if (group & scale.varies).any()]
    free = groups[-1] & scale.varies  # if every column is constrained, those are all there is to compare
    reference = scale.mean_squares(last.data)
    records = []
    for size, run in runs.items():
        squares = scale.mean_squares(run.learned)
        ratios = [squares[group].sum() / reference[group].sum() for group in groups]
        change = (run.learned - last.learned)[:, free] / last.data[1, free]
        split_moment = sum(ratios) / np.sqrt(len(ratios))
        records.append((size, run.components, squares.sum(), split_moment, *np.sqrt((change**2).mean(axis=1))))
    names = ["rows", "components", "second_moment", "split_moment", "mean_change", "std_change"]
    return pd.DataFrame(records, columns=names).astype({"components": "Int64"}).set_index("rows")


def _table(runs: dict[int, _Run], shown: Array, labels: list[str], constrained: Array) -> pd.DataFrame:
    records = [
        (label, size, constrained[index], *run.data[:, index], *run.learned[:, index])
        for index, label in zip(shown, labels, strict=True)
        for size, run in runs.items()
    ]
    names = ["column", "rows", "constrained", "data_mean", "data_std", "mean", "std"]
    return pd.DataFrame(records, columns=names)
