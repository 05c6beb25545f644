"""Choosing the covariance by its marginal likelihood: how well each row is predicted from the rows before it.

That is cross-validation over every size of training set at once. It varies less than leave-one-out, and it
has a cheap gradient.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.special import expit

from plomdist.arrays import Array
from plomdist.laws.regression.covariance import Covariance, inverse_root, spread_rows

SEARCH_ROWS = 4096
_FIRST_RANK = 64
_TRIAL_LENGTHS = (0.15, 0.4, 1.2)  # times the root of the number of inputs


def choose_covariance(
    inputs: Array, values: Array, most_rank: int, *, one_length: bool = False, faint: bool = False
) -> Covariance:
    """The covariance that best explains `values` (rows, k). A `faint` signal is expected below the noise."""
    rows = spread_rows(len(inputs), SEARCH_ROWS)
    search = _Likelihood(inputs[rows], values[rows], one_length, faint)
    starts = [search.start(length) for length in _TRIAL_LENGTHS]
    if not search.values.size:
        return _decode(starts[-1])
    pivots = replace(_decode(starts[1]), signal=1e3).pivots(search.inputs, min(_FIRST_RANK, most_rank))
    best, loss = search.minimise(min(starts, key=lambda start: search.loss(start, pivots)[0]), pivots)
    if search.neighbours_agree(best, pivots):
        # Detail finer than the first pivots can show passes for noise. Look again, closer.
        closer = _decode(starts[0]).pivots(search.inputs, most_rank)
        other, other_loss = search.minimise(starts[0], closer)
        if other_loss < loss:
            return _decode(other)
    too_many = int(1.5 * len(pivots)) + 1
    if len(_decode(best).pivots(search.inputs, min(too_many, most_rank))) == too_many:
        # An input may have been dismissed only because the pivots were too few for it.
        best[3:] = np.minimum(best[3:], np.median(best[3:]) + 0.7)
        best, _ = search.minimise(best, _decode(best).pivots(search.inputs, most_rank))
    return _decode(best)


def _decode(parameters: Array) -> Covariance:
    signal, trend = np.exp(parameters[:2])
    return Covariance(np.exp(parameters[3:]), signal, trend, expit(parameters[2]))


class _Likelihood:
    """Parameters are log signal, log trend, logit roughness and the log lengths."""

    def __init__(self, inputs: Array, values: Array, one_length: bool, faint: bool) -> None:
        self.inputs, self.log_signal = inputs, -2 if faint else 1.5
        variances = values.var(axis=0)
        varying = variances > 0
        self.values = (values - values.mean(axis=0))[:, varying] / np.sqrt(variances[varying])
        self.extent = np.sqrt(max(inputs.var(axis=0).sum(), 1))
        self.n_lengths = 1 if one_length else inputs.shape[1]
        # A wide prior. It decides only what the rows leave open, as 60 rows often do.
        self.prior_mean = self.start(1.2)
        self.prior_precision = 1 / np.r_[1.5 if faint else 5, 5, 3, np.full(self.n_lengths, 1.5)] ** 2
        self.bounds = [(-8, 20), (-10, 20), (-14, 6)] + [(-6, 9)] * self.n_lengths

    def start(self, length: float) -> Array:
        lengths = np.full(self.n_lengths, np.log(length * self.extent))
        return np.r_[self.log_signal, self.log_signal - 1.5 - 2 * np.log(self.extent), -3, lengths]

    def minimise(self, start: Array, pivots: Array) -> tuple[Array, float]:
        # A step in a log length matters several times as much as one in the other parameters.
        unit = np.r_[1, 2, 2, np.full(self.n_lengths, 0.3)]

        def scaled_loss(steps: Array) -> tuple[float, Array]:
            loss, gradient = self.loss(steps * unit, pivots)
            return loss, gradient * unit

        bounds = np.array(self.bounds) / unit[:, None]
        options = {"maxfun": 80, "gtol": 0.15, "ftol": 1e-7}
        found = minimize(scaled_loss, start / unit, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        return found.x * unit, found.fun

    def neighbours_agree(self, parameters: Array, pivots: Array) -> bool:
        """Whether the residuals of neighbouring rows correlate, as noise would not."""
        covariance = _decode(parameters)
        root = inverse_root(covariance.correlation(pivots, pivots))
        features = self._features(covariance, covariance.correlation(self.inputs, pivots), root)
        residuals = self._solve(features)[-1]
        pairs = KDTree(self.inputs).query(self.inputs, 2)[1]
        products = (residuals[pairs[:, 0]] * residuals[pairs[:, 1]]).mean(axis=1)
        return bool(products.sum() > 3 * np.sqrt(2 * products @ products))

    def loss(self, parameters: Array, pivots: Array) -> tuple[float, Array]:
        """Minus the log marginal likelihood and prior, and its gradient. The mean and noise level are eliminated."""
        covariance, rank, freedom = _decode(parameters), len(pivots), len(self.inputs) - 1
        across, among = covariance.with_slopes(self.inputs, pivots), covariance.with_slopes(pivots, pivots)
        root = inverse_root(among[0])
        features = self._features(covariance, across[0], root)
        posterior_root, coefficients, residuals = self._solve(features)
        misfit = (residuals**2).sum(axis=0) + (coefficients**2).sum(axis=0)
        loss = freedom / 2 * np.log(misfit).mean() - np.log(posterior_root.diagonal()).sum()

        posterior: Array = posterior_root.T @ posterior_root
        pull = coefficients * (freedom / len(misfit) / misfit)
        by_variance = (np.eye(len(posterior)) - posterior - pull @ coefficients.T) / 2
        root_signal = np.sqrt(covariance.signal) * root
        by_across = features @ (posterior[:, :rank] @ root_signal) - residuals @ (pull[:rank].T @ root_signal)
        by_among = -root.T @ by_variance[:rank, :rank] @ root
        by_shape = _by_shape(covariance, across, by_across, self.inputs, pivots)
        by_shape += _by_shape(covariance, among, by_among, pivots, pivots)
        gradient = np.r_[by_variance.diagonal()[:rank].sum(), by_variance.diagonal()[rank:].sum(), by_shape]

        offset = parameters - self.prior_mean
        force = self.prior_precision * offset
        force[3:] *= np.where(offset[3:] < 0, 3, 1)  # a length that is too short does more harm
        return loss + force @ offset / 2, gradient + force

    def _features(self, covariance: Covariance, correlation: Array, root: Array) -> Array:
        curved = correlation @ (np.sqrt(covariance.signal) * root.T)
        features = np.hstack([curved, np.sqrt(covariance.trend) * self.inputs])
        features -= features.mean(axis=0)
        return features

    def _solve(self, features: Array) -> tuple[Array, Array, Array]:
        root = inverse_root(features.T @ features, jitter=1.0)
        coefficients = root.T @ (root @ (features.T @ self.values))
        return root, coefficients, self.values - features @ coefficients


def _by_shape(covariance: Covariance, slopes: Array, by_correlation: Array, left: Array, right: Array) -> Array:
    """Carry a derivative by the correlations over to the logit roughness and the log lengths."""
    mixing = covariance.roughness * (1 - covariance.roughness)
    by_roughness = mixing * np.vdot(by_correlation, slopes[1])
    slope = slopes[2] * by_correlation
    left, right = left / covariance.lengths, right / covariance.lengths
    by_length = slope.sum(axis=1) @ left**2 + slope.sum(axis=0) @ right**2
    by_length -= 2 * (left * (slope @ right)).sum(axis=0)
    return np.r_[by_roughness, by_length if len(covariance.lengths) > 1 else by_length.sum()]
