"""Constraints on the true simulators, with their exact answers, and random problems that some law meets."""

import numpy as np
from families import FAMILIES
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from simulators import SIMULATORS

import plomdist


def nearest_weights(features):
    """Weights on rows, nearest to equal ones in Kullback–Leibler's sense, under which the features' means are 0."""

    def dual(multipliers):
        return logsumexp(-features @ multipliers), -softmax(-features @ multipliers) @ features

    return softmax(-features @ minimize(dual, np.zeros(features.shape[1]), jac=True).x)


def true_tilt(problem, column, shift, stretch, rng, count=3000, pool=60_000):
    """Moments with the column's mean raised by `shift` stds and its std stretched; and rows of the true nearest law."""
    rows = problem.draw(pool, rng)
    mean, std = rows[:, column].mean() + shift * rows[:, column].std(), stretch * rows[:, column].std()
    scores = (rows[:, column] - mean) / std
    weights = nearest_weights(np.c_[scores, scores**2 - 1])
    return plomdist.Moments(column, mean, std), rows[rng.choice(pool, count, replace=False, p=weights)]


def _counts(rng, rows, columns):
    hidden = FAMILIES["gaussian"](rng, rows, columns)
    return np.c_[rng.poisson(np.exp(1 + 0.4 * hidden[:, 0])), hidden[:, 0] + hidden[:, 1] > 0, hidden[:, 1:]]


def _zeros(rng, rows, columns):
    return np.maximum(FAMILIES["skewed"](rng, rows, columns) - 0.8, 0)


def _shares(rng, rows, columns):
    return rng.dirichlet(np.arange(2, columns + 3), rows)


def _wide(rng, rows, columns):
    hidden = rng.normal(size=(rows, columns))
    return np.exp(np.tanh(hidden @ rng.normal(size=(columns, 400)) / 2) + 0.01 * rng.normal(size=(rows, 400)))


def _random_data(rng, spare):
    """A name, rows to learn from, and `spare` further rows of the same law."""
    kinds = {**FAMILIES, "counts": _counts, "zeros": _zeros, "shares": _shares, "wide": _wide}
    kinds |= {each.name: lambda rng, rows, _, draw=each.draw: draw(rows, rng) for each in SIMULATORS}
    name, n_rows = rng.choice(sorted(kinds)), int(np.exp(rng.uniform(np.log(60), np.log(400))))
    return name, *np.split(kinds[name](rng, n_rows + spare, int(rng.integers(2, 7))), [n_rows])


def reweighted_problem(seed):
    """A name, data, and the Moments of some columns, dependent or not, under a random reweighting of the true law."""
    rng = np.random.default_rng([seed, 2])
    name, data, truth = _random_data(rng, 2000)
    columns = rng.permutation(data.shape[1])[: rng.integers(1, 6)]
    ranks = truth[:, rng.choice(truth.shape[1], 2)].argsort(0).argsort(0) / len(truth) * 2 - 1
    weights = softmax(ranks @ rng.uniform(-1, 1, 2) + ranks**2 @ rng.uniform(-1, 1, 2))
    mean = weights @ truth[:, columns]
    return name, data, plomdist.Moments(columns, mean, np.sqrt(weights @ (truth[:, columns] - mean) ** 2))


def stretched_problem(seed):
    """As `reweighted_problem`, but each column is shifted and stretched by itself, which may leave the manifold.

    No column is discrete, or a linear function of the others.
    """
    rng = np.random.default_rng([seed, 3])
    name, data, _ = _random_data(rng, 0)
    chosen = []
    for column in rng.permutation(data.shape[1])[: rng.integers(2, 6)]:
        is_free = np.linalg.eigvalsh(np.atleast_2d(np.corrcoef(data[:, [*chosen, column]].T)))[0] > 1e-3
        chosen += [column] * bool(is_free and len(np.unique(data[:, column])) > 25)
    if not chosen:
        return stretched_problem(seed + 10**6)
    mean, std = data[:, chosen].mean(0), data[:, chosen].std(0, ddof=1)
    shifts = np.minimum(std, abs(mean)) * rng.uniform(-0.5, 0.5, len(chosen))
    return name, data, plomdist.Moments(chosen, mean + shifts, std * rng.uniform(0.7, 1.5, len(chosen)))
