"""A quick part of benchmarks/quality.py. The limits are those for the worst problem, and a jitter must fail them."""

import numpy as np
import pytest
from scores import SAMPLES, jitter, judge_of
from simulators import PROBLEMS

from plomdist import PLoM


def scores_of(name, rows=None, **settings):
    """Of plomdist's samples, and of the jitter's."""
    problem, rng = PROBLEMS[name], np.random.default_rng(0)
    data, judge = problem.draw(rows or problem.training_rows, rng), judge_of(problem)
    count = SAMPLES if data.shape[1] < 1000 else 1000
    return judge(PLoM(**settings).fit(data).sample(count).to_numpy()), judge(jitter(data, count, rng))


def test_true_rows_get_the_ideal_scores():
    problem = PROBLEMS["cantilever"]
    found = judge_of(problem)(problem.draw(SAMPLES, np.random.default_rng(0)))
    # With 1,200 rows a side to test on, an AUC has a standard error of 0.012.
    assert found == pytest.approx({"auc": 0.5, "gaps": 1, "residual": 0, "impossible": 0}, abs=0.05)


@pytest.mark.parametrize("name", ["ripple", "cantilever", "piston", "kinetics"])
def test_samples_obey_a_smooth_simulator_and_fill_the_gaps(name):
    learned, control = scores_of(name)
    for score, limit in {"residual": 0.02, "gaps": 1.15, "auc": 0.7}.items():
        assert learned[score] <= limit < control[score], score
    assert learned["impossible"] == 0


def test_fifty_rows_serve_when_the_inputs_are_declared():
    learned, control = scores_of("cantilever", 50, inputs=[0, 1, 2, 3])
    assert learned["residual"] <= 0.03 < control["residual"]


def test_learned_fields_solve_the_equation_at_their_inputs():
    learned, control = scores_of("plume")
    assert learned["field error"] <= 0.02 < control["field error"]
    assert learned["impossible"] == 0 < control["impossible"]


@pytest.mark.parametrize("name", ["knot", "rings", "clusters"])
def test_shapes_are_kept(name):
    learned, control = scores_of(name)
    assert learned["auc"] <= 0.75 < control["auc"]
    if PROBLEMS[name].curve:
        assert learned["thickness"] <= 2 < control["thickness"]
