"""Finding a simulator's inputs: columns that hardly depend on one another, and from which the rest follow."""

from collections.abc import Iterable

import numpy as np

from plomdist.arrays import Array
from plomdist.laws.chain.dependence import dependence
from plomdist.laws.quantiles import normal_scores
from plomdist.laws.regression.covariance import spread_rows
from plomdist.linalg import squared_distances

_ROWS = 160
_MOST_TRIED = 12  # inputs in a candidate of leading or trailing columns
_LENGTHS = (0.35, 1.2)  # times the root of the number of inputs
_NOISES = 10.0 ** np.arange(-8, 2.1, 1)
_CLEARLY = 0.15  # a gain in the mean log density of held-out rows
_AT_AN_END = 0.2  # the gain, for each input, that tables' habit of listing the inputs first, or last, is worth
_BY_CHANCE = 1.3  # a dependence that independent inputs hardly ever show
_NOISY = 0.1  # a median error, in spreads
_LOOSE = 0.4  # a share of variance
_FLOOR = 0.03
_OWN_SHARE = 0.2


def find_inputs(coordinates: Array, n_scalars: int) -> Array:
    """Among the first `n_scalars` of (N, D) coordinates, those from which the others are best predicted."""
    rows = coordinates[spread_rows(len(coordinates), _ROWS)]
    rows = (rows - rows.mean(axis=0)) / np.maximum(rows.std(axis=0), 1e-12)
    strengths = dependence(normal_scores(coordinates[spread_rows(len(coordinates), 500)]), 0.1)
    joined, places = strengths > 1, list(range(n_scalars))
    by_degree = sorted(places, key=lambda place: (joined[place].sum(), round(strengths[place].sum(), 6), place))
    if not n_scalars or coordinates.shape[1] < 2:
        return np.arange(n_scalars)

    def completed(chosen: Iterable[int]) -> frozenset[int]:
        """With every further column that is independent of those taken."""
        taken = set(chosen)
        for place in by_degree:
            taken |= {place} if not joined[place, list(taken)].any() else set()
        return frozenset(taken)

    scores: dict[frozenset[int], float] = {}

    def merit(candidate: frozenset[int]) -> float:
        if candidate not in scores:
            inputs = sorted(candidate)
            dependent = np.triu(joined[np.ix_(inputs, inputs)]).any(axis=0).sum()
            is_at_an_end = inputs in (places[: len(inputs)], places[-len(inputs) :])
            is_at_an_end &= strengths[np.ix_(inputs, inputs)].max() < _BY_CHANCE
            prior = _AT_AN_END * is_at_an_end * (1 + len(inputs)) - _CLEARLY * dependent
            scores[candidate] = _narrowness(rows, inputs) + prior
        return scores[candidate]

    best = completed(())
    ends = range(1, min(_MOST_TRIED, n_scalars, coordinates.shape[1] - 1) + 1)
    for candidate in [*(completed(places[:k]) for k in ends), *(completed(places[-k:]) for k in ends)]:
        best = candidate if merit(candidate) > merit(best) + _CLEARLY / 2 else best
    for _ in range(3):
        others = [place for place in by_degree if place not in best][:_MOST_TRIED]
        trials = [best | {place} for place in others]
        trials += [completed({place} | {kept for kept in best if not joined[place, kept]}) for place in others]
        # An output such as sin x sin y correlates with none of its inputs.
        doubtful = [at for at in sorted(best) if at in (0, n_scalars - 1) or joined[at, list(best)].any()]
        trials += [best - {place} for place in doubtful if len(best) > 1]
        if merit(challenger := max(trials, key=merit, default=best)) <= merit(best) + _CLEARLY:
            break
        best = challenger
    chosen = sorted(best)
    if joined[np.ix_(chosen, chosen)].any() and _typical_error(rows, chosen) > _NOISY:
        # Noisy outputs predict one another better than their inputs do, so only a column's place can tell.
        leading, trailing = _loose_block(rows, places), _loose_block(rows, places[::-1])
        best = completed(trailing if len(trailing) > len(leading) else leading)
    return np.array(sorted(best), np.int64)


def _loose_block(rows: Array, order: list[int]) -> list[int]:
    """The first columns of `order`, up to one that those before it largely explain."""
    left = np.diagonal(np.linalg.qr(normal_scores(rows[:, order]))[1]) ** 2 / len(rows)
    return order[: max(int(np.argmax(np.r_[left, 0] < 1 - _LOOSE)), 1)]


def _typical_error(rows: Array, inputs: list[int]) -> float:
    others = np.delete(rows, inputs, axis=1)
    return float(np.median(abs(held_out_errors(rows[:, inputs], others)))) if others.size else 0.0


def held_out_errors(inputs: Array, values: Array) -> Array:
    """(N, k) errors of a quick, untuned kernel regression, each row predicted from the others."""
    squares, centred = squared_distances(inputs, inputs) / inputs.shape[1], values - values.mean(axis=0)
    errors = []
    for length in _LENGTHS:
        variances, axes = np.linalg.eigh(np.exp(-squares / (2 * length**2)) + inputs @ inputs.T / inputs.shape[1] + 1)
        gains = 1 / (np.maximum(variances, 0) + _NOISES[:, None])
        errors.append(axes @ (gains[:, :, None] * (axes.T @ centred)) / (gains @ axes.T**2)[:, :, None])
    tried = np.concatenate(errors)
    return tried[abs(tried).mean(axis=1).argmin(axis=0), :, np.arange(values.shape[1])].T


def _narrowness(rows: Array, inputs: list[int]) -> float:
    """Minus the log volume of the other columns' held-out errors.

    Errors below a floor count alike, or an exact relation that can be inverted would favour either side by chance.
    """
    others = np.delete(rows, inputs, axis=1)
    if not others.size:
        return 0.0
    errors = held_out_errors(rows[:, inputs], others)
    sizes = 1.25 * abs(errors - np.median(errors, axis=0)).mean(axis=0)
    errors *= sizes / np.maximum(np.sqrt((errors**2).mean(axis=0)), 1e-12)
    # An input that was left out makes the errors nearly parallel, which must not pass for a small volume.
    covariance = (1 - _OWN_SHARE) * errors.T @ errors / len(errors) + np.diag(_OWN_SHARE * sizes**2 + _FLOOR**2)
    return -float(np.linalg.slogdet(covariance)[1]) / 2
