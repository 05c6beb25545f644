"""Noisy test functions on the unit cube, and the two estimators that plomdist's is compared with."""

import warnings

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel


def forrester(w):
    return (6 * w[:, 0] - 2) ** 2 * np.sin(12 * w[:, 0] - 4)


def branin(w):
    x, y = 15 * w[:, 0] - 5, 15 * w[:, 1]
    return (y - 5.1 * x**2 / (4 * np.pi**2) + 5 * x / np.pi - 6) ** 2 + 9.602 * np.cos(x) + 10


def ripples(w):
    return np.sin(14 * w[:, 0]) * np.cos(11 * w[:, 1]) + 2 * (w[:, 0] - 0.6) ** 2


def crease(w):
    return np.abs(w[:, 0] - 0.4) + np.maximum(w[:, 1] - w[:, 0], 0)


def ishigami(w):
    x = np.pi * (2 * w - 1)
    return np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2


def bowl(w):
    return ((w - 0.4) ** 2).sum(axis=1) + 0.5 * w[:, 0] * w[:, 1]


def wells(w):
    return -np.exp(-6 * ((w - 0.3) ** 2).sum(axis=1)) - 0.7 * np.exp(-9 * ((w - 0.75) ** 2).sum(axis=1))


def friedman(w):
    return 10 * np.sin(np.pi * w[:, 0] * w[:, 1]) + 20 * (w[:, 2] - 0.5) ** 2 + 10 * w[:, 3] + 5 * w[:, 4]


def damped(w):
    return np.exp(-3 * w[:, 0]) * np.sin(25 * w[:, 0])


def camel(w):
    x, y = 3 * w[:, 0] - 1.5, 2 * w[:, 1] - 1
    return (4 - 2.1 * x**2 + x**4 / 3) * x**2 + x * y + (4 * y**2 - 4) * y**2


def valley(w):
    x = 3 * w - 1.5
    return np.log1p((10 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(axis=1))


def beam(w):
    width, height, length, load = (1 + w).T
    return load * length**3 / (width * height**3)


def styblinski(w):
    x = 8 * w - 4
    return (x**4 - 16 * x**2 + 5 * x).sum(axis=1)


# name: function, inputs, rows, noise over the function's standard deviation, clustered
PROBLEMS = {
    "Forrester": (forrester, 1, 150, 0.3, False),
    "Branin, clustered": (branin, 2, 400, 0.2, True),
    "ripples": (ripples, 2, 600, 0.4, False),
    "crease": (crease, 2, 400, 0.1, False),
    "Ishigami": (ishigami, 3, 400, 0.2, False),
    "bowl, 60 rows": (bowl, 3, 60, 0.3, False),
    "two wells, clustered": (wells, 4, 500, 0.3, True),
    "Friedman": (friedman, 5, 400, 0.2, False),
    "damped wave, clustered": (damped, 1, 200, 0.3, True),
    "camel, 60 rows": (camel, 2, 60, 0.2, False),
    "curved valley, clustered": (valley, 3, 400, 0.2, True),
    "beam": (beam, 4, 200, 0.15, False),
    "Styblinski, clustered": (styblinski, 5, 500, 0.2, True),
}


def designs(function, dimension, count, clustered, rng):
    """Uniform designs, or generations that close in on the minimum as an evolution strategy's do."""
    if not clustered:
        return rng.random((count, dimension))
    visited = rng.random((count // 4, dimension))
    for step in (0.2, 0.1, 0.04):
        elite = visited[np.argsort(function(visited))[:10]]
        children = rng.choice(elite, count // 4) + step * rng.standard_normal((count // 4, dimension))
        visited = np.vstack([visited, 1 - np.abs(1 - np.abs(children))])
    return visited


def draw(problem, seed):
    """The training table, 1,000 new designs spread like its own, and the true mean there."""
    function, dimension, count, noise, clustered = problem
    rng = np.random.default_rng(seed)
    inputs = designs(function, dimension, count, clustered, rng)
    points = designs(function, dimension, 1000, clustered, rng)
    level = noise * function(rng.random((4000, dimension))).std()
    return np.c_[inputs, function(inputs) + level * rng.standard_normal(count)], points, function(points)


def gaussian_process_mean(table, points, *, matern=False):
    lengths = np.full(table.shape[1] - 1, 0.3)
    kernel = ConstantKernel() * (Matern(lengths, nu=2.5) if matern else RBF(lengths)) + WhiteKernel(0.1)
    with warnings.catch_warnings(action="ignore"):
        process = GaussianProcessRegressor(kernel, normalize_y=True).fit(table[:, :-1], table[:, -1])
    return process.predict(points)


def numpy_kernel_mean(samples, points):
    """The paper's estimator in vectorised NumPy, in tiles small enough to stay in the cache."""
    count, dimension = samples.shape
    width = samples[:, :-1].std(axis=0) * (4 / (count * (dimension + 2))) ** (1 / (dimension + 4))
    inputs, values, means = samples[:, :-1] / width, samples[:, -1].copy(), []
    for start in range(0, len(points), 16):
        weights = np.exp(-0.5 * cdist(points[start : start + 16] / width, inputs, "sqeuclidean"))
        means.append(weights @ values / weights.sum(axis=1))
    return np.concatenate(means)
