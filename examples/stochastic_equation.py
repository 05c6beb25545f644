"""A physical equation with an independent random parameter (Soize and Ghanem, 2020, Section 4.2).

The simulations obey Q = B(U) W only up to a bias. The learned law obeys E{Q − B(U) W} = 0, where U is random
and is not in the data. U is independent of W, so its part of the mean is taken over one fixed sample.
"""

import numpy as np

from plomdist import Expectation, PLoM

rng = np.random.default_rng(0)


def operator(u):
    """B(U), one 2 × 2 matrix for each value of U."""
    return np.array([[np.cos(u), np.sin(u)], [u**2, 1 + 0 * u]]).transpose(2, 0, 1)


w = rng.normal([1.0, 2.0], 0.4, (300, 2))
q = np.einsum("rij,rj->ri", operator(rng.uniform(0, 1, 300)), w) + np.array([0.1, -0.08])
data = np.hstack([q, w])

operators = operator(rng.uniform(0, 1, 200))


def residual(x):
    return (x[:, :2] - x[:, 2:] @ operators.transpose(0, 2, 1)).mean(axis=0)


learned = PLoM().fit(data).sample(15_000, [Expectation(residual, target=[0, 0])])
print("mean residual of the data:   ", residual(data).mean(axis=0).round(3))
print("mean residual of the samples:", residual(learned.to_numpy()).mean(axis=0).round(3))
