"""Suggested runs against a plain transcription of their criterion, and against random ones."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from plomdist import Moments, PLoM, PlomError, load_model, read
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
        table = PLoM().fit(simulate(first)).sample(40).suggest(20, 3, [0, 1, 2])
        chosen = table.to_numpy()[:, :3]
        assert list(table) == [0, 1, 2, "suggested"] and abs(chosen - 0.5).max() < 0.5 and pdist(chosen).min() > 0.1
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


def with_marked_corner(count=80):
    """Uniform inputs, and then marked runs that all lie in one corner, where the response has a bump."""
    rng = np.random.default_rng(3)
    x = np.r_[rng.random((count, 2)), rng.uniform(0.85, 1, (40, 2))]
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": bump(x)})
    return pd.concat([frame[:count], frame[count:].assign(suggested=1)])


def bump(x):
    return x[:, 0] + 0.5 * x[:, 1] + 0.5 * np.exp(-((x - 0.93) ** 2).sum(axis=1) / 0.01)


@pytest.mark.parametrize("inputs", [None, ["a", "b"]])
def test_marked_runs_teach_the_regression_but_not_the_inputs_law(inputs, tmp_path):
    frame = with_marked_corner()
    model = PLoM(inputs=inputs).fit(frame, store=tmp_path / "model.zarr")
    learned, drawn = model.sample(20_000), frame[:80][["a", "b"]]
    samples = learned.to_numpy()
    assert model.columns.labels(model.inputs_) == ["a", "b"] and model.suggested_.sum() == 40
    np.testing.assert_allclose(samples[:, :2].mean(axis=0), drawn.mean(), atol=0.29 / 80**0.5)
    np.testing.assert_allclose(model.training_summary(["a", "b"])[:, 0], drawn.mean())
    corner = (samples[:, :2] > 0.85).all(axis=1)
    assert corner.mean() < 0.05 and np.std(samples[corner, 2] - bump(samples[corner, :2])) < 0.04
    assert learned.quality.verdict != "failure"
    assert abs(learned.given("a", [0.9]).mean("b").item() - 0.5) < 0.15
    np.testing.assert_array_equal(load_model(tmp_path / "model.zarr").sample(20_000).to_numpy(), samples)


def test_marks_beside_weights_and_failures():
    frame = with_marked_corner()
    frame["y"] = frame["y"].where(frame["a"] > 0.15)
    frame["weight"] = np.where(frame["suggested"] == 1, np.nan, 1 + frame["b"])
    learned = PLoM().fit(read(frame, weights="weight", missing="failed")).sample(5000)
    expected = np.average(frame[:80][["a", "b"]], axis=0, weights=frame["weight"][:80])
    np.testing.assert_allclose(learned.mean(["a", "b"]), expected, atol=2 * 0.29 / 80**0.5)


def test_what_counts_as_marks():
    frame = with_marked_corner().fillna(0)
    assert read(frame, columns=["a", "y"], rows=slice(70, 90)).suggested.sum() == 10
    assert read(frame, drop="suggested").suggested is None and read(frame[:80]).shape == (80, 3)
    assert read(frame.assign(suggested=frame["a"])).shape == (120, 4)
    for model, data, words in [(PLoM(law="reduced"), frame, "drop the column"), (PLoM(), frame[80:], "earlier runs")]:
        with pytest.raises(PlomError, match=words):
            model.fit(data)
