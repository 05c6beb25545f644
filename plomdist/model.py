"""The model: fit it to data, then sample it."""

import copy
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from plomdist import progress
from plomdist.checks import positive_number, whole_number
from plomdist.constraints import Constraint
from plomdist.data.readers import read, with_mask
from plomdist.engines import Engine, open_engine
from plomdist.errors import PlomError
from plomdist.laws.generator import LAWS
from plomdist.laws.reduced.reduced_law import PaperSettings
from plomdist.learned import Learned
from plomdist.reduction.declarations import Declarations
from plomdist.results.fitted import Fitted
from plomdist.results.fitting import FitSettings
from plomdist.results.jobs import Location, fit_within, open_job
from plomdist.results.records import follow_store, holds_samples, in_memory_if_small, read_fit
from plomdist.results.request import make_request, timing_of
from plomdist.results.sampling import SamplingJob, generator_for, shaping_for
from plomdist.storage.row_view import RowView
from plomdist.storage.store import Store, open_store
from plomdist.storage.workspace import Workspace


class PLoM(Fitted):
    """Probabilistic learning on manifolds. Rows are samples.

    law: "auto" chooses on held-out rows among "regression", "kernels" and "reduced", the papers' own.
    inputs: the columns that are set before each run; None finds them.
    positive: columns that are never negative.
    bounds: `{columns: (low, high)}`, with None for an open end. `(None, None)` stops a sign from being guessed.
    continuous: columns that are not discrete, although their values are whole or much repeated.
    order: lists of columns that rise in every row; None finds them, and [] keeps none.
    pca_tol: the share of a field's scaled variance that its principal components may leave out.
    epsilon, n_basis: the diffusion maps' ε and m; None chooses them from the data. Either implies law="reduced".
    balance: keep the data's mean and covariance. False gives the papers' sampler, which shrinks them.
    """

    def __init__(
        self,
        pca_tol: float = 1e-6,
        epsilon: float | None = None,
        n_basis: int | None = None,
        balance: bool = True,
        *,
        law: str = "auto",
        inputs: Any = None,
        positive: Any = (),
        bounds: Mapping[Any, tuple[float | None, float | None]] | None = None,
        continuous: Any = (),
        order: Any = None,
    ) -> None:
        self.pca_tol = 0.0 if pca_tol == 0 else positive_number("pca_tol", pca_tol)
        if self.pca_tol >= 1:
            raise PlomError(f"pca_tol is {pca_tol}. It is the share of variance left out: give less than 1, as 1e-6.")
        self.epsilon = None if epsilon is None else positive_number("epsilon", epsilon)
        self.n_basis = None if n_basis is None else whole_number("n_basis", n_basis, 2)
        self.balance = bool(balance)
        if law not in LAWS:
            raise PlomError(f"There is no law {law!r}. Choose from {', '.join(map(repr, LAWS))}.")
        has_paper_option = epsilon is not None or n_basis is not None or not balance
        if has_paper_option and law not in ("auto", "reduced"):
            raise PlomError(f'epsilon, n_basis and balance belong to law="reduced", not {law!r}. Leave them out.')
        self.law, self.inputs = "reduced" if has_paper_option else law, inputs
        self.positive, self.bounds, self.continuous, self.order = positive, bounds, continuous, order
        super().__init__()

    def fit(
        self,
        data: Any,
        engine: Any = None,
        store: Location | None = None,
        *,
        weights: Any = None,
        resume: bool = False,
        overwrite: bool = False,
    ) -> "PLoM":
        """Fit to an array, a DataFrame, xarray, zarr or dask data, a path, or a result of `read`.

        With `store`, the fitted model is written there, its basis straight from the workers.
        `weights` has one for each row, (N,), or names the column that does.
        """
        with open_engine(engine) as pool, open_job(store, pool, resume, overwrite, data=data) as work:
            fitted = self._fitted_within(pool.everywhere(partial(read, weights=weights), data), pool, work, self.law)
        return self._adopt(fitted, work)

    def sample(
        self,
        n_samples: int,
        constraints: Constraint | Iterable[Constraint] | None = (),
        seed: int | None = 0,
        chains: int | None = None,
        engine: Any = None,
        store: Location | None = None,
        *,
        resume: bool = False,
        overwrite: bool = False,
        **options: Any,
    ) -> Learned:
        """Draw `n_samples` rows that meet the constraints, or raise a PlomError that says why not.

        With `store`, the workers write the samples there, and `resume` continues a job that was stopped.
        `seed=None` draws a seed and records it. The options are `strict=False`, to get the best attempt
        at constraints that are not met; `constraint_tol` (τ_c); and `damping` (f₀), `time_step` (Δt),
        `burn_in` (ℓ₀) and `thinning` (M₀), which imply the papers' law. `chains` is the number of tasks.
        """
        with (
            open_engine(engine) as pool,
            open_job(store, pool, resume, overwrite, self._identity, marks=self.fitted.data_marks) as work,
        ):
            learned = self._sample_within(n_samples, constraints, seed, chains, options, pool, work)
        return _after_commit(learned, work)

    def __repr__(self) -> str:
        if self._fit is None:
            paper = f"pca_tol={self.pca_tol}, epsilon={self.epsilon}, n_basis={self.n_basis}, balance={self.balance}"
            return f"PLoM({paper}, law={self.law!r})"
        return f"<PLoM fitted to {self.n_rows_:,} rows of {len(self.columns):,} columns: law {self.law_!r}>"

    def _fitted_within(self, data: Any, pool: Engine, work: Workspace | None, law: str) -> "PLoM":
        """A fitted copy. If the job fails, this model stays as it was."""
        dataset = pool.everywhere(read, data)
        declarations = Declarations.of(
            dataset.columns, self.positive, self.bounds, self.continuous, self.inputs, self.order
        )
        settings = FitSettings(law, PaperSettings(self.pca_tol, self.epsilon, self.n_basis, self.balance), declarations)
        model = copy.copy(self)
        model._fit, model._identity = with_mask(
            dataset, lambda filled: fit_within(work, filled, settings, pool), pool.everywhere
        )
        return model

    def _adopt(self, fitted: "PLoM", work: Workspace | None) -> "PLoM":
        if work:
            follow_store(list(vars(fitted.basis).values()), work.result, work.out)
        self._fit, self._identity, self._diffusion = fitted._fit, fitted._identity, None
        return self

    def _sample_within(
        self,
        count: Any,
        constraints: Any,
        seed: Any,
        chains: Any,
        options: dict[str, Any],
        pool: Engine,
        work: Workspace | None,
    ) -> Learned:
        if seed is None:
            earlier = work.identity.get("sampling settings", {}) if work else {}
            seed = earlier.get("seed", pool.once(lambda: int(np.random.default_rng().integers(2**53))))
        fit, timing = self.fitted, timing_of(options)
        generator = generator_for(fit, timing, pool)
        shaping = shaping_for(fit, generator, pool)
        request, identity = make_request(fit, shaping, count, constraints, seed, chains, options, pool)
        model = copy.copy(self)  # a later fit of this model must not change these samples
        if work:
            if work.finished and (work.resumed or "constraints" not in work.identity):  # it holds only a fit
                work.reopen()
            work.agree(**self._identity, **identity)
            if work.finished:
                progress.report(f"{work.out} is finished already")
                return pool.everywhere(lambda: Learned.from_store(open_store(work.out), model, pool.once))
        outcome = SamplingJob(fit, generator, shaping, request, pool).run(work)
        learned = Learned(model, outcome.coordinates, outcome.shaping, outcome.diagnostics, identity, pool.once)
        if work:
            pool.once(learned.write, work.result)
            learned.coordinates = RowView(pool.everywhere(in_memory_if_small, outcome.coordinates))
        return learned

    @classmethod
    def _from_store(cls, store: Store) -> "PLoM":
        identity = store.record["identity"]
        model = cls(**{name: value for name, value in identity["model settings"].items() if name != "declarations"})
        model._fit, model._identity = (read_fit(store), {name: identity[name] for name in ("model settings", "data")})
        return model


def _after_commit(learned: Learned, work: Workspace | None) -> Learned:
    if work:
        follow_store([learned.coordinates.source], work.result, work.out)
    return learned


def learn(
    data: Any,
    out: Location,
    n_samples: int,
    *,
    model: PLoM | None = None,
    constraints: Constraint | Iterable[Constraint] | None = (),
    seed: int | None = 0,
    chains: int | None = None,
    engine: Any = None,
    resume: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> Learned:
    """`fit` and `sample` as one job, with checkpoints, whose result is the store `out`."""
    model = model or PLoM()
    whole_number("The number of samples", n_samples)
    with open_engine(engine) as pool, open_job(out, pool, resume, overwrite, data=data) as work:
        fitted = model._fitted_within(data, pool, work, "reduced" if timing_of(options) else model.law)
        learned = fitted._sample_within(n_samples, constraints, seed, chains, options, pool, work)
    model._adopt(fitted, work)
    return _after_commit(learned, work)


def load(path: Location, *, verify: bool = False) -> Learned:
    """Open a saved result. Each chunk is checked when it is read, or all at once with `verify`."""
    store = open_store(path)
    if not holds_samples(store):
        raise PlomError(f"{store.path} holds a fitted model but no samples. Open it with load_model, and sample it.")
    if verify:
        store.verify()
    return Learned.from_store(store, PLoM._from_store(store))


def load_model(path: Location) -> PLoM:
    """The fitted model of a store, with or without samples."""
    return PLoM._from_store(open_store(path))
