"""How good samples are, judged against true rows that the fit never saw. Independent of the package."""

from functools import cache

import numpy as np
from scipy.linalg import eigh
from scipy.spatial import KDTree
from scipy.special import ndtri
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import pairwise_distances_argmin_min, roc_auc_score

SAMPLES = 20_000
UNSEEN = 3000
WIDE = 60


def _principal_axes(centred, smallest):
    """The axes (columns, kept) whose standard deviation is at least `smallest` times the first one's."""
    scatter = centred.T @ centred
    variances, axes = eigh(scatter, subset_by_index=(max(len(scatter) - 200, 0), len(scatter) - 1))
    return axes[:, variances >= smallest**2 * variances[-1]]


class NormalScores:
    """Maps rows to normal scores against the unseen rows: of the columns, or of a wide table's leading components."""

    def __init__(self, unseen):
        self.axes = None
        if unseen.shape[1] > WIDE:
            std = np.where(np.ptp(unseen, axis=0) > 0, unseen.std(0), np.inf)
            self.axes = _principal_axes((unseen - unseen.mean(0)) / std, 0.01) / std[:, None]
        self.tables = []
        for column in self._columns(unseen):
            values, counts = np.unique(column, return_counts=True)
            self.tables.append((values, ndtri((np.cumsum(counts) - counts / 2) / len(column))))
        self.beyond = -ndtri(0.25 / len(unseen))

    def _columns(self, rows):
        return (rows if self.axes is None else rows @ self.axes).T

    def __call__(self, rows):
        pairs = zip(self._columns(rows), self.tables, strict=True)
        return np.column_stack([np.interp(column, *table, -self.beyond, self.beyond) for column, table in pairs])


def auc(unseen, samples, rng):
    """The held-out AUC of boosted trees at telling two sets of normal scores apart, with equally many of each."""
    count = min(len(unseen), len(samples), UNSEEN)
    rows = np.concatenate([rng.permutation(unseen)[:count], rng.permutation(samples)[:count]])
    rows = np.column_stack([rows, rows @ _principal_axes(unseen - unseen.mean(0), 0)])
    is_sample, trains = np.repeat([False, True], count), np.tile(np.arange(count) < 0.6 * count, 2)
    trees = HistGradientBoostingClassifier(max_iter=80, early_stopping=False, random_state=0)
    trees.fit(rows[trains], is_sample[trains])
    return roc_auc_score(is_sample[~trains], trees.decision_function(rows[~trains]))


def _median_gap(unseen, samples):
    return np.median(pairwise_distances_argmin_min(unseen[:1000], samples)[1])


def _simulated_and_sampled(simulator, samples):
    return simulator.simulate(samples[:, simulator.inputs]), np.delete(samples, simulator.inputs, axis=1)


def _median_of_failures_too(errors):
    """Inputs on which the simulator fails count as infinitely wrong."""
    return np.median(np.where(np.isnan(errors), np.inf, errors))


def output_spreads(simulator, unseen):
    outputs = np.delete(unseen, simulator.inputs, axis=1)
    quartiles = np.subtract(*np.quantile(outputs, [0.75, 0.25], axis=0))
    return np.where(quartiles > 0, quartiles / 1.349, outputs.std(0))


@np.errstate(all="ignore")
def residual(simulator, samples, spreads):
    """The median rms gap between a sample's outputs and the simulator's at its inputs, in `output_spreads`."""
    simulated, sampled = _simulated_and_sampled(simulator, samples)
    return _median_of_failures_too(np.sqrt((((simulated - sampled) / spreads) ** 2).mean(axis=1)))


@np.errstate(all="ignore")
def field_error(simulator, samples):
    """The median of the same gap's norm, over the norm of the simulator's outputs."""
    simulated, sampled = _simulated_and_sampled(simulator, samples)
    return _median_of_failures_too(np.linalg.norm(simulated - sampled, axis=1) / np.linalg.norm(simulated, axis=1))


def impossible(samples, never_negative):
    """The share of samples with a negative value in a column that has none."""
    return ((samples < 0) & never_negative).any(axis=1).mean()


def thickness(curve, samples, unseen):
    """The samples' median distance from the curve, over the true rows'."""
    line = KDTree(curve(np.linspace(0, 1, 20_000)))
    return np.median(line.query(samples)[0]) / np.median(line.query(unseen)[0])


class Judge:
    """Scores samples against unseen rows. Gaps, residual and thickness need the `problem` that drew those."""

    def __init__(self, unseen, problem=None):
        self.unseen, self.problem = unseen, problem
        self.normal_scores = NormalScores(unseen)
        self.unseen_scores = self.normal_scores(unseen)
        self.never_negative = (unseen >= 0).all(axis=0)
        if problem:
            rng = np.random.default_rng(2**40 + 1)
            parts = []
            for _ in range(SAMPLES // 500):
                rows = problem.draw(500, rng)
                self.never_negative &= (rows >= 0).all(axis=0)
                parts.append(self.normal_scores(rows))
            self.true_scores = np.concatenate(parts)
            self.spreads = output_spreads(problem, unseen)

    def __call__(self, samples, seed=0):
        rng, problem = np.random.default_rng(seed), self.problem
        scores = self.normal_scores(samples)
        found = {"auc": auc(self.unseen_scores, scores, rng), "impossible": impossible(samples, self.never_negative)}
        if problem:
            true_gap = _median_gap(self.unseen_scores, self.true_scores[: len(samples)])
            found["gaps"] = _median_gap(self.unseen_scores, scores) / true_gap
            few = samples[rng.permutation(len(samples))[:1000]]
            if problem.kind == "simulator":
                found["residual"] = residual(problem, few, self.spreads)
                if samples.shape[1] > WIDE:
                    found["field error"] = field_error(problem, few)
            elif problem.curve:
                found["thickness"] = thickness(problem.curve, few, self.unseen)
        return {name: float(value) for name, value in found.items()}


@cache
def judge_of(problem):
    """The judge of a simulator or a shape, on true rows from a seed that no training set uses."""
    return Judge(problem.draw(UNSEEN, np.random.default_rng(2**40)), problem)


def jitter(rows, count, rng):
    """The control that must fail: training rows plus Gaussian noise, a fifth of their spread, with their covariance."""
    centred = rows - rows.mean(0)
    noise = rng.normal(size=(count, len(rows))) @ centred / np.sqrt(len(rows) - 1)
    return rows.mean(0) + (centred[rng.integers(len(rows), size=count)] + 0.2 * noise) / np.hypot(1, 0.2)
