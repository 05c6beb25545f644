"""Optimization under uncertainty with no further simulation (Soize and Ghanem, 2017, Section 4)."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from plomdist.analysis.conditional.admissible import nearest_levels
from plomdist.analysis.conditional.estimators import Estimator, build_estimator
from plomdist.analysis.conditional.failures import FEWEST_FAILURES, FailureChance, may_fail
from plomdist.analysis.conditional.points import given_columns
from plomdist.analysis.conditional.runs import TILE_CELLS
from plomdist.analysis.conditional.support import Places
from plomdist.analysis.optimization import global_search
from plomdist.analysis.optimization.design_space import design_levels, search_box
from plomdist.analysis.optimization.optimum import ConstraintState, Optimum
from plomdist.analysis.optimization.terms import Term, fit_terms
from plomdist.arrays import Array, slices
from plomdist.checks import positive_number, whole_number
from plomdist.engines import open_engine
from plomdist.errors import PlomError
from plomdist.laws.regression.covariance import spread_rows
from plomdist.results.samples import Samples

_SCANNED, _NEARBY, _DRAWS = 1500, 1500, 200
_NEAR = 1e-3  # of a range or a standard deviation
_SLIGHT = 0.05  # standard errors of optimism, which are not worth a second search


def optimize(
    learned: Samples,
    design: Any,
    objective: Any,
    constraints: Any = (),
    bounds: Any = None,
    *,
    maximize: bool = False,
    confidence: float | None = None,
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
    confidence: the least probability with which all the constraints must truly hold, given the errors of the
        fit. With None their estimates must hold, so that an active one truly does about half the time.
    discrete: design columns that may only take values which occur in the data. Categories always do.

    A run that fails violates every limit on a probability or a quantile. If there is no such limit, the chance of
    failing is itself limited, to 0.05 above that of the safest designs.
    """
    columns, seed = learned.model.columns, whole_number("seed", seed, 0)
    given = given_columns(columns, design)
    if confidence is not None and positive_number("confidence", confidence) >= 1:
        raise PlomError(f"The confidence {confidence} is not between 0 and 1. Write 90% as 0.9.")
    with open_engine(engine) as pool:
        estimator = build_estimator(learned.survivors, given, method, "each")
        chance = FailureChance(build_estimator(learned, given)) if may_fail(learned, given) else None
        box = search_box(bounds, estimator)
        levels = design_levels([discrete, *given[[*columns.categories_among(given)]]], estimator, box)
        terms = fit_terms(estimator, objective, maximize, constraints, chance, pool)
        best = _DesignSearch(estimator, terms, box, levels, confidence, seed).run(columns.labels(given))
    chosen = {
        best.design[place]: texts[round(best.x[place])] for place, texts in columns.categories_among(given).items()
    }
    return replace(best, categories=chosen, at_bounds=[name for name in best.at_bounds if name not in chosen])


class _DesignSearch:
    """`terms` holds the objective and then the constraints, which are scaled to a spread of 1 over the `box`."""

    def __init__(
        self,
        estimator: Estimator,
        terms: list[Term],
        box: Array,
        levels: dict[int, Array],
        confidence: float | None,
        seed: int,
    ) -> None:
        self.support, self.n_training = estimator.support, estimator.runs.n_training
        self.terms, self.box, self.levels, self.confidence, self.seed = terms, box, levels, confidence, seed
        self.optimism = np.zeros(len(terms) - 1)
        self.tile, self.rng = TILE_CELLS // len(estimator.runs), np.random.default_rng(seed)
        tried = np.clip(estimator.designs[spread_rows(len(estimator.designs), _SCANNED)], *box.T)
        self.starts = np.vstack([tried, global_search.scan(box, _SCANNED, self.rng)])
        places = self._locate(self.starts)
        if (places.excess > 0).all():
            raise PlomError("No data lie within the bounds. Widen them, or learn from designs in that region.")
        values = self._each("value", places)
        self.signs, self.limits = np.array([(term.sign, term.limit) for term in terms]).T[..., None]
        self.limits[0] = values[0].mean()
        rounding = 1e-9 * abs(values - self.limits).max(axis=1, keepdims=True) + 1e-300
        self.units = np.maximum(values.std(axis=1, keepdims=True), rounding)

    def run(self, names: list[str]) -> Optimum:
        best = self._search()
        x_std, self.optimism = self._bootstrap(best)
        if self.confidence and self.optimism.any():
            best = self._search()
        values, errors = (self._each(what, best) for what in ("value", "error"))
        margins, noise = self._margins(values)[:, 0], np.maximum(errors / self.units, _NEAR)[:, 0]
        chances = ndtr(self._scores(best)[:, 0]).tolist()
        states = [
            ConstraintState(
                name=term.name,
                value=values[place].item(),
                limit=term.limit,
                standard_error=errors[place].item(),
                satisfied=bool(margins[place] <= 0),
                active=bool(margins[place] > -noise[place] or (self.confidence and chance < self.confidence**0.1)),
                probability=chance,
                resolved=term.risk * self.n_training >= FEWEST_FAILURES * (1 - 1e-9),
            )
            for place, (term, chance) in enumerate(zip(self.terms[1:], chances, strict=True), 1)
        ]
        x, probability = best.points[0], float(np.prod(chances))
        is_met = all(state.satisfied for state in states) and probability >= (self.confidence or 0) - 1e-9
        on_bound = (abs(x[:, None] - self.box).min(axis=1) <= _NEAR * np.ptp(self.box, axis=1)).tolist()
        return Optimum(
            design=names,
            x=x,
            x_std=x_std,
            objective=self.terms[0].name,
            fun=values[0].item(),
            fun_std=errors[0].item(),
            feasible=is_met and all(state.resolved for state in states),
            probability=probability,
            confidence=self.confidence,
            constraints=states,
            at_bounds=[name for name, on in zip(names, on_bound, strict=True) if on],
            at_edge=bool(best.excess[0] > -_NEAR),
        )

    def _search(self) -> Places:
        x = global_search.evolve(self._merit, self.starts, self._merit(self.starts), self.box, self.rng)
        return self._locate(x[None])

    def _bootstrap(self, best: Places) -> tuple[Array, Array]:
        """The error of `best`, (d,), and the standard errors by which each constraint looks too safe there.

        Both come from the optima of other surfaces that would fit the data as well. A search is drawn to where a
        surface errs in its favour (the optimizer's curse), and so is each of those.
        """
        x = best.points[0]
        places = self._locate(np.vstack([x, self.starts, global_search.around(x, self.box, _NEARBY, self.rng)]))
        merits = np.empty((len(places.points), _DRAWS))
        for tile in slices(len(merits), min(self.tile, TILE_CELLS // (_DRAWS * len(self.terms)))):
            some = places.take(tile)
            margins = self._margins(self._each("value", some))[..., None]
            errors = (self._each("error", some) / self.units)[..., None]
            merits[tile] = global_search.merit(margins + errors * self._error_draws(some), some.excess[:, None])
        optima = places.take(merits.argmin(axis=0))
        optimism = -self._error_draws(optima)[1:].diagonal(axis1=1, axis2=2).mean(axis=1)
        return np.sqrt(((optima.points - x) ** 2).mean(axis=0)), np.where(optimism > _SLIGHT, optimism, 0)

    def _error_draws(self, places: Places) -> Array:
        """(terms, P, draws) errors of the margins, in standard errors. They come in opposite pairs, so sum to 0."""
        draws = [term.responder.error_draws(places, _DRAWS // 2, [self.seed, i]) for i, term in enumerate(self.terms)]
        return np.concatenate([draws, np.negative(draws)], axis=2)

    def _merit(self, designs: Array) -> Array:
        places = self._locate(designs)
        margins = self._margins(self._each("value", places))
        if self.confidence:
            shortfall = np.log(self.confidence) - log_ndtr(self._scores(places)).sum(axis=0)
            # While an estimate misses its limit, that alone leads: or the search would head for the largest error.
            margins = np.vstack([margins, np.where((margins[1:] > 0).any(axis=0), 1, np.tanh(shortfall))])
        return global_search.merit(margins, places.excess)

    def _margins(self, values: Array) -> Array:
        return self.signs * (values - self.limits) / self.units

    def _scores(self, places: Places) -> Array:
        """(constraints, P) standard errors by which each holds."""
        near, scores = max(ndtri(self.confidence or 0.5), 1), np.empty((len(self.terms) - 1, len(places.points)))
        for tile in slices(len(places.points), self.tile):
            for place, term in enumerate(self.terms[1:]):
                scores[place, tile] = term.score(places.take(tile), near)
        return scores - self.optimism[:, None]

    def _each(self, what: str, places: Places) -> Array:
        """(terms, P) values or errors."""
        tiles = [places.take(tile) for tile in slices(len(places.points), self.tile)]
        return np.hstack([[getattr(t.measure, what)(t.responder, some) for t in self.terms] for some in tiles])

    def _locate(self, designs: Array) -> Places:
        designs = designs.copy()
        for place, levels in self.levels.items():
            designs[:, place] = nearest_levels(designs[:, place], levels)
        return self.support.locate(designs)
