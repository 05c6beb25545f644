"""Optimization under uncertainty with no further simulation (Soize and Ghanem, 2017, Section 4)."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from plomdist.analysis.conditional.admissible import midpoints
from plomdist.analysis.conditional.estimators import TILE_CELLS, Estimator
from plomdist.analysis.conditional.given import build_estimator, given_columns
from plomdist.analysis.conditional.support import Places
from plomdist.analysis.optimization import global_search
from plomdist.analysis.optimization.optimum import ConstraintState, Optimum
from plomdist.analysis.optimization.terms import Term, fit_terms
from plomdist.arrays import Array, slices
from plomdist.checks import whole_number
from plomdist.data.columns import Columns
from plomdist.engines import open_engine
from plomdist.errors import PlomError
from plomdist.laws.regression.covariance import spread_rows
from plomdist.results.samples import Samples

_SCANNED, _NEARBY, _DRAWS = 1500, 1500, 200
_NEAR = 1e-3  # of a range or a standard deviation


def optimize(
    learned: Samples,
    design: Any,
    objective: Any,
    constraints: Any = (),
    bounds: Any = None,
    *,
    maximize: bool = False,
    discrete: Any = (),
    method: str = "process",
    seed: int = 0,
    engine: Any = None,
) -> Optimum:
    """The design that minimises E{objective | design} where E{constraint | design} < 0.

    design: the columns that can be chosen.
    objective: a column, a function of the (rows, columns) array, or a `Mean`, `Quantile` or `Probability`.
    constraints: any number of those, which must stay below 0, or limits such as `Mean("mass") < 12`.
    bounds: (low, high) for each design column, or a dict for some; by default, the range of the data.
        The search never leaves the region that the data support.
    discrete: design columns that may only take values which occur in the data.
    """
    columns, seed = learned.model.columns, whole_number("seed", seed, 0)
    given = given_columns(columns, design)
    with open_engine(engine) as pool:
        estimator = build_estimator(learned, given, method, "each")
        box = _search_box(bounds, columns, estimator)
        levels = _levels(discrete, columns, estimator, box)
        terms = fit_terms(estimator, columns, objective, maximize, constraints, pool)
        return _Search(estimator, terms, box, levels, seed).run(columns.labels(given))


class _Search:
    def __init__(self, estimator: Estimator, terms: list[Term], box: Array, levels: dict[int, Array], seed: int):
        self.support, self.terms, self.box, self.levels, self.seed = (estimator.support, terms, box, levels, seed)
        self.tile = TILE_CELLS // len(estimator.designs)
        self.rng = np.random.default_rng(seed)
        tried = np.clip(estimator.designs[spread_rows(len(estimator.designs), _SCANNED)], *box.T)
        self.starts = np.vstack([tried, global_search.scan(box, _SCANNED, self.rng)])
        self.signs, self.limits = np.array([(term.sign, term.limit) for term in terms]).T[..., None]
        self.units = np.ones_like(self.limits)

    def run(self, names: list[str]) -> Optimum:
        places = self._locate(self.starts)
        if (places.excess > 0).all():
            raise PlomError("No data lie within the bounds. Widen them, or learn from designs in that region.")
        values = self._each("value", places)
        self.limits[0] = values[0].mean()
        stds = values.std(axis=1, keepdims=True)
        self.units = np.maximum(stds, 1e-9 * abs(values - self.limits).max(axis=1, keepdims=True) + 1e-300)
        merits = global_search.merit(self._margins(values), places.excess)
        best = self._locate(global_search.evolve(self._merit, self.starts, merits, self.box, self.rng)[None])

        values, errors = self._each("value", best), self._each("error", best)
        margins, noise = self._margins(values)[:, 0], np.maximum(errors / self.units, _NEAR)[:, 0]
        states = [
            ConstraintState(term.name, value.item(), term.limit, error.item(), bool(margin <= 0), bool(margin > -near))
            for term, value, error, margin, near in zip(self.terms, values, errors, margins, noise, strict=True)
        ][1:]
        x = best.points[0]
        on_bound = (abs(x[:, None] - self.box).min(axis=1) <= _NEAR * np.ptp(self.box, axis=1)).tolist()
        return Optimum(
            design=names,
            x=x,
            x_std=self._design_error(x),
            objective=self.terms[0].name,
            fun=values[0].item(),
            fun_std=errors[0].item(),
            feasible=all(state.satisfied for state in states),
            constraints=states,
            at_bounds=[name for name, on in zip(names, on_bound, strict=True) if on],
            at_edge=bool(best.excess[0] > -_NEAR),
        )

    def _design_error(self, x: Array) -> Array:
        """The rms distance from `x` to the optima of other surfaces that would fit the data as well."""
        places = self._locate(np.vstack([x, self.starts, global_search.around(x, self.box, _NEARBY, self.rng)]))
        merits = np.empty((len(places.points), _DRAWS))
        for tile in slices(len(merits), min(self.tile, TILE_CELLS // (_DRAWS * len(self.terms)))):
            some = places.take(tile)
            wobbles = [term.responder.wobble(some, _DRAWS, [self.seed, i]) for i, term in enumerate(self.terms)]
            margins = self._margins(self._each("value", some))[..., None]
            errors = (self._each("error", some) / self.units)[..., None]
            merits[tile] = global_search.merit(margins + errors * np.array(wobbles), some.excess[:, None])
        return np.sqrt(((places.points[merits.argmin(axis=0)] - x) ** 2).mean(axis=0))

    def _merit(self, designs: Array) -> Array:
        places = self._locate(designs)
        return global_search.merit(self._margins(self._each("value", places)), places.excess)

    def _margins(self, values: Array) -> Array:
        return self.signs * (values - self.limits) / self.units

    def _each(self, what: str, places: Places) -> Array:
        """(terms, P) values or errors."""
        tiles = [places.take(tile) for tile in slices(len(places.points), self.tile)]
        return np.hstack([[getattr(t.measure, what)(t.responder, some) for t in self.terms] for some in tiles])

    def _locate(self, designs: Array) -> Places:
        designs = designs.copy()
        for place, levels in self.levels.items():
            designs[:, place] = levels[np.searchsorted(midpoints(levels), designs[:, place])]
        return self.support.locate(designs)


def _search_box(bounds: Any, columns: Columns, estimator: Estimator) -> Array:
    """(d, 2). An end that is not given is that of the data; so is, roughly, one far beyond them."""
    given = estimator.given
    pairs: list[Any] = [None] * len(given)
    if isinstance(bounds, Mapping):
        for selector, pair in bounds.items():
            for place in _design_places(selector, columns, given, "bounds"):
                pairs[place] = pair
    elif bounds is not None:
        pairs = np.column_stack([bounds.lb, bounds.ub]).tolist() if hasattr(bounds, "lb") else bounds
    try:
        if len(given) == 1 and len(pairs) == 2 and np.ndim(pairs) == 1:
            pairs = [pairs]
        box = np.array([(None, None) if pair is None else pair for pair in pairs], float)
    except (TypeError, ValueError):
        box = np.zeros(0)
    if box.shape != (len(given), 2):
        raise PlomError(f"The bounds {bounds!r} do not fit {len(given)} design columns. Give (low, high) for each.")
    data = _common_range(estimator)
    reversed_, box = box[:, 0] > box[:, 1], np.where(np.isfinite(box), box, data)
    span = np.ptp(data, axis=1)
    box = np.column_stack([np.maximum(box[:, 0], data[:, 0] - span), np.minimum(box[:, 1], data[:, 1] + span)])
    for place in np.flatnonzero(box[:, 0] > box[:, 1]).tolist():
        cause = "are in the wrong order" if reversed_[place] else "leave out all the data"
        raise PlomError(
            f"The bounds of {columns.label(given[place])} {cause}. Give (low, high) that overlap the data's "
            f"range, {data[place, 0]:.6g} to {data[place, 1]:.6g}."
        )
    return box


def _common_range(estimator: Estimator) -> Array:
    """(d, 2) range of the learned designs, within that of the training rows unless they have left it."""
    modes, support = estimator.rows.basis.take(estimator.given), estimator.support
    common = np.column_stack([np.maximum(modes.low, support.low), np.minimum(modes.high, support.high)])
    return np.where(common[:, :1] < common[:, 1:], common, np.column_stack([support.low, support.high]))


def _levels(discrete: Any, columns: Columns, estimator: Estimator, box: Array) -> dict[int, Array]:
    levels = {}
    for place in _design_places(discrete, columns, estimator.given, "discrete values"):
        values = np.unique(estimator.designs[:, place])
        rounding = 1e-9 * np.ptp(values)
        levels[place] = values[(box[place, 0] - rounding <= values) & (values <= box[place, 1] + rounding)]
        if not len(levels[place]):
            raise PlomError(f"No value of {columns.label(estimator.given[place])} is within its bounds. Widen them.")
    return levels


def _design_places(selector: Any, columns: Columns, given: Array, what: str) -> list[int]:
    indices = columns.resolve(selector)
    for index in np.setdiff1d(indices, given):
        raise PlomError(f"{columns.label(index)} has {what}, but is not a design column. Add it, or leave it out.")
    return np.flatnonzero(np.isin(given, indices)).tolist()
