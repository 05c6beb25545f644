"""Suggested runs against a plain transcription of their criterion, and against random ones."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from plomdist import Moments, PLoM, PlomError
from plomdist.analysis.suggestion.variance_reduction import pick_runs, posterior_covariance
from plomdist.laws.regression.covariance import Covariance


def simulate(x):
    return np.c_[x, np.sin(5 * x[:, 0]) * np.cos(4 * x[:, 1]) + x[:, 2] ** 2]


def test_each_pick_leaves_the_least_variance():
    runs, points = np.split(np.random.default_rng(0).standard_normal((22, 2)), [10])
    covariance, weights = Covariance(np.array([0.7, 1.5]), 50, 1, 0.2), np.linspace(1, 2, 12)
    for pick in pick_runs([(*posterior_covariance(covariance, 2, runs, points), weights)], points, 3):
        left = [posterior_covariance(covariance, 2, np.r_[runs, [own]], points)[0].diagonal() for own in points]
        assert pick == np.argmin(left @ weights)
        runs = np.r_[runs, points[[pick]]]


def test_suggested_runs_help_more_than_random_ones():
    errors = []
    for seed in range(4):
        first, extra, points = np.split(np.random.default_rng(seed).random((560, 3)), [40, 60])
        table = PLoM().fit(simulate(first)).sample(40).suggest(20, inputs=[0, 1, 2])
        chosen = table.to_numpy()[:, :3]
        assert list(table) == [0, 1, 2, "suggested"] and abs(chosen - 0.5).max() < 0.56 and pdist(chosen).min() > 0.1
        fits = [PLoM().fit(simulate(np.r_[first, more])).sample(60) for more in (chosen, extra)]
        errors.append([np.std(own.given([0, 1, 2], points).mean(3) - simulate(points)[:, 3:]) for own in fits])
    suggested, random = np.mean(errors, axis=0)
    assert suggested < 0.8 * random


def test_suggestions_follow_a_constraint_and_serve_a_field():
    w = np.random.default_rng(1).standard_normal((80, 2))
    field = np.sin(w[:, :1] + np.linspace(0, 3, 1000)) * w[:, 1:]
    learned = PLoM().fit({"w": w, "u": field}).sample(2000, Moments("w[0]", mean=0.8, std=0.3))
    assert abs(learned.suggest(8, inputs="w")["w[0]"] - 0.8).max() < 4 * 0.3


def test_discrete_inputs_stay_on_their_levels():
    rng = np.random.default_rng(2)
    x = rng.integers(3, size=(40, 2))
    learned = PLoM().fit(np.c_[x, x.sum(axis=1) + rng.standard_normal(40)]).sample(40)
    assert len({tuple(row) for row in learned.suggest(9, inputs=[0, 1]).to_numpy()}) == 9
    with pytest.raises(PlomError, match="only 9 distinct"):
        learned.suggest(10, inputs=[0, 1])
