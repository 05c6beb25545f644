"""Fitted columns: in warped coordinates, a smooth mean, a smooth noise level, and the held-out residuals' shape."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from plomdist.analysis.conditional.admissible import Admissible
from plomdist.analysis.conditional.distribution import Deviates, Distribution
from plomdist.analysis.conditional.neighbourhood import centred, neighbour_weights
from plomdist.analysis.conditional.responder import unit_draws
from plomdist.analysis.conditional.support import Places, Support, extrapolation_error, flattened
from plomdist.analysis.conditional.warping import ColumnWarps
from plomdist.arrays import Array
from plomdist.laws.regression.covariance import spread_rows
from plomdist.laws.regression.smoother import Surface

_PROBES = 200
_TINY = 1e-300


@dataclass(frozen=True)
class NoiseSurface:
    """The size of k responses' residuals, as a function of the inputs."""

    logarithm: Surface
    limits: Array  # (2, k) of the logarithm, which is never extrapolated beyond what the rows show
    variance: Array  # (k,) of the rows about the surface

    def at(self, inputs: Array) -> tuple[Array, Array]:
        """(P, k) levels, and the variances of their logarithms, less that of the overall level."""
        mean, variance = self.logarithm.mean_and_variance(inputs)
        return np.exp(np.clip(mean, *self.limits)), np.maximum(variance - 1 / self.logarithm.n_rows, 0) * self.variance


@dataclass(frozen=True)
class Scatter:
    """How k responses scatter about their means."""

    level: NoiseSurface
    deviates: Deviates  # each row's residual when held out, in units of the level
    inputs: Array
    neighbours: int  # how many rows share one shape
    is_alone: bool  # one column, tuned for itself, so the weights can be too


@dataclass(frozen=True)
class Response:
    """k fitted columns. The scatter may be absent if only means are asked for, and no column is warped."""

    frame: int  # of the given columns, among the support's
    surface: Surface
    warps: ColumnWarps
    admissible: Admissible
    std: Array  # (k,) of the warped values, over all rows
    scatter: Scatter | None = None
    repeats: float = 1.0  # rows per training run
    training: "tuple[Support, Response] | None" = None  # for a fit to samples, the same fit to the training runs

    def mean(self, places: Places) -> Array:
        centre = self._admitted(self.surface.mean(places.inputs[self.frame]), places)
        return self._about(centre, np.zeros_like(centre), places).mean() if self.warps else centre

    def median(self, places: Places) -> Array:
        """(P, k) centres in the user's units, which are the medians if the warped residuals are symmetric."""
        return self.warps.inverse(self._admitted(self.surface.mean(places.inputs[self.frame]), places))

    def distribution(self, places: Places) -> Distribution:
        centre, variance = self.surface.mean_and_variance(places.inputs[self.frame])
        distribution = self._about(self._admitted(centre, places), variance, places)
        error = np.hypot(
            distribution.error, self.std * np.hypot(extrapolation_error(places.excess), self.admissible.truncation)
        )
        if self.training:
            error = np.maximum(error, self._training_error(places.points))
        return replace(distribution, scale=np.hypot(distribution.noise, error), error=error)

    def weights(self, places: Places, neighbours: int | None = None) -> Array:
        assert self.scatter
        rows, neighbours = self.scatter.inputs, neighbours or self.scatter.neighbours
        weights = neighbour_weights(places.inputs[self.frame], rows, neighbours)
        return weights if neighbours >= len(rows) else flattened(weights, places.excess)

    def error_draws(self, places: Places, count: int, seed: list[int]) -> Array:
        loadings = self.surface.features(places.inputs[self.frame])[0] * np.sqrt(self.surface.variances[:, 0])
        return unit_draws(np.column_stack([loadings, np.full(len(loadings), self.surface.n_rows**-0.5)]), count, seed)

    def no_surer_than(self, support: Support, training: "Response", points: Array) -> "Response":
        """With at least the errors of `training`. `points` (rows, d) are this fit's own, in the user's units.

        Samples lie on a regression of the training runs, so their own residuals show nothing of its error.
        That error's share of the variance enters the deviates as Gaussian noise.
        """
        assert self.scatter
        floored, probes = replace(self, training=(support, training)), spread_rows(len(points), _PROBES)
        error, noise = floored._training_error(points[probes]), self.scatter.level.at(self.scatter.inputs[probes])[0]
        share = np.median((error / (np.hypot(error, noise) + _TINY)) ** 2, axis=0)
        normal = np.random.default_rng(0).permutation(ndtri((np.arange(len(points)) + 0.5) / len(points)))
        deviates = np.sqrt(1 - share) * self.scatter.deviates.values + np.sqrt(share) * normal[:, None]
        return replace(floored, scatter=replace(self.scatter, deviates=Deviates(deviates)))

    def _about(self, centre: Array, variance: Array, places: Places) -> Distribution:
        """The scatter about `centre` (P, k), whose `variance` is in units of the noise's."""
        assert self.scatter
        noise, noise_variance = self.scatter.level.at(places.inputs[self.frame])
        noise *= self.std > 0
        weights = self.weights(places)
        if self.scatter.is_alone and self.scatter.neighbours < len(self.scatter.inputs):
            weights = centred(weights, self.scatter.deviates.values)
        error, noise_error = noise * np.sqrt(variance * self.repeats), np.sqrt(noise_variance * self.repeats)
        shape = self.scatter.deviates, weights, self.admissible, self.warps
        return Distribution(centre, noise, noise, error, *shape, noise_error, self.repeats)

    def _training_error(self, points: Array) -> Array:
        """(P, k) standard errors of the training runs' fit, in this fit's warped coordinates."""
        assert self.training
        support, response = self.training
        fit = response.distribution(support.locate(points))
        low, high = (fit.warps.inverse(fit.centre + sign * fit.centre_error) for sign in (-1, 1))
        return np.minimum((self.warps.forward(high) - self.warps.forward(low)) / 2, 1e6 * self.std)

    def _admitted(self, centre: Array, places: Places) -> Array:
        """`centre`, (P, k), kept within bounds.

        Beyond the support, a discrete column's fades to the overall mean: only that can widen its spread.
        """
        is_bent = np.isfinite(self.warps.bounds(len(self.std)))
        centre = np.clip(centre, *np.where(is_bent, [[-np.inf], [np.inf]], self.warps.forward(self.admissible.bounds)))
        discrete, fading = list(self.admissible.few_levels), np.minimum(extrapolation_error(places.excess), 1)
        centre[:, discrete] += fading * (self.surface.offset[discrete] - centre[:, discrete])
        return centre
