"""One link of the chain: variables = decode(regression on the parents + noise level × residual of the germ)."""

from dataclasses import dataclass, replace

import numpy as np

from plomdist.arrays import Array
from plomdist.laws.quantiles import Quantiles, fit_quantiles
from plomdist.laws.regression.predictor import Predictor
from plomdist.laws.scale import Scale

_FAINT_NOISE = 1e-6  # of a variable's spread
_LARGE_ERRORS = (0.15, 0.3)
_MOST_SHAPED = 8  # the residuals of a wider band of components are taken as normal


@dataclass(frozen=True)
class NoiseLevel:
    """The residuals' size, whose logarithm is a parabola in the predicted value, within the range of the rows."""

    coefficients: Array
    reach: tuple[float, float]

    def __call__(self, predicted: Array) -> Array:
        return np.exp(np.polyval(self.coefficients, np.clip(predicted, *self.reach)))


@dataclass(frozen=True)
class Link:
    """`columns` is one variable, which has a `scale`, or a band of components that share a regression."""

    columns: Array
    parents: list[int]
    scale: Scale | None
    predictor: Predictor | None
    level: NoiseLevel | None
    sizes: Array  # of each column's residual; empty if the parents decide the columns
    shapes: list[Quantiles]  # of the residuals, or none if they are normal
    unexplained: float  # the rms error of held-out rows, over the spread
    matching: Quantiles | None = None  # a rising map that gives the variable the rows' own law
    kept: float = 0.0  # the share of the held-out errors' size that the residuals have
    errs: bool = False  # whether the rest of those errors is drawn too

    def coordinates(self, predictors: Array, germs: Array) -> Array:
        """(M, k) from the parents' (M, p) predictors and (M, len(sizes)) germs."""
        residuals = germs
        if self.shapes:
            residuals = np.column_stack([shape(germ) for shape, germ in zip(self.shapes, germs.T, strict=True)])
        if not self.predictor:
            return residuals * self.sizes
        predicted = self.predictor(predictors)
        if len(self.sizes):
            predicted += residuals * (self.sizes * self.level(predicted) if self.level else self.sizes)
        if self.errs:
            size = self.unexplained * np.sqrt(1 - self.kept**2)
            predicted += np.random.default_rng(self.columns.tolist()).normal(0, size, predicted.shape)
        return predicted

    def variables(self, coordinates: Array) -> Array:
        if not self.scale:
            return coordinates
        return self.scale.decode(self.matching(coordinates[:, 0]) if self.matching else coordinates[:, 0])[:, None]

    def matched(self, drawn: Array, values: Array, open_ends: bool) -> "Link":
        """With the map from `drawn` coordinates to the law of the rows' `values`, if the noise leaves room for it.

        Where the parents all but decide the variable, such a map would only copy the rows' sampling error.
        """
        if not (self.scale and self.predictor and len(self.sizes)):
            return self
        scale, ordered = self.scale, np.sort(drawn)
        matching, is_off = (
            scale.quantiles(values, open_ends=open_ends).from_draws(ordered),
            _is_off(scale, ordered, values),
        )
        error = self.unexplained * scale.encode(values).std()
        move = np.sqrt(np.mean((matching(ordered) - scale.encode(scale.decode(ordered))) ** 2))
        if self.unexplained < _LARGE_ERRORS[0] and move > error * (5 if is_off else 0.75):
            return self
        if not is_off and not len(scale.atoms):  # the few rows in a tail must not outweigh the regression
            knots = matching.scores
            matching = Quantiles(knots, np.clip(matching.values, knots - error, knots + error))
        return replace(self, matching=matching)


def _is_off(scale: Scale, ordered: Array, values: Array) -> bool:
    """Whether sorted draws of the coordinate differ from the rows' `values` beyond chance, in law or in spread."""
    drawn, observed = scale.decode(ordered), scale.encode(values)
    below = np.searchsorted(np.sort(scale.encode(drawn)), observed, "right") / len(drawn)
    distance = abs(below - np.searchsorted(np.sort(observed), observed, "right") / len(values)).max()
    squares = ((values - values.mean()) / np.ptp(values)) ** 2
    excess = (drawn / np.ptp(values)).var() - squares.mean()
    has_inner_atoms = ((scale.atoms > scale.ends[0]) & (scale.atoms < scale.ends[1])).any()
    error = len(values) ** -0.5
    return bool(distance > 1.36 * error or abs(excess) > 2 * error * squares.std() or has_inner_atoms)


def with_residuals(link: Link, predicted: Array, held_out: Array, freedom: Array) -> tuple[Link, Array, Array]:
    """The link with its noise; the rows' germs; and the held-out rows' log densities, less the germs' own.

    held_out, freedom: (N, k) errors of rows left out, and 1 − leverage. In a smooth response those errors are
    the regression's and not the simulator's, so only the share that the fit takes for noise is kept.
    """
    rng, count = np.random.default_rng(link.columns.tolist()), len(held_out)
    noise_share = np.sqrt((held_out**2 * freedom).sum(axis=0) / np.maximum((held_out**2).sum(axis=0), 1e-300))
    # Large errors are kept whole all the same, or the variable would lose its spread.
    typical = link.unexplained * bulk_share(held_out)
    kept = np.maximum(np.minimum(4 * noise_share**2, 1), np.interp(typical, _LARGE_ERRORS, (0, 1)))
    level = _fit_level(predicted[:, 0], held_out[:, 0]) if len(link.columns) == 1 and link.predictor else None
    sizes = level(predicted) if level else np.ones_like(held_out)
    residuals = held_out / sizes
    spreads = np.maximum(np.sqrt((residuals**2).mean(axis=0)), 1e-150)
    residuals /= spreads
    shapes = [fit_quantiles(column) for column in residuals.T] if len(link.columns) <= _MOST_SHAPED else []
    germs, log_slopes = residuals.copy(), np.log(sizes * spreads)
    for place, shape in enumerate(shapes):
        germs[:, place] = shape.scores_of(residuals[:, place], rng)
        log_slopes[:, place] += shape.log_slopes(germs[:, place])
    if link.predictor and (kept.max() < 0.3 or link.unexplained < _FAINT_NOISE):
        return link, np.zeros((count, 0)), -(log_slopes + germs**2 / 2 + np.log(2 * np.pi) / 2).sum(axis=1)
    link = replace(link, level=level, sizes=kept * spreads, shapes=shapes, kept=float(kept.mean()))
    return link, germs, -log_slopes.sum(axis=1)


def bulk_share(errors: Array) -> float:
    """The rms of (N, k) errors without their worst tenth, over that of all. It is 1 if they are normal.

    A regression's own errors gather at the few rows on the edges, and say little about the others.
    """
    squares = np.sort((errors**2).sum(axis=1))
    return min(float(np.sqrt(squares[: 1 + len(squares) * 9 // 10].mean() / max(squares.mean(), 1e-300))) / 0.79, 1)


def _fit_level(predicted: Array, residuals: Array) -> NoiseLevel | None:
    """By Fisher scoring on the absolute residuals. None unless it is clearly better than a constant level."""
    sizes, reach = abs(residuals) / max(abs(residuals).mean(), 1e-300), np.quantile(predicted, [0.02, 0.98])
    best, chosen = 1 - 1 / len(sizes), None
    for degree in (1, 2) if np.ptp(reach) > 1e-6 else ():
        terms = np.vander(np.clip(predicted, *reach), degree + 1)
        inverse, coefficients = np.linalg.pinv(terms), np.zeros(degree + 1)
        for _ in range(12):
            coefficients += inverse @ (np.minimum((sizes + 0.01) * np.exp(-terms @ coefficients), 8) - 1)
        fitted = terms @ coefficients
        if (loss := np.mean(fitted + sizes * np.exp(-fitted)) + 1.5 * degree / len(sizes)) < best:
            best, chosen = loss, NoiseLevel(coefficients, (reach[0], reach[1]))
    return chosen
