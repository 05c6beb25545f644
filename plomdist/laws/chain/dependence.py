"""Which columns depend on one another beyond chance, and the partition into independent groups."""

import numpy as np
from scipy.special import ndtri

from plomdist.arrays import Array


def dependence(scores: Array, false_alarms: float) -> Array:
    """(k, k) from (N, k) normal scores: over 1 where two columns, or their squares, correlate beyond chance.

    Independent columns give about `false_alarms` such pairs in all.
    """
    count, size = scores.shape
    terms = np.hstack([scores, abs(scores - np.median(scores, axis=0))])
    terms -= terms.mean(axis=0)
    terms /= np.maximum(np.linalg.norm(terms, axis=0), 1e-12)
    strengths = abs(terms.T @ terms).reshape(2, size, 2, size).max(axis=(0, 2))
    np.fill_diagonal(strengths, 0)
    chance = -ndtri(false_alarms / (4 * max(size * (size - 1), 2))) / np.sqrt(max(count - 3, 1))
    return np.arctanh(np.minimum(strengths, 0.9999)) / chance


def independent_groups(scores: Array) -> list[Array]:
    """The connected parts of the graph of dependent columns."""
    joined, labels = dependence(scores, 0.1) > 1, np.arange(scores.shape[1])
    for first, second in np.argwhere(np.triu(joined)):
        labels[labels == labels[second]] = labels[first]
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]
