"""Choosing a chaos's degree and terms by cross-validation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from plomdist.analysis.chaos.polynomials import Recurrence, multi_indices, products
from plomdist.analysis.input_law import InputLaw
from plomdist.arrays import Array

_HIGHEST_DEGREE = 14
_FOLDS = 10
_MOST_TERMS, _MOST_CANDIDATES, _MOST_CELLS = 300, 2000, 1 << 22
_PATIENCE = 3  # degrees without a gain; an odd or even function gains only from every other
_EXACT = 1e-20  # a mean square error, of a variance of 1, that is only rounding
_DEGREE_PENALTY = 0.8  # on a term's gain, per degree: of terms that fit the rows alike, the lower is likelier


@dataclass(frozen=True)
class Selection:
    """Terms that were chosen on some columns, and can be fitted to those or to others like them."""

    indices: Array  # (terms, d), all that any fold chose
    chosen: Array  # (folds, count) rows of `indices` that were chosen without each fold's rows
    error: float  # the mean square held-out error, as a share of the variance

    def fit(self, recurrences: Sequence[Recurrence], points: Array, values: Array) -> tuple[Array, Array]:
        """The coefficients (terms, k) of `values` (rows, k), and the errors (rows, k) of each row held out.

        The coefficients are the mean of the fits with each fold's terms, which is steadier than any one choice.
        """
        terms, offsets = products(recurrences, self.indices, points), values - values[0]
        solver, misses = np.zeros(terms.T.shape), np.empty(values.shape)
        for held, own in zip(_folds(len(points)), self.chosen, strict=True):
            misses[held] = terms[held][:, own] @ _solver(terms[~held][:, own]) @ offsets[~held] - offsets[held]
            solver[own] += _solver(terms[:, own]) / len(self.chosen)
        coefficients = solver @ offsets
        coefficients[0] += values[0]
        return coefficients, misses


def candidate_bases(law: InputLaw, points: Array) -> list[list[Recurrence]]:
    """Polynomials in the inputs; and, if some are lognormal or log-uniform, in the logarithms of those."""
    quadratures = [marginal.quadrature() for marginal in law.marginals]
    logarithms = [
        own.is_logarithmic and bool(least > 0) for own, least in zip(law.marginals, points.min(axis=0), strict=True)
    ]
    return [
        [Recurrence.of(*nodes, _HIGHEST_DEGREE, flag) for nodes, flag in zip(quadratures, flags, strict=True)]
        for flags in ([False] * len(logarithms), logarithms)[: 1 + any(logarithms)]
    ]


def select_terms(recurrences: Sequence[Recurrence], points: Array, values: Array) -> Selection:
    """The degree and number of terms that best predict held-out rows of `values` (rows, k).

    Terms are added greedily, anew for each fold, so the error allows for their choice.
    """
    values = (values - values.mean(axis=0)) / np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), np.inf)
    folds, highest = _folds(len(points)), [len(recurrence.a) for recurrence in recurrences]
    best, best_degree = None, 0
    for degree in range(1, _HIGHEST_DEGREE + 1):
        indices = multi_indices(highest, degree, max(min(_MOST_CANDIDATES, _MOST_CELLS // len(points)), 101))
        if indices is None or (best and (degree > best_degree + _PATIENCE or best.error < _EXACT)):
            break
        terms, appeal = products(recurrences, indices, points), _DEGREE_PENALTY ** indices.sum(axis=1)
        length = min(len(indices), int(0.7 * len(points)), _MOST_TERMS)
        paths = [_greedy_path(terms, appeal, values, held) for held in folds]
        orders, errors = [], []
        for steps in zip(range(length), *paths, strict=False):
            orders.append([term for term, _ in steps[1:]])
            errors.append(sum(error for _, error in steps[1:]) / values.size)
            if errors[-1] < _EXACT or len(errors) > 1.5 * np.argmin(errors) + 20:
                break
        count = int(np.argmin(errors)) + 1
        if not best or errors[count - 1] < 0.97 * best.error:
            used, chosen = np.unique(np.transpose(orders[:count]), return_inverse=True)
            best, best_degree = Selection(indices[used], chosen, errors[count - 1]), degree
    assert best
    return best


def _greedy_path(terms: Array, appeal: Array, values: Array, held: Array) -> Iterator[tuple[int, float]]:
    """Orthogonal least squares on the rows that are not `held`, from the constant term on.

    Yields each added column of `terms` (rows, candidates), and the held rows' sum of squared errors with it.
    """
    used = (~held).astype(float)
    directions, residuals = np.empty((min(terms.shape[1], _MOST_TERMS), len(terms))), values.copy()
    lengths = used @ terms**2
    floor, gains, term = 1e-9 * lengths, terms.T @ (used[:, None] * values), 0
    for step in range(len(directions)):
        direction = terms[:, term]
        for _ in range(2):  # twice, for rounding
            direction = direction - (directions[:step] @ (used * direction)) @ directions[:step]
        directions[step] = direction = direction / np.sqrt(used @ direction**2)
        coefficients, overlaps = (used * direction) @ residuals, (used * direction) @ terms
        residuals -= np.outer(direction, coefficients)
        gains -= np.outer(overlaps, coefficients)
        lengths -= overlaps**2
        yield term, float((residuals[held] ** 2).sum())
        if not (is_new := lengths > floor).any():
            return
        term = int(np.where(is_new, appeal * (gains**2).sum(axis=1) / np.where(is_new, lengths, 1), -1).argmax())


def _folds(count: int) -> Array:
    """(folds, count) masks of held-out rows."""
    return np.random.default_rng(0).permutation(count) % _FOLDS == np.arange(min(_FOLDS, count))[:, None]


def _solver(terms: Array) -> Array:
    """The matrix that takes values to their least-squares coefficients."""
    lengths = np.linalg.norm(terms, axis=0)
    return np.linalg.pinv(terms / lengths) / lengths[:, None]
