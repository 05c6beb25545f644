"""Moments and Linear: closed forms, AP1, and refusals."""

import numpy as np
import pandas as pd
import pytest
from families import ap1_problem, make
from scipy import optimize, sparse
from scipy.special import softmax

from plomdist import ConstraintError, Expectation, Linear, Moments, PLoM, PlomError
from plomdist.laws.reduced.kde import bandwidths


def tilted_mixture(eta, linear, quadratic):
    """The mean and covariance of the KDE times exp(−linear·u − u·quadratic·u / 2)."""
    silverman, width = bandwidths(*eta.shape)
    centres = eta * width / silverman
    covariance = np.linalg.inv(np.eye(eta.shape[1]) / width**2 + quadratic)
    pulls = centres / width**2 - linear
    means = pulls @ covariance
    weights = softmax(((pulls * means).sum(axis=1) - (centres**2).sum(axis=1) / width**2) / 2)
    mean = weights @ means
    return mean, covariance + (means - mean).T * weights @ (means - mean)


@pytest.mark.parametrize("balance", [False, True])
@pytest.mark.parametrize("kind", ["mean", "linear", "mean and std", "expectation"])
def test_the_whole_basis_gives_the_closed_form_tilted_mixture(kind, balance):
    rng = np.random.default_rng(2)
    x = rng.uniform(-1, 1, 300)
    data = np.column_stack([x, x**2 + 0.3 * rng.normal(size=300)])  # uncorrelated, yet dependent
    model = PLoM(n_basis=300, balance=balance).fit(data)
    modes = model.basis.take(np.arange(2))
    axis, mean, std = modes.vectors[0] / modes.std[0], modes.mean[0] + 0.4 * modes.std[0], 0.75 * modes.std[0]
    quadratic = kind in ("mean and std", "expectation")

    def gap(multipliers):
        first, second = tilted_mixture(model.latent_, multipliers[0] * axis, multipliers[1] * np.outer(axis, axis))
        return [first @ axis - 0.4, axis @ second @ axis - 0.75**2 if quadratic else multipliers[1]]

    exact = optimize.fsolve(gap, [0.0, 0.0])
    first, second = tilted_mixture(model.latent_, exact[0] * axis, exact[1] * np.outer(axis, axis))
    constraint = {
        "mean": Moments(0, mean),
        "linear": Linear([[2.0, 0]], 2 * mean),
        "mean and std": Moments(0, mean, std),
        "expectation": Expectation(lambda v: np.hstack([v, (v - mean) ** 2]), [mean, std**2], [0]),
    }[kind]
    learned = model.sample(10_000, [constraint])
    error = 3 / np.sqrt(4000)  # the chains' rows count for at least 4,000
    np.testing.assert_allclose(learned.latent.mean(axis=0), first, atol=error / 2)
    np.testing.assert_allclose(np.cov(learned.latent.T), second, atol=error)
    assert abs(np.cov(model.latent_.T) - second).max() > 3 * error, "a mere shift of the data must fail"


@pytest.mark.parametrize(("law", "seed"), [("auto", 100), *(("reduced", seed) for seed in range(100, 105))])
def test_ap1(law, seed):
    data, moments = ap1_problem(seed)
    model = PLoM(law=law).fit(data)
    assert model.n_components_ == 9
    learned = model.sample(10_000, [moments])
    q = learned.to_numpy(range(200))
    assert np.linalg.norm(q.mean(0) - moments.mean) < 0.02 * np.linalg.norm(moments.mean)
    assert np.linalg.norm(q.std(0) - moments.std) < 0.02 * np.linalg.norm(moments.std)
    np.testing.assert_allclose(
        learned.diagnostics.targets["achieved"], np.hstack([q.mean(0), q.std(0, ddof=1)]), rtol=1e-5
    )


@pytest.mark.parametrize("family", ["gaussian", "helix", "ap1", "wide"])
def test_the_datas_own_statistics_change_nothing(family):
    data = make(family)
    # AP1's tails are so heavy that only the papers' law, which copies them, has the data's spreads to 1%.
    model = PLoM(law="reduced" if family == "ap1" else "auto").fit(data)
    free = model.sample(40_000)
    held = model.sample(40_000, Moments([0, 1], data[:, :2].mean(0), data[:, :2].std(0, ddof=1)))
    error = 5 / np.sqrt(40_000)
    assert abs((held.mean() - free.mean()) / free.std()).max() < error
    assert abs(held.std() / free.std() - 1).max() < error
    assert held.diagnostics.concentration == pytest.approx(free.diagnostics.concentration, rel=0.2)


@pytest.mark.parametrize("ratio", [0.7, 1.5])
def test_an_independent_column_keeps_its_spread(ratio):
    data = np.random.default_rng(0).normal(size=(500, 3))
    learned = PLoM().fit(data).sample(20_000, Moments(0, 0.5, ratio))
    np.testing.assert_allclose(learned.std([1, 2]), data[:, 1:].std(0), rtol=0.05)
    assert learned.diagnostics.mean_shift == pytest.approx((0.5 - data[:, 0].mean()) / data[:, 0].std(), abs=0.03)
    assert learned.diagnostics.spread_ratios[ratio > 1] == pytest.approx(ratio, abs=0.05)


def test_constant_columns_repeated_targets_and_gaps():
    data = make("gaussian")
    frame = pd.DataFrame({"a": data[:, 0], "twice a": 2 * data[:, 0], "b": data[:, 1], "fixed": 0.1, "zero": 0.0})
    mean = pd.Series({"zero": 1e-22, "fixed": 0.1, "b": None, "twice a": 0.6, "a": 0.3})
    moments = Moments(list(frame), mean, [None, None, 1.3 * frame.b.std(), frame.fixed.std(), 0])
    rows = PLoM().fit(frame).sample(10_000, [moments, moments]).to_pandas()
    assert rows.a.mean() == pytest.approx(0.3, abs=0.005) and rows.b.std() == pytest.approx(
        1.3 * frame.b.std(), rel=0.005
    )
    assert set(rows.fixed) == {0.1}


def test_labelled_values_go_by_their_labels():
    frame = pd.DataFrame(make("uniform"), columns=list("abc"))
    model = PLoM().fit(frame)
    for constraint in [
        Moments(iter("ab"), pd.Series({"c": 9, "b": 0.6, "a": 0.4})),
        Linear(pd.DataFrame({"b": [1, 0], "a": [0, 1]}), [0.6, 0.4], ["a", "b"]),
    ]:
        np.testing.assert_allclose(model.sample(10_000, constraint).mean(["a", "b"]), [0.4, 0.6], atol=0.003)
    by_position = PLoM().fit(frame.to_numpy()).sample(10_000, Moments([1, 0], pd.Series([0.6, 0.4])))
    np.testing.assert_allclose(by_position.mean([0, 1]), [0.4, 0.6], atol=0.003)


def test_covariances_and_correlations():
    data = make("skewed", 400, 4)
    covariance = np.cov(data[:, 2:].T) * [[1.4, 0.6], [0.6, 0.9]]
    constraints = [
        Moments([0, 1], correlation=0.1),
        Moments(1, std=1.2 * data[:, 1].std()),
        Moments([2, 3], covariance=covariance),
    ]
    rows = PLoM().fit(data).sample(10_000, constraints).to_numpy()
    assert np.corrcoef(rows[:, :2].T)[0, 1] == pytest.approx(0.1, abs=0.01)
    np.testing.assert_allclose(rows[:, :2].std(0), data[:, :2].std(0) * [1, 1.2], rtol=0.01)
    np.testing.assert_allclose(np.cov(rows[:, 2:].T), covariance, atol=0.01 * covariance.max())


def test_a_sparse_equation_over_a_wide_field():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(30, 90_000))
    data[:, 1] = 3 * data[:, 0]
    matrix = sparse.vstack(
        [sparse.random(3, 90_000, 1e-3, rng=rng), sparse.coo_array(([3, -1], ([0, 0], [0, 1])), (1, 90_000))]
    )
    sides = matrix @ data.T
    target = sides.mean(1) + 0.4 * sides.std(1)
    model = PLoM().fit(data)
    for form in (matrix, matrix.toarray()):
        np.testing.assert_allclose(
            matrix @ model.sample(10_000, Linear(form, target)).mean(), target, atol=0.01 * sides.std(1).max()
        )


def test_few_samples_are_judged_beyond_their_own_noise():
    learned = PLoM().fit(make("gaussian")).sample(3, Moments(0, 0.4))
    assert learned.diagnostics.converged
    assert learned.diagnostics.targets["achieved"][0] == pytest.approx(learned.to_numpy(0).mean(), abs=1e-6)


def test_constraint_tol_drops_weak_combinations_of_targets():
    data, moments = ap1_problem(0)
    model = PLoM().fit(data)
    coarse = model.sample(10_000, moments, constraint_tol=0.05, strict=False).diagnostics
    assert coarse.constraints[0]["rms_miss"] > 5 * model.sample(10_000, moments).diagnostics.constraints[0]["rms_miss"]


def dependent_frame():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 200))
    return pd.DataFrame({"a": a, "b": b, "sum": a + b, "near a": a + 0.01 * noise, "fixed": 2.0})


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ([Moments("a", 0.5, name="lab"), Moments("a", -0.5, name="field")], r"(?s)lab.*mean of a.*field.*contradict"),
        ([Moments(["a", "b", "sum"], [0.5, 0.5, -0.5])], "a relation or a bound"),
        ([Moments(["a", "near a"], [0.4, -0.4])], r"(?s)mean of (near )?a.*(simulations|pca_tol)"),
        ([Moments("fixed", std=0.1)], "std of fixed.*does not vary"),
        ([Moments("fixed", mean=2.1)], "mean of fixed.*does not vary"),
        ([Moments("b", mean=40)], "mean of b.*far outside the data"),
        ([Moments("b", std=30)], "std of b"),
        ([Moments("b", std=0)], "std of b"),
        ([Linear([[1, 1, -1, 0, 0]], 1.0)], "equation 0.*does not vary"),
        ([Moments(["a", "b"], std=1, covariance=2.0)], "covariance of a and b"),
    ],
)
def test_infeasible_requests_name_the_targets_and_give_their_best_on_request(constraints, message):
    model = PLoM().fit(dependent_frame())
    with pytest.raises(ConstraintError, match=message):
        model.sample(1000, constraints)
    best = model.sample(1000, constraints, strict=False)
    assert not best.diagnostics.converged and best.diagnostics.complaints
    assert np.isfinite(best.to_numpy()).all()


@pytest.mark.parametrize(
    ("make_constraint", "message"),
    [
        (lambda: Moments("a", std=-1), "negative std"),
        (lambda: Moments("a"), "no target"),
        (lambda: Moments("a", np.inf), "finite"),
        (lambda: Moments("a", "tall"), "real numbers"),
        (lambda: Moments("nope", 0), "nope"),
        (lambda: Moments(["a", "b"], [1, 2, 3]), "one per column"),
        (lambda: Moments(["a", "b"], correlation=[[1, 0.2], [0.5, 1]]), "not symmetric"),
        (lambda: Moments(["a", "b"], correlation=1.5), "-1 to 1"),
        (lambda: Moments("a", 0, tolerance=0), "tolerance"),
        (lambda: Moments("a", 0, tolerance=5), "give 0.05"),
        (lambda: Moments({"a", "b"}, [0, 1]), "no order"),
        (lambda: Moments(["a", "b"], pd.Series({"B": 0.4, "a": 0})), "none is labelled 'b'"),
        (lambda: Linear(np.ones((1, 2)), 0), "2 columns for 5"),
        (lambda: Linear(np.ones((2, 5)), [0, 0, 0]), "one per row"),
    ],
)
def test_malformed_constraints_are_refused(make_constraint, message):
    with pytest.raises(PlomError, match=message):
        PLoM().fit(dependent_frame()).sample(10, make_constraint())
