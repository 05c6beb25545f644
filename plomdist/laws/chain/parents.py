"""The order of the chain, and the earlier variables on which each is regressed, from additive cubic fits."""

import numpy as np

from plomdist.arrays import Array
from plomdist.laws.quantiles import normal_scores
from plomdist.laws.regression.covariance import spread_rows

_ROWS = 2000
_TERMS = 3


class Screen:
    """The correlations of some (N, D) coordinates, and of two bends of each of the first `n_parents`."""

    def __init__(self, coordinates: Array, n_parents: int) -> None:
        rows = coordinates[spread_rows(len(coordinates), _ROWS)]
        scores = normal_scores(rows[:, :n_parents])
        terms = np.hstack([rows, np.sqrt(1 + scores**2), np.sin(1.5 * scores)])
        terms -= terms.mean(axis=0)
        terms /= np.maximum(np.linalg.norm(terms, axis=0), 1e-12)
        self.count, self.terms = len(rows), terms
        self.blocks: Array = np.arange(n_parents)[:, None] + [0, rows.shape[1], rows.shape[1] + n_parents]

    def order(self, first: list[int], others: list[int]) -> list[int]:
        """`others`, the one that is best predicted from `first` and those before it always next."""
        left, ordered, waiting = self.terms.T @ self.terms, [], list(others)
        for place in first:
            left = _regressed_on(left, self.blocks[place], 0.01)
        while waiting:
            ordered.append(waiting.pop(int(left.diagonal()[waiting].argmin())))
            left = _regressed_on(left, self.blocks[ordered[-1]], 0.01)
        return ordered

    def explained(self, place: int, parents: list[int]) -> float:
        """The share of a coordinate's variance that these parents explain."""
        terms, values = self.terms[:, self.blocks[parents].ravel()], self.terms[:, place]
        return float(values @ terms @ np.linalg.lstsq(terms, values, rcond=1e-6)[0])

    def parents(self, columns: Array, given: list[int], candidates: list[int], most: int) -> list[int]:
        """Those `candidates` that tell of `columns` beyond `given` and beyond chance, by forward selection."""
        terms = self.terms[:, np.r_[self.blocks[given + candidates].ravel(), columns]]
        left, chosen = terms.T @ terms, list[int]()
        blocks = np.arange(_TERMS * len(given + candidates)).reshape(-1, _TERMS)
        targets = blocks.size + np.arange(len(columns))
        is_related = abs(left[blocks[len(given) :, 0]]) > 3 / self.count**0.5
        for block in blocks[: len(given)]:
            left = _regressed_on(left, block)
        blocks = blocks[len(given) :]
        while len(chosen) < min(most, len(candidates)):
            freedom = self.count - _TERMS * len(given + chosen) - 2
            own = left[blocks[:, :, None], blocks[:, None]] + 1e-9 * np.eye(_TERMS)
            parts = np.linalg.solve(np.linalg.cholesky(own), left[blocks][:, :, targets]) ** 2
            shares = np.minimum(parts.cumsum(axis=1) / np.maximum(left.diagonal()[targets], 1e-12), 1 - 1e-12)
            # Likelihood ratios of a line and of a bent curve, less what the luckiest candidate would reach.
            sizes, luck = len(columns) * np.arange(1, _TERMS + 1), 4 + 2 * np.log(len(candidates))
            gains = (-freedom * np.log1p(-shares).sum(axis=2) - sizes - np.sqrt(2 * luck * (sizes - 1)) - luck).max(1)
            if chosen:  # once a relation is certain, a column that correlates with its members needs less proof
                lines = -freedom * np.log1p(-shares[:, 0]).sum(axis=1) - 4 * len(columns)
                gains = np.maximum(gains, lines * is_related[:, [*targets, *blocks[chosen, 0]]].any(axis=1))
            gains[chosen] = 0
            if gains.max() <= 0:
                break
            chosen.append(int(gains.argmax()))
            left = _regressed_on(left, blocks[chosen[-1]])
        return [candidates[place] for place in chosen]


def _regressed_on(covariance: Array, block: Array, ridge: float = 1e-9) -> Array:
    """What is left of a covariance matrix once some of its variables are known."""
    own = covariance[np.ix_(block, block)] + ridge * np.eye(len(block))
    return covariance - covariance[:, block] @ np.linalg.solve(own, covariance[block])
