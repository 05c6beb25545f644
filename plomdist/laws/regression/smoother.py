"""Gaussian-process regression in an eigenbasis, where each column can have its own strength of smoothing."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from plomdist.arrays import Array, slices
from plomdist.laws.regression.covariance import Covariance, inverse_root, spread_rows
from plomdist.laws.regression.likelihood import SEARCH_ROWS
from plomdist.laws.regression.predictor import Predictor

_STRENGTHS = np.exp(np.arange(-10, 10.1, 0.5))  # multiples of the covariance that each column may take
_TILE_ROWS = 256
_TINY = 1e-300


@dataclass(frozen=True)
class Features:
    """Functions of the inputs whose coefficients are independent, before the data and after."""

    covariance: Covariance
    pivots: Array
    root: Array  # whitens the correlations with the pivots
    centre: Array
    rotation: Array
    missed_at_rows: float  # signal that the pivots miss even at the rows; it passes for noise there

    def __call__(self, points: Array) -> tuple[Array, Array]:
        """The features (P, r), and the variance (P, 1) of the signal that they cannot show."""
        raw, missed = _raw_features(self.covariance, self.pivots, self.root, points)
        return (raw - self.centre) @ self.rotation, np.maximum(missed - self.missed_at_rows, 0)[:, None]


def _raw_features(covariance: Covariance, pivots: Array, root: Array, points: Array) -> tuple[Array, Array]:
    raw = np.empty((len(points), len(pivots) + points.shape[1]))
    for tile in slices(len(points), _TILE_ROWS):
        raw[tile, : len(pivots)] = covariance.correlation(points[tile], pivots) @ root.T
    curved = raw[:, : len(pivots)]
    missed = covariance.signal * (1 - np.einsum("ij,ij->i", curved, curved))
    curved *= np.sqrt(covariance.signal)
    raw[:, len(pivots) :] = np.sqrt(covariance.trend) * points
    return raw, missed


class Summary(NamedTuple):
    """All that a smoother needs of k columns."""

    mean: Array  # (k,)
    projections: Array  # (r, k)
    leftover: Array  # (rows, k), what the features leave of the values


@dataclass(frozen=True)
class Surface:
    """k fitted responses. Their variances are in units of the noise variance."""

    features: Features
    n_rows: int
    offset: Array  # (k,)
    projections: Array  # (r, k)
    variances: Array  # (r, k), of the coefficients
    strength: Array  # (k,)

    def predictor(self) -> Predictor:
        """The mean alone, with the coefficients carried over to the pivots."""
        features, covariance = self.features, self.features.covariance
        raw, rank = features.rotation @ (self.variances * self.projections), len(features.pivots)
        weights = np.sqrt(covariance.signal) * (features.root.T @ raw[:rank])
        slopes = np.sqrt(covariance.trend) * raw[rank:]
        return Predictor(covariance, features.pivots, weights, slopes, self.offset - features.centre @ raw)

    def mean(self, points: Array) -> Array:
        """(P, k), multiplied in the cheaper order."""
        if len(self.offset) > len(points):
            return self.offset + self.features(points)[0] @ (self.variances * self.projections)
        return self.predictor()(points)

    def mean_and_variance(self, points: Array) -> tuple[Array, Array]:
        features, missed = self.features(points)
        mean = self.offset + features @ (self.variances * self.projections)
        return mean, 1 / self.n_rows + features**2 @ self.variances + missed * self.strength


class Smoother:
    """Fits any values given at the same inputs."""

    def __init__(self, inputs: Array, covariance: Covariance, most_rank: int, headroom: float = 1) -> None:
        """With `headroom`, the features can also show signals that many times stronger."""
        strongest = replace(covariance, signal=headroom * covariance.signal)
        pivots = strongest.pivots(inputs[spread_rows(len(inputs), SEARCH_ROWS)], most_rank)
        root = inverse_root(covariance.correlation(pivots, pivots))
        raw, missed = _raw_features(covariance, pivots, root, inputs)
        centre = raw.mean(axis=0)
        raw -= centre
        energies, rotation = np.linalg.eigh(raw.T @ raw)
        self.energies = np.maximum(energies, 1e-15 * energies[-1] + _TINY)
        self.features = Features(covariance, pivots, root, centre, rotation, max(missed.max(), 0))
        self.at_rows = raw @ rotation

    def summarise(self, values: Array) -> Summary:
        mean = values.mean(axis=0)
        projections = self.at_rows.T @ (values - mean)
        leftover = values - mean - self.at_rows @ (projections * self._variances()[:, -1:])
        return Summary(mean, projections, leftover)

    def fit(self, summary: Summary) -> Surface:
        """Each column takes the mean of the log strengths, weighted by their marginal likelihoods."""
        n_rows, variances = len(self.at_rows), self._variances()
        # The misfit is the leftover at the greatest strength plus positive terms, so nothing cancels.
        strongest = variances[:, -1:]
        misfit = (strongest - variances + strongest**2 / _STRENGTHS[-1]).T @ summary.projections**2
        misfit += np.einsum("ij,ij->j", summary.leftover, summary.leftover)
        complexity = np.log1p(np.outer(_STRENGTHS, self.energies)).sum(axis=1)
        prior = (np.log(_STRENGTHS) / 4) ** 2
        weights = softmax(-((n_rows - 1) * np.log(misfit + _TINY) + (complexity + prior)[:, None]) / 2, axis=0)
        strength = np.exp(np.log(_STRENGTHS) @ weights)
        variances = self._variances(strength)
        return Surface(self.features, n_rows, summary.mean, summary.projections, variances, strength)

    def residuals(self, surface: Surface, values: Array) -> tuple[Array, Array]:
        """The residuals at the rows, and 1 − leverage. Their ratio is the error with that row held out."""
        fitted = surface.offset + self.at_rows @ (surface.variances * surface.projections)
        leverage = 1 / len(values) + self.at_rows**2 @ surface.variances
        return values - fitted, np.maximum(1 - leverage, 1e-12)

    def _variances(self, strengths: Array = _STRENGTHS) -> Array:
        return 1 / (self.energies[:, None] + 1 / strengths)
