"""A learned set's Sobol indices, as tasks over its outputs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from plomdist.analysis.chaos.polynomials import Recurrence, products
from plomdist.analysis.chaos.selection import candidate_bases, select_terms
from plomdist.analysis.conditional.estimators import Group, Readers, training_estimator
from plomdist.analysis.conditional.response import Response
from plomdist.analysis.conditional.support import Places
from plomdist.analysis.input_law import MOST_INPUTS, InputLaw, chosen_inputs, chosen_outputs, model_inputs
from plomdist.analysis.sensitivity.sobol import paired_scores, share_error, variance_shares
from plomdist.arrays import Array
from plomdist.checks import whole_number
from plomdist.data.columns import Columns
from plomdist.engines import open_engine
from plomdist.errors import PlomError
from plomdist.limits import require_memory
from plomdist.results.samples import Samples

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_POINTS, _FIELD_POINTS, _MOMENT_POINTS = 4096, 1024, 256
_FIGURES = ("first_order", "first_order_error", "total", "total_error")
_NEGLIGIBLE = 1e-3  # a share of the variance
_SHOWN = 60


@dataclass(frozen=True, repr=False)
class Sensitivity:
    """Sobol indices, as `learned.sensitivity` returns them: shares of each output's variance, (outputs, inputs).

    first_order: the share that knowing the input alone would remove.
    total: the share that would remain if only this input were unknown, so its interactions count too.
    first_order_error, total_error: their standard errors, which reflect the number of training runs.
    unexplained: (outputs,) the share that the inputs do not explain: noise, or detail that the runs cannot resolve.
    dependent: the inputs that depend on others. For those, `first_order` includes what the others bring along,
        and `total` leaves out what the others could tell, so it may be the smaller.
    """

    inputs: list[str]
    outputs: list[str]
    first_order: Array
    first_order_error: Array
    total: Array
    total_error: Array
    unexplained: Array
    dependent: list[str]
    _layout: tuple[Columns, Array] = field(compare=False)

    def to_pandas(self) -> "pd.DataFrame":
        """One row for each output and input."""
        import pandas as pd

        figures = {name: getattr(self, name).ravel() for name in _FIGURES}
        figures["unexplained"] = np.repeat(self.unexplained, len(self.inputs))
        return pd.DataFrame(figures, pd.MultiIndex.from_product([self.outputs, self.inputs], names=["output", "input"]))

    def to_xarray(self, figure: str = "total") -> "xr.Dataset":
        """Maps of "total", "first_order" or their errors: fields get their shape back, after a dimension `input`."""
        if figure not in _FIGURES:
            raise PlomError(f"There is no figure {figure!r}. Choose from {', '.join(map(repr, _FIGURES))}.")
        columns, indices = self._layout
        maps = columns.to_xarray(getattr(self, figure).T, indices)
        return maps.rename({columns.sample_dim: "input"}).assign_coords(input=self.inputs)

    def __repr__(self) -> str:
        lines = [self.to_pandas().to_string(max_rows=_SHOWN, float_format="{:.3f}".format)]
        if self.dependent:
            lines.append(
                f"{', '.join(self.dependent)} depend on one another: a first-order index includes what the others "
                "bring along, and a total index counts only what they cannot tell."
            )
        return "\n".join(lines)


def sensitivity(learned: Samples, outputs: Any, inputs: Any, tuning: str, seed: int, engine: Any) -> Sensitivity:
    """Regress the outputs on the training runs, and integrate over the inputs' law."""
    asked, seed = chosen_inputs(learned, inputs, outputs), whole_number("seed", seed, 0)
    found = model_inputs(learned, outputs)
    # Interactions with the model's other inputs belong in a total index. A model with no outputs cannot name those.
    is_subset = np.isin(asked, found).all() and len(found) <= min(MOST_INPUTS, learned.shape[1] - 1)
    given = np.r_[asked, np.setdiff1d(found, asked)] if is_subset else asked
    with open_engine(engine) as pool:
        estimator, law = training_estimator(learned, given, tuning), pool.once(InputLaw.of, learned, given)
        wanted = chosen_outputs(estimator.runs, outputs, given)
        require_memory(64 * len(wanted) * len(asked), f"The indices of {len(wanted):,} outputs", "Name fewer.")
        first, second = law.scores(_POINTS, 2, seed)
        pairs = (paired_scores(first, second, law.correlation, place) for place in range(len(asked)))
        sets = [estimator.support.locate(law.at(scores)) for pair in ((first, second), *pairs) for scores in pair]
        groups = estimator.groups(wanted, pool)
        items = [(own, wanted.column(own.places[0]) if len(own.places) == 1 else None) for own in groups]
        shared = _Integration(sets, estimator.designs, candidate_bases(law, estimator.designs))
        results = pool.map(_figures, items, estimator.readers, shared, label="Integrating")
    figures, unexplained = np.empty((4, len(wanted), len(asked))), np.empty(len(wanted))
    for group, (own, noise) in zip(groups, results, strict=True):
        figures[:, group.places], unexplained[group.places] = own.transpose(0, 2, 1), noise
    columns, labels = learned.model.columns, wanted.labels
    layout = (Columns.named(labels), np.arange(len(labels))) if wanted.derived else (columns, wanted.indices)
    dependent = columns.labels(given[law.is_dependent])
    return Sensitivity(columns.labels(asked), labels, *figures, unexplained, dependent, layout)  # type: ignore


class _Integration(NamedTuple):
    """What all outputs share."""

    sets: list[Places]  # the two independent sets of points, then a pair for each input
    runs: Array  # (N, d) training inputs
    bases: list[list[Recurrence]]


def _figures(item: tuple[Group, Array | None], readers: Readers, shared: _Integration) -> tuple[Array, Array]:
    """A group's indices and their errors, (4, d, k), and its unexplained shares, (k,).

    With the group comes the (N, 1) values of a single output.
    """
    response, values = item[0].fit(readers), item[1]
    # A field's many cells get fewer points, and the cheaper median: its shares are those of the mean.
    is_field = isinstance(response, Response) and not (response.scatter and response.scatter.is_alone)
    surface, count = (response.median, _FIELD_POINTS) if is_field else (response.mean, _POINTS)
    first, second, *rest = (places.take(slice(count)) for places in shared.sets)

    some = first.take(slice(_MOMENT_POINTS if is_field else count))
    distribution = response.distribution(some.as_if_inside())
    means, errors = distribution.mean(), (distribution.standard_error() ** 2).mean(axis=0)
    scatter = (distribution.with_unlimited_runs().std() ** 2).mean(axis=0)
    if values is not None and not is_field and errors + scatter > _NEGLIGIBLE * means.var():
        polynomial, square_error = _polynomial(values, shared)
        if square_error < (errors + scatter) / 2:
            surface, means, errors, scatter = polynomial, polynomial(some), square_error, square_error

    explained = np.where(np.ptp(means, axis=0) > 0, means.var(axis=0), 0)
    variance = np.where(explained + scatter > 0, explained + scatter, np.inf)
    kurtosis = (((means - means.mean(axis=0)) / np.sqrt(variance)) ** 4).mean(axis=0)
    noise, misfit = scatter / variance, errors / variance + (first.excess > 0).mean() / 2 * (explained > 0)
    shares = np.array(variance_shares(surface, first, second, zip(rest[::2], rest[1::2], strict=True)))
    shares *= explained / variance
    first_order, total = ([own, share_error(own, noise, misfit, kurtosis, len(shared.runs), count)] for own in shares)
    return np.array([*first_order, *total]), noise


def _polynomial(values: Array, shared: _Integration) -> tuple[Callable[[Places], Array], Array]:
    """The chaos of `values` (N, 1), which can be far more exact than a Gaussian process, and its mean square error."""
    trials = [(select_terms(basis, shared.runs, values), basis) for basis in shared.bases]
    selection, basis = min(trials, key=lambda trial: trial[0].error)
    coefficients, misses = selection.fit(basis, shared.runs, values)
    square = (misses**2).mean(axis=0)
    low, high = shared.runs.min(axis=0), shared.runs.max(axis=0)
    low, high = low - (high - low) / 10, high + (high - low) / 10  # polynomials run wild beyond the rows
    return lambda places: products(basis, selection.indices, places.points.clip(low, high)) @ coefficients, square
