"""The joint law of a few dependent coordinates: Gaussian kernels on the rows, as a function of a normal germ."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import ndtr

from plomdist.arrays import Array, slices
from plomdist.linalg import matrix_power, squared_distances

_FOLDS = 6
_TUNING_ROWS = 400
_MOST_CENTRES = 4000
_MOST_LOCAL_COORDINATES = 12
_MOST_SELECTORS = 3
_SHARES = (0.9, 0.75, 0.6, 0.45, 0.3, 0.2, 0.1, 0.05, 0.02)
_NEIGHBOURS = (5, 8, 13, 22, 40)
_LOCAL_SHARES = (0.2, 0.4, 0.8)
_STRAY = 0.002  # the share of a broad law in the scored density, so that one far row does not decide


@dataclass(frozen=True)
class Mixture:
    """A row is centres[j] + noise @ roots[j]. There is one root for all kernels, or one for each.

    The germ's last coordinates select j, each along one principal axis of the centres. So a tilt of the
    germ shifts weight from some kernels to others, and the rows stay where the data are.
    """

    centres: Array  # (J, d), sorted for the selection
    roots: Array  # (1 or J, k, d)

    @property
    def selectors(self) -> int:
        return min(self.centres.shape[1], _MOST_SELECTORS) if len(self.centres) > 1 else 0

    def rows(self, noise: Array, selectors: Array) -> Array:
        """(M, d) from standard normal `noise` (M, k) and `selectors` (M, self.selectors)."""
        start, count = np.zeros(len(noise), np.int64), np.full(len(noise), len(self.centres))
        for axis, shares in enumerate(ndtr(selectors.T)):
            slabs = _slab_count(len(self.centres), self.selectors) if axis + 1 < self.selectors else count
            slab = np.minimum(shares * count, count - 1).astype(np.int64) * slabs // count
            first, last = -(-slab * count // slabs), -(-(slab + 1) * count // slabs)
            start, count = start + first, last - first
        if len(self.roots) == 1:
            return self.centres[start] + noise @ self.roots[0]
        rows = self.centres[start]
        for along, roots in zip(noise.T, self.roots.swapaxes(0, 1), strict=True):
            rows += along[:, None] * roots[start]
        return rows


def fit_mixture(rows: Array) -> tuple[Mixture, Array]:
    """The mixture under which held-out rows are likeliest, and the log densities of the `tuning_rows`.

    The candidates are a Gaussian, the papers' kernels of one shape with the variance kept (Eqs. 22-24), and
    kernels with the covariance of their neighbours, which keep a curve thin.
    """
    mean, covariance = rows.mean(axis=0), np.atleast_2d(np.cov(rows.T))
    root = matrix_power(covariance, 0.5, 1e-12 * covariance.trace())
    white = np.linalg.solve(root, (rows - mean).T).T
    shapes = [(0, share) for share in (1.0, *_SHARES)]
    if rows.shape[1] <= _MOST_LOCAL_COORDINATES:
        shapes += [shape for shape in product(_NEIGHBOURS, _LOCAL_SHARES) if rows.shape[1] < shape[0] < len(rows) / 3]
    scores = _held_out_scores(white[tuning_rows(len(rows))], shapes)
    gains = scores - scores[0]
    best = int((gains.mean(axis=1) - gains.std(axis=1) / gains.shape[1] ** 0.5).argmax())
    neighbours, share = shapes[best]
    if not neighbours and share == 1:
        centres, covariances = np.zeros((1, rows.shape[1])), np.eye(rows.shape[1])[None]
    else:
        some = white[np.sort(np.random.default_rng(0).permutation(len(white))[:_MOST_CENTRES])]
        share *= 1 if neighbours else (scores.shape[1] / len(some)) ** (2 / (rows.shape[1] + 4))
        centres, covariances = _kernels(some, *_neighbourhoods(some, neighbours), share)
    centres, covariances = _keeping_moments(centres, covariances, len(rows))
    order = selection_order(centres @ root)
    roots = matrix_power(root @ covariances @ root, 0.5, 0)
    mixture = Mixture(mean + centres[order] @ root, roots[order] if len(roots) > 1 else roots)
    return mixture, scores[best] - np.linalg.slogdet(root)[1]


def tuning_rows(count: int) -> Array:
    return np.sort(np.random.default_rng(0).permutation(count)[:_TUNING_ROWS])


def _neighbourhoods(white: Array, neighbours: int) -> tuple[Array, Array]:
    """The mean and covariance of each row's neighbours, or of all rows if `neighbours` is 0."""
    if not neighbours:
        return np.zeros((1, white.shape[1])), np.eye(white.shape[1])[None]
    nearest = [
        np.argpartition(squared_distances(white[tile], white), neighbours - 1, axis=1)[:, :neighbours]
        for tile in slices(len(white), 256)
    ]
    patches = white[np.vstack(nearest)]
    means = patches.mean(axis=1)
    patches -= means[:, None]
    covariances = patches.transpose(0, 2, 1) @ patches / (neighbours - 1)
    floor = 1e-5 * np.trace(covariances, axis1=1, axis2=2) + 1e-12
    return means, covariances + floor[:, None, None] * np.eye(white.shape[1])


def _kernels(white: Array, means: Array, covariances: Array, share: float) -> tuple[Array, Array]:
    """Kernels take a share of their neighbourhood's variance, and their centres give as much up."""
    return means + np.sqrt(1 - share) * (white - means), share * covariances


def _held_out_scores(white: Array, shapes: list[tuple[int, float]]) -> Array:
    """(shapes, rows) log densities. Equal rows are held out together."""
    count, size = white.shape
    labels = np.unique(white.round(9) + 0.0, axis=0, return_inverse=True)[1].ravel()
    folds = np.random.default_rng(0).permutation(count)[labels] % _FOLDS
    scores = np.empty((len(shapes), count))
    for fold in np.unique(folds):
        held, kept = white[folds == fold], white[folds != fold]
        for neighbours in {neighbours for neighbours, _ in shapes}:
            means, covariances = _neighbourhoods(kept, min(neighbours, len(kept)))
            whitening = np.linalg.inv(np.linalg.cholesky(covariances))
            log_size = np.log(np.diagonal(whitening, axis1=1, axis2=2)).sum(axis=1)[:, None]
            seen = whitening @ (held - means[:, None]).transpose(0, 2, 1)  # (kernels, d, held)
            offsets = whitening @ (kept - means)[:, :, None]
            squares, products = (seen**2).sum(axis=1), (offsets.transpose(0, 2, 1) @ seen)[:, 0]
            for place, share in ((place, share) for place, (k, share) in enumerate(shapes) if k == neighbours):
                distances = squares - 2 * np.sqrt(1 - share) * products + (1 - share) * (offsets**2).sum(axis=1)
                exponents = log_size - distances / (2 * share) - size / 2 * np.log(2 * np.pi * share)
                top = exponents.max(axis=0)
                scores[place, folds == fold] = top + np.log(np.exp(np.maximum(exponents - top, -50)).mean(axis=0))
    # The whitening has seen the held-out rows, which flatters kernels of one shape by its number of parameters.
    scores[[not neighbours for neighbours, _ in shapes]] -= size * (size + 3) / (2 * count)
    broad = -(white**2).sum(axis=1) / 4 - size / 2 * np.log(4 * np.pi) - size * (size + 3) / (2 * count)
    return np.logaddexp(scores + np.log1p(-_STRAY), broad + np.log(_STRAY))


def _keeping_moments(centres: Array, covariances: Array, count: int) -> tuple[Array, Array]:
    """Stretched until the spreads are within half a standard error of the rows'. More would bend a thin curve."""
    mean = centres.mean(axis=0)
    variances, axes = np.linalg.eigh((centres - mean).T @ (centres - mean) / len(centres) + covariances.mean(axis=0))
    margin = np.sqrt(0.5 / count)
    stretch = axes * np.sqrt(np.clip(variances, 1 - margin, 1 + margin) / variances) @ axes.T
    return np.clip(mean, -margin, margin) + (centres - mean) @ stretch, stretch @ covariances @ stretch


def _slab_count(centres: int, selectors: int) -> int:
    return max(1, int(centres ** (1 / selectors)))


def selection_order(centres: Array) -> Array:
    """Into slabs along the first principal axis, each of those into slabs along the second, and so on."""
    selectors = min(centres.shape[1], _MOST_SELECTORS)
    along = centres @ np.linalg.eigh(centres.T @ centres)[1][:, ::-1]
    parts = [np.arange(len(centres))]
    for axis in range(selectors):
        slabs = _slab_count(len(centres), selectors)
        parts = [part[np.argsort(along[part, axis], kind="stable")] for part in parts]
        parts = [piece for part in parts for piece in np.split(part, -(-np.arange(1, slabs) * len(part) // slabs))]
    return np.concatenate(parts)
