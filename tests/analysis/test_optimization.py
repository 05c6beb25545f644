"""Optima against closed forms, and validation against the known noise."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from plomdist import Mean, PLoM, PlomError, Probability, Quantile, optimize, validate
from plomdist.problems import design

NOISE, DESIGN = 0.05, ["u", "v"]


@pytest.fixture(scope="module")
def bowl():
    """The cost is least at (0.7, 0.4), and the load is u."""
    rng = np.random.default_rng(0)
    (u, v), noise = rng.random((2, 400)), NOISE * rng.standard_normal((2, 400))
    table = {"u": u, "v": v, "cost": 2 * (u - 0.7) ** 2 + 2 * (v - 0.4) ** 2 + noise[0], "load": u + noise[1]}
    return PLoM().fit(pd.DataFrame(table)).sample(2000)


def assert_near(result, expected):
    assert result.feasible
    assert (result.x_std < 0.05).all()
    assert (abs(result.x - expected) <= 4 * result.x_std + 1e-4).all()


def test_free_minimum(bowl):
    result = optimize(bowl, DESIGN, "cost", Mean("load") < 0.9)
    assert_near(result, [0.7, 0.4])
    assert abs(result.fun) < 4 * result.fun_std < NOISE
    assert result.active == result.at_bounds == [] and not result.at_edge


@pytest.mark.parametrize(
    ("constraint", "u"),
    [
        (Mean("load") < 0.5, 0.5),
        (Mean("load") > 0.8, 0.8),
        (lambda rows: rows[:, 3] - 0.5, 0.5),
        (Mean(lambda rows: rows**2, columns="load") < 0.25, (0.25 - NOISE**2) ** 0.5),
        (Quantile("load", 0.9) < 0.5, 0.5 - NOISE * norm.ppf(0.9)),
        (Probability("load", above=0.5) < 0.1, 0.5 - NOISE * norm.ppf(0.9)),
        (Probability("load", below=0.5) > 0.9, 0.5 - NOISE * norm.ppf(0.9)),
    ],
)
def test_active_constraint(bowl, constraint, u):
    result = optimize(bowl, DESIGN, "cost", [constraint])
    assert_near(result, [u, 0.4])
    assert result.active == [result.constraints[0].name]


def test_bounds_levels_and_maximum(bowl):
    result = optimize(bowl, DESIGN, lambda rows: -rows[:, 2], bounds={"u": (None, 0.3)}, maximize=True)
    assert_near(result, [0.3, 0.4])
    assert result.at_bounds == ["u"]
    assert optimize(bowl, DESIGN, "cost", bounds=[(0.2, 0.2), (0, 1)]).x[0] == 0.2
    tried = np.random.default_rng(0).random(400)
    assert abs(optimize(bowl, DESIGN, "cost", discrete="u").x[0] - tried).min() < 1e-12
    assert abs(optimize(bowl, DESIGN, "cost", method="kernel").x - [0.7, 0.4]).max() < 0.1


def test_search_stays_with_the_data(bowl):
    result = optimize(bowl, DESIGN, "load", bounds=[(-50, 50), (0.5, 0.5)])
    assert result.at_edge and -0.1 < result.x[0] < 0.01


def test_no_feasible_design(bowl):
    result = optimize(bowl, DESIGN, "cost", [Mean("load") < -1, Mean("cost") < 9])
    assert not result.feasible and not result.success
    assert [state.satisfied for state in result.constraints] == [False, True]
    assert "No design is feasible" in repr(result)


def test_confidence_is_shared_among_the_constraints(bowl):
    limits = [Mean("load") < 0.5, Quantile(lambda rows: rows[:, 1] + rows[:, 3] - rows[:, 0], 0.9) < 0.3]
    bare, safe = (optimize(bowl, DESIGN, "cost", limits, confidence=level) for level in (None, 0.9))
    assert bare.probability == pytest.approx(0.25, abs=0.05) and safe.probability == pytest.approx(0.9, abs=1e-3)
    assert safe.feasible and len(safe.active) == 2 and (safe.x < bare.x).all()
    edge = optimize(
        bowl, DESIGN, "cost", Mean("load") < bare.constraints[0].value, {"u": (bare.x[0] - 1e-3, 1)}, confidence=0.9
    )
    assert not edge.feasible and "confidence of 0.9" in edge.message


def test_the_search_is_drawn_to_favourable_errors_and_allows_for_that():
    """Every design on the limit's line costs the same, so the search picks the end where the fit is too hopeful."""
    rng, chances = np.random.default_rng(5), []
    for _ in range(4):
        x = rng.uniform(-1, 1, (100, 2))
        learned = PLoM(inputs=[0, 1]).fit(np.c_[x, rng.normal(x.sum(axis=1), 0.3)]).sample(100)
        result = optimize(learned, [0, 1], lambda rows: rows[:, 0] + rows[:, 1], Mean(2) < 0, maximize=True)
        chances.append(result.probability)
    assert 0.15 < np.mean(chances) < 0.4  # of the two ends, the better errs by about 0.7 standard errors


def plate(seed):
    rng = np.random.default_rng(seed)
    thickness = rng.uniform(1, 4, 300)
    return PLoM().fit(np.c_[thickness, 60 / thickness**1.5 * rng.lognormal(0, 0.2, 300)]).sample(300)


def test_a_probability_that_the_runs_cannot_resolve():
    for limit in (Probability(1, above=40) < 1e-6, Probability(1, below=40) > 1 - 1e-6, Quantile(1, 1 - 1e-6) < 40):
        result = optimize(plate(0), 0, 0, limit)
        assert not result.feasible and "too few to resolve" in result.message


@pytest.mark.parametrize("confidence", [None, 0.9])
def test_limits_hold_as_often_as_claimed(confidence):
    results = [
        optimize(plate(seed), 0, 0, Probability(1, above=40) < 1e-3, confidence=confidence) for seed in range(12)
    ]
    risks = np.array([norm.sf(np.log(40 / 60 * result.x[0] ** 1.5) / 0.2) for result in results])
    claimed = np.mean([result.probability for result in results])
    assert abs(np.mean(risks < 1e-3) - claimed) < 2.5 * np.sqrt(claimed * (1 - claimed) / len(results))


def test_design_problem():
    gaps = []
    for seed in range(20, 23):
        result = optimize(PLoM().fit(design.training_set(seed=seed)).sample(900), [0, 1], 2, range(3, 7))
        errors = np.array([state.standard_error for state in result.constraints])
        assert (design.constraints(result.x[None])[0] < 4 * errors).all()
        assert [state.active for state in result.constraints] == [True, False, False, False]
        gaps.append(abs(design.gap(result.x)))
    assert np.mean(gaps) < 0.04


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (lambda: (["cost", "load"],), "2 values per row"),
        (lambda: (Mean("cost") < 1,), "has a limit"),
        (lambda: (lambda rows: rows[:3, 0],), "returned the shape"),
        (lambda: (lambda rows: rows["cost"],), "gets an array"),
        (lambda: (lambda rows: rows[:, 0] * np.nan,), "finite"),
        (lambda: ("cost", [0 < Mean("load") < 1]), "two constraints"),
        (lambda: ("cost", [Probability("load", above=1) < 5]), "0.05"),
        (lambda: (Probability("load"),), "one threshold"),
        (lambda: ("cost", (), [(0, 1)]), "do not fit"),
        (lambda: ("cost", (), {"u": (1, 0)}), "wrong order"),
        (lambda: ("cost", (), {"u": (1.5, 1.9)}), "No data lie"),
        (lambda: ("cost", (), {"u": (7, 9)}), "leave out all"),
        (lambda: ("cost", (), {"load": (0, 1)}), "not a design column"),
    ],
)
def test_refusals(bowl, arguments, words):
    with pytest.raises(PlomError, match=words):
        optimize(bowl, DESIGN, *arguments())


def test_validation_of_sixty_rows():
    rng = np.random.default_rng(1)
    inputs, noise = rng.random((60, 3)), rng.standard_normal((60, 2))
    data = np.c_[inputs, (inputs**2).sum(axis=1) + 0.1 * noise[:, 0], noise[:, 1]]
    result = validate(data, [0, 1, 2])
    np.testing.assert_array_equal(result.observed, data[:, 3:])
    assert 0.1 * (1 - 3 / 120**0.5) < result.rmse[0] < 0.1 * (1 + 10 / 48) * (1 + 3 / 120**0.5)
    assert result.r_squared[1] < 0.1  # pure noise is predicted only if held-out rows leak
    assert (abs(result.coverage - 0.9) < 3 * 0.3 / 60**0.5).all()
    assert list(result.to_pandas().index) == ["3", "4"]
    for options, words in [({"folds": 61}, "too few"), ({"level": 90}, "0.9"), ({"outputs": 0}, "also given")]:
        with pytest.raises(PlomError, match=words):
            validate(data, [0, 1, 2], **options)
