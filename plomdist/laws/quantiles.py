"""A column's law as a smooth, rising function of a standard normal score.

The logarithm of its slope is fitted to the spacings of the sorted values. That is constant for a normal law,
straight for a lognormal and a parabola for a uniform one, so tails and edges are carried on as the rows suggest.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtr, ndtri

from plomdist.arrays import Array
from plomdist.compiling import compiled

_GRID = np.linspace(-6, 6, 193)
_FAR = 1e3
_CELLS = 1024
_BUMPS = np.linspace(-2.5, 2.5, 11)
_RIDGES = (100.0, 10.0, 1.0, 0.1)  # on the bumps
_MOST_SPACINGS = 400
_MISFIT = 1.1  # Kolmogorov's statistic, which a curve that was fitted to the values stays well below
_GAP = 25  # times the spacings on both sides


@dataclass(frozen=True)
class Quantiles:
    """Straight lines between knots. A flat stretch is a value that has a probability of its own."""

    scores: Array
    values: Array

    def __call__(self, scores: Array) -> Array:
        """The (M,) values at these scores."""
        return _interpolate(np.ascontiguousarray(scores, np.float64), self.scores, self.values)

    def scores_of(self, values: Array, rng: np.random.Generator) -> Array:
        """The inverse. Within a flat stretch, the score is drawn at random."""
        first, last = (np.searchsorted(self.values, values, side) for side in ("left", "right"))
        tied = last - first > 1
        scores = np.interp(values, self.values, self.scores)
        low, high = ndtr(self.scores[first[tied]]), ndtr(self.scores[last[tied] - 1])
        scores[tied] = ndtri(low + (high - low) * rng.random(tied.sum()))
        return np.clip(scores, -5, 5)

    def from_draws(self, ordered: Array) -> "Quantiles":
        """The rising map that gives this law to a few thousand sorted draws of another."""
        at = np.linspace(-3, 3, 41)
        knots, last = np.quantile(ordered, ndtr(at)), ndtri(1 - 0.5 / len(ordered))
        # Stray draws, as from a regression that extrapolates, must not land far out in the tails.
        slopes = np.maximum(abs(ordered[[0, -1]] - knots[[0, -1]]) / (last - 3), np.ptp(knots) / 6)
        ends = knots[[0, -1]] + _FAR * slopes * [-1, 1]
        return Quantiles(np.interp(self.scores, np.r_[-_FAR, at, _FAR], np.r_[ends[0], knots, ends[1]]), self.values)

    def log_slopes(self, scores: Array) -> Array:
        right = np.searchsorted(self.scores, scores, "right")
        rise, run = self.values[right] - self.values[right - 1], self.scores[right] - self.scores[right - 1]
        return np.log(np.maximum(rise, 1e-300) / run)


@compiled
def _interpolate(points: Array, knots: Array, values: Array) -> Array:
    """`np.interp`, several times faster: a table of equal cells replaces most of its search."""
    low, scale = knots[1], _CELLS / max(knots[-2] - knots[1], 1e-300)
    starts = np.searchsorted(knots[1:-1], low + (np.arange(_CELLS + 1) - 0.01) / scale)
    slopes, out = np.diff(values) / np.maximum(np.diff(knots), 1e-300), np.empty(len(points))
    for i in range(len(points)):
        point = min(max(points[i], knots[0]), knots[-1])
        at = starts[int(min((point - low) * scale, _CELLS))] if point > low else 0
        at += (at < len(slopes) - 1) & (knots[at + 1] <= point)
        while at < len(slopes) - 1 and knots[at + 1] <= point:
            at += 1
        out[i] = values[at] + slopes[at] * (point - knots[at])
    return out


def fit_quantiles(
    values: Array, atoms: Array | None = None, low: float = -np.inf, high: float = np.inf, *, open_ends: bool = False
) -> Quantiles:
    """The law of `values`, within bounds. Those among `atoms` keep their shares.

    With `open_ends` the tails are no shorter than a normal law's, so that a far tilt can lead beyond the rows.
    """
    is_atom = np.isin(values, [] if atoms is None else atoms)
    pieces = _split_at_gaps(np.sort(values[~is_atom]))
    points, counts = np.unique([*values[is_atom], *(x for p in pieces if _is_tiny(p) for x in p)], return_counts=True)
    pieces = [piece for piece in pieces if not _is_tiny(piece)]
    curves = [_confined(_curve(piece, open_ends), piece, low, high) for piece in pieces]
    if len(curves) == 1 and not len(points):
        scores, knots = _GRID, curves[0]
    else:
        knots = np.sort(np.concatenate([points, np.unique(np.concatenate([points, *curves]))]))
        is_repeat = np.r_[False, np.diff(knots) == 0]
        rank = np.where(is_repeat, np.searchsorted(points, knots, "right"), np.searchsorted(points, knots))
        below = np.r_[0, np.cumsum(counts)][rank] + 0.0
        for piece, curve in zip(pieces, curves, strict=True):
            below += len(piece) * ndtr(np.interp(knots, curve, _GRID))
        scores = np.maximum.accumulate(ndtri(np.clip(below / len(values), 1e-12, 1 - 1e-12)))
    slopes = np.diff(knots)[[0, -1]] / np.maximum(np.diff(scores)[[0, -1]], 0.01)
    ends = np.clip(knots[[0, -1]] + _FAR * slopes * [-1, 1], low, high)
    return Quantiles(np.r_[-_FAR, scores, _FAR], np.r_[ends[0], knots, ends[1]])


def normal_quantiles(values: Array) -> Quantiles:
    """The normal law with the mean and the spread of `values`."""
    scores = np.r_[-_FAR, _GRID, _FAR]
    return Quantiles(scores, values.mean() + values.std() * scores)


def normal_scores(values: Array) -> Array:
    """Of each column's ranks. Equal values share their mean rank."""
    ordered = np.sort(values, axis=0)
    ranks = [np.searchsorted(a, b) + np.searchsorted(a, b, "right") for a, b in zip(ordered.T, values.T, strict=True)]
    return ndtri(np.reshape(ranks, values.shape[::-1]).T / (2 * len(values)))


def _is_tiny(piece: Array) -> bool:
    return len(piece) < 3 or piece[0] == piece[-1]


def _split_at_gaps(ordered: Array) -> list[Array]:
    """Clusters, which are smoothed apart."""
    distinct = np.unique(ordered)
    if len(distinct) < 12:
        return [ordered] * bool(len(ordered))
    spans = (distinct[5:] - distinct[:-5]) / 5
    gaps = np.diff(distinct)[5:-5] > _GAP * np.maximum(spans[:-6], spans[6:])
    return np.split(ordered, np.searchsorted(ordered, distinct[6:-5][gaps]))


def _curve(ordered: Array, open_ends: bool) -> Array:
    """The quantiles of sorted values on the grid of scores.

    Where values crowd towards a point, as a reaction's do towards completion, no smooth curve fits. Then it is
    the broken line through them.
    """
    count, smooth = len(ordered), _smooth_curve(ordered, open_ends)
    shares = ndtr(np.interp(ordered, smooth, _GRID))
    below, up_to = (np.searchsorted(ordered, ordered, side) / count for side in ("left", "right"))
    if np.maximum(below - shares, shares - up_to).max() < _MISFIT / count**0.5:
        return smooth
    scores = ndtri((np.arange(count) + 0.625) / (count + 0.25))
    line, inner = np.interp(_GRID, scores, ordered), max(count // 50, 1)
    slopes = (ordered[[0, -1]] - ordered[[inner, -1 - inner]]) / (scores[[0, -1]] - scores[[inner, -1 - inner]])
    slopes = np.maximum(slopes, ordered.std() * open_ends)
    return line + slopes[0] * np.minimum(_GRID - scores[0], 0) + slopes[1] * np.maximum(_GRID - scores[-1], 0)


def _smooth_curve(ordered: Array, open_ends: bool) -> Array:
    count = len(ordered)
    ranks = _chosen_ranks(count)
    scores, knots = ndtri((ranks + 0.625) / (count + 0.25)), ordered[ranks]
    middles, spread = (scores[1:] + scores[:-1]) / 2, ordered.std()
    coefficients = _fit_log_slope(middles, np.diff(knots) / np.diff(scores) / spread, np.diff(ranks))
    steps = (_GRID[1:] + _GRID[:-1]) / 2
    inside = np.clip(steps, middles[0], middles[-1])
    log_slopes = _terms(inside) @ coefficients
    # Beyond the rows a falling slope goes on falling, as towards an edge, and a rising one is held back.
    trend = (steps - inside) * coefficients[1] + (steps**2 - inside**2) * coefficients[2]
    slopes = spread * np.exp(log_slopes + np.clip(trend, -30, np.minimum(0.5 * abs(steps - inside), 1)))
    if open_ends:
        slopes = np.where(steps == inside, slopes, np.maximum(slopes, spread))
    curve = np.r_[0, np.cumsum(slopes * np.diff(_GRID))]
    # An order statistic is the more exact the flatter the curve is there, which pins an edge to the last row.
    fitted, shares = np.interp(scores, _GRID, curve), ndtr(scores)
    error = np.interp(scores, middles, np.exp(_terms(middles) @ coefficients))
    error *= np.sqrt(shares * (1 - shares) / np.gradient(ranks)) * np.exp(scores**2 / 2)
    origin, weights = np.median(knots), error.min() / error
    line = np.linalg.lstsq(np.c_[weights, weights * fitted / spread], weights * (knots - origin), rcond=None)[0]
    curve = line[0] + max(line[1], 1e-3 * spread) * curve / spread
    return origin + (curve if open_ends else _with_moments(curve, ordered - origin))


@lru_cache(64)
def _chosen_ranks(count: int) -> Array:
    """All ranks, or a bounded number that keeps the tails whole."""
    if count <= _MOST_SPACINGS:
        return np.arange(count)
    reach = ndtri(0.5 / count)
    return np.unique((ndtr(np.linspace(reach, -reach, _MOST_SPACINGS)) * count).astype(int))


def _terms(scores: Array) -> Array:
    return np.column_stack([scores[:, None] ** np.arange(3), np.exp(-2 * (scores[:, None] - _BUMPS) ** 2)])


def _fit_log_slope(scores: Array, slopes: Array, weights: Array) -> Array:
    """Spacings are exponential about the slope. Of a constant, a parabola and ever freer bumps, Akaike's choice."""
    terms, best, chosen = _terms(scores), np.inf, np.zeros(3 + len(_BUMPS))
    gram, coefficients = terms.T * weights @ terms, chosen
    for shape, bumps in ((1e9, 1e9), (0.3, 1e9), *((0.3, ridge) for ridge in _RIDGES)):
        penalty = np.r_[0, shape, shape, np.full(len(_BUMPS), bumps)]
        inverse = np.linalg.inv(gram + np.diag(penalty + 1e-9))
        for _ in range(30):
            ratios = slopes * np.exp(-terms @ coefficients)
            step = inverse @ (terms.T @ (weights * (ratios - 1)) - penalty * coefficients)
            length = abs(terms @ step).max()
            coefficients = coefficients + step / max(1, length)
            if length < 0.02:
                break
        fitted = terms @ coefficients
        criterion = weights @ (fitted + slopes * np.exp(-fitted)) + 1.5 * np.vdot(inverse, gram)
        if criterion < best:
            best, chosen = criterion, coefficients
    return chosen


def _with_moments(curve: Array, values: Array) -> Array:
    """With the scores shifted and stretched until the mean and spread are within half a standard error of the rows'."""
    weights = np.exp(-(_GRID**2) / 2) / np.exp(-(_GRID**2) / 2).sum()
    spread, margin = values.std(ddof=1), 0.5 / np.sqrt(len(values) * np.array([1, 2]))
    scores, stretch, wanted = (curve - values.mean()) / spread, np.array([0.0, 1.0]), None
    slopes = np.gradient(scores, _GRID)
    for _ in range(4):
        at = stretch[0] + stretch[1] * _GRID
        moved, slope = np.interp(at, _GRID, scores), np.interp(at, _GRID, slopes)
        mean = weights @ moved
        misses = np.array([mean, (weights @ (moved - mean) ** 2 - 1) / 2])
        wanted = np.clip(misses, -margin, margin) if wanted is None else wanted
        jacobian = (np.stack([np.ones_like(at), moved - mean]) * weights * slope) @ np.c_[np.ones_like(at), _GRID]
        stretch -= np.clip(np.linalg.lstsq(jacobian, misses - wanted, rcond=None)[0], -0.05, 0.05)
    ends = curve[[0, -1]] + np.diff(curve)[[0, -1]] * [-64, 64]
    return np.interp(stretch[0] + stretch[1] * _GRID, np.r_[-10, _GRID, 10], np.r_[ends[0], curve, ends[1]])


def _confined(curve: Array, ordered: Array, low: float, high: float) -> Array:
    """Beyond the last rows, the curve bends so as to approach each bound without reaching it."""
    for bound, last, sign in ((low, ordered[0], 1), (high, ordered[-1], -1)):
        if np.isfinite(bound):
            room = max(sign * (last - bound), np.ptp(ordered) / len(ordered) ** 2)
            beyond = np.minimum(sign * (curve - bound) - room, 0)
            curve = np.where(beyond < 0, bound + sign * room / (1 - beyond / room), curve)
    return curve
