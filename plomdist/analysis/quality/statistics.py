"""Statistics that set samples against data. Rows are samples, and no column is constant in the data."""

import numpy as np
from scipy.special import fdtri

from plomdist.arrays import Array, slices
from plomdist.linalg import squared_distances

_TILE_NUMBERS = 1 << 21
SAME_ROW = 1e-5  # a distance that is only rounding
PIECES = 4  # of a series of matrices, that R-hat compares


def evenly(count: int, most: int) -> Array:
    """At most `most` of `range(count)`, evenly spread, the first and the last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def _standardised(rows: Array) -> Array:
    centred = rows - rows[0]
    centred -= centred.mean(axis=0)
    centred /= np.maximum(abs(centred).max(axis=0), 1e-300)  # squares of extreme units would overflow
    return centred / np.maximum(centred.std(axis=0), 1e-300)


def correlations(rows: Array) -> Array:
    """Pearson's, with 0 for a column that does not vary."""
    standard = _standardised(rows)
    return standard.T @ standard / len(rows)


def spread_errors(data: Array) -> Array:
    """For each column, the standard error of the logarithm of its standard deviation."""
    return np.sqrt(np.maximum((_standardised(data) ** 4).mean(axis=0) - 1, 0) / (4 * len(data)))


class CommonScale:
    """Maps rows to the data's standard deviations, after a logarithm in the columns where that tames a skew.

    The logarithm is an asinh, which takes zeros and negative values too. The law's own warps play no part.
    """

    def __init__(self, data: Array) -> None:
        sizes = np.where(data == 0, np.nan, abs(data))
        self.knee = np.maximum(np.nanquantile(sizes, 0.1, axis=0), 1e-6 * np.nanmax(sizes, axis=0))
        plain, tamed = (abs((_standardised(rows) ** 3).mean(axis=0)) for rows in (data, np.arcsinh(data / self.knee)))
        self.skewed = (plain > 0.5) & (tamed < plain)
        warped = self._warp(data)
        self.mean, self.std = warped.mean(axis=0), warped.std(axis=0)

    def _warp(self, rows: Array) -> Array:
        return np.where(self.skewed, np.arcsinh(rows / self.knee), rows / self.knee)

    def __call__(self, rows: Array) -> Array:
        return (self._warp(rows) - self.mean) / self.std


def quantile_gaps(data: Array, samples: Array, slack: Array) -> Array:
    """For each column, the greatest gap between the two distribution functions (Kolmogorov's distance).

    A value of the data may be off by its column's `slack`, so that rounding does not part an atom from its copy.
    """
    gaps, steps = np.empty(data.shape[1]), np.arange(len(data) + 1) / len(data)
    for column, (known, drawn) in enumerate(zip(np.sort(data.T), np.sort(samples.T), strict=True)):
        below = np.searchsorted(drawn, known - slack[column], "left") / len(drawn)
        up_to = np.searchsorted(drawn, known + slack[column], "right") / len(drawn)
        gaps[column] = max((below - steps[:-1]).max(), (steps[1:] - up_to).max())
    return gaps


def nearest(points: Array, rows: Array, *, distinct: bool = False) -> tuple[Array, Array]:
    """Each point's distance to the nearest row, rms per column, and that row. `distinct` skips the point's copies."""
    squares, found = np.empty(len(points)), np.empty(len(points), np.int64)
    for part in slices(len(points), _TILE_NUMBERS // len(rows)):
        tile = squared_distances(points[part], rows)
        if distinct:
            tile[tile < SAME_ROW**2 * rows.shape[1]] = np.inf
        squares[part], found[part] = tile.min(axis=1), tile.argmin(axis=1)
    return np.sqrt(squares / rows.shape[1]), found


def distinct_labels(rows: Array) -> Array:
    """A number for each row on the common scale, from 0 up, which its repeats share."""
    direction = np.random.default_rng(0).normal(size=rows.shape[1])
    order = np.argsort(rows @ direction)
    labels = np.empty(len(rows), np.int64)
    labels[order] = np.cumsum(np.r_[False, abs(np.diff(rows[order], axis=0)).max(axis=1) > SAME_ROW])
    return labels


def r_hat(matrices: Array, freedom: int) -> tuple[float, float]:
    """R-hat between the quarters of (count, size) successive matrices, at least eight; and the value that well-mixed
    quarters this short exceed once in a thousand runs.

    `freedom` of the numbers in a matrix move independently. Each has a mean of its own, so the variances about
    those are pooled before they are compared.
    """
    length = len(matrices) // PIECES
    pieces = matrices[: PIECES * length].reshape(PIECES, length, -1)
    within = max(pieces.var(axis=1, ddof=1).mean(), 1e-30)
    variance = within * (length - 1) / length + pieces.mean(axis=1).var(axis=0, ddof=1).mean()
    # The factor allows for the correlation, up to 0.2, that the default thinning leaves.
    chance = 1.5 * fdtri(freedom * (PIECES - 1), freedom * PIECES * (length - 1), 0.999)
    return float(np.sqrt(variance / within)), float(np.sqrt((length - 1 + chance) / length))
