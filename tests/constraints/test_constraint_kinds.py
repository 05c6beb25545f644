"""Each kind of constraint on each kind of data, measured on the delivered samples."""

from functools import cache

import numpy as np
import pytest
from families import make, whitener
from scipy import sparse, stats

from plomdist import ConstraintError, Expectation, Linear, Marginal, Moments, PLoM, PlomError, Realizations
from plomdist.laws.reduced.kde import bandwidths
from plomdist.problems import helix

# The data, and two of their columns that are not nearly proportional.
CASES = {
    "ap1": (("ap1",), [109, 205]),
    "gaussian 2": (("gaussian", 400, 2), [0, 1]),
    "gaussian 6": (("gaussian", 400, 6), [0, 1]),
    "helix": (("helix", 400), [0, 2]),
    "table": (("table",), [2, 5]),
    "wide": (("wide",), [0, 1]),
}


class Case:
    def __init__(self, name):
        recipe, self.pair = CASES[name]
        self.data = make(*recipe, seed=21)
        self.data = self.data[:, [1, 4, 5, 6, 9, 16]] if name == "table" else self.data
        self.model = PLoM().fit(self.data)
        self.mean, self.std = self.data[:, self.pair].mean(0), self.data[:, self.pair].std(0, ddof=1)

    def scores(self, pair):
        return (pair - self.mean) / self.std

    def sample(self, *constraints):
        return self.model.sample(10_000, constraints).to_numpy(self.pair)

    def marginal(self, law):
        grid = np.linspace(-5, 6, 441)
        return Marginal(self.pair[0], self.mean[0] + self.std[0] * grid, 7 * law.pdf(grid))


@pytest.fixture(params=CASES)
def case(request):
    return _case(request.param)


_case = cache(Case)
LAWS = {
    "normal": stats.Normal(mu=0.3, sigma=1.1),
    "uniform": stats.Uniform(a=-1.3, b=1.7),
    "bimodal": stats.Mixture([stats.Normal(mu=-0.9, sigma=0.45), stats.Normal(mu=0.9, sigma=0.45)]),
    "skewed": stats.gamma(3, -1.5, 0.55),
}


@pytest.mark.parametrize("law", LAWS)
def test_marginal(case, law):
    scores = case.scores(case.sample(case.marginal(LAWS[law])))[:, 0]
    assert stats.kstest(scores, LAWS[law].cdf).statistic < 0.04


@pytest.mark.parametrize("law", [stats.norm(-0.5, 1), stats.gamma(2, -1.5)])
@pytest.mark.parametrize("family", ["uniform", "exponential"])
def test_a_marginal_may_reach_beyond_the_edges_of_the_data(family, law):
    x, grid = getattr(np.random.default_rng(0), family)(size=(200, 1)), np.linspace(-6, 7, 300)
    learned = PLoM().fit(x).sample(10_000, Marginal(0, x.mean() + x.std() * grid, law.pdf(grid)))
    assert stats.kstest((learned.to_numpy()[:, 0] - x.mean()) / x.std(), law.cdf).statistic < 0.04
    assert "leave the data's range" in learned.diagnostics.notes[-1]


def test_a_marginal_of_two_points_is_linear_between_them():
    rows = PLoM().fit(make("uniform", 300, 2)).sample(10_000, Marginal(0, [1, 0], [5, 0])).to_numpy(0)[:, 0]
    assert stats.kstest(rows, lambda x: np.clip(x, 0, 1) ** 2).statistic < 0.03


def test_linear(case):
    weights = np.array([[1, -0.5]]) / case.std
    sides = case.data[:, case.pair] @ weights[0]
    rows = case.sample(Linear(sparse.csr_array(weights), sides.mean() + 0.4 * sides.std(), case.pair))
    assert ((rows @ weights[0]).mean() - sides.mean()) / sides.std() == pytest.approx(0.4, abs=0.01)


def test_correlation(case):
    target = 0.85 * np.corrcoef(case.data[:, case.pair].T)[0, 1] - 0.05
    assert np.corrcoef(case.sample(Moments(case.pair, correlation=target)).T)[0, 1] == pytest.approx(target, abs=0.02)


FUNCTIONS = {
    "smooth": lambda z: np.column_stack([np.tanh(z[:, 0]), np.cos(z[:, 0] + z[:, 1])]),
    "growing": lambda z: np.exp(0.3 * z[:, 0]),
    "indicator": lambda z: z[:, 0] > 0.3,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_expectation(case, name):
    function = lambda pair: FUNCTIONS[name](case.scores(pair))  # noqa: E731
    before = function(case.data[:, case.pair])
    target = before.mean(0) + 0.2 * before.std(0)
    after = function(case.sample(Expectation(function, target, case.pair)))
    assert abs((after.mean(0) - target) / before.std(0)).max() < 0.03


@pytest.mark.parametrize(("before", "after"), [(0.01, 0.05), (0.1, 0.01), (0.02, 0.002), (0.5, 0.3)])
def test_an_exceedance_probability_is_met_in_proportion(case, before, after):
    threshold = np.quantile(case.data[:, case.pair[0]], 1 - before)
    rows = case.sample(Expectation(lambda x: x > threshold, after, case.pair[0]))
    assert (rows[:, 0] > threshold).mean() == pytest.approx(after, rel=0.1, abs=1e-3)


def test_realizations_of_some_columns(case):
    measured = case.mean + case.std * (0.3 + 0.9 * case.scores(case.data[:40, case.pair]))
    rows = case.sample(Realizations(case.pair, measured))
    unit = np.maximum(measured.std(0), case.std)
    assert abs((rows.mean(0) - measured.mean(0)) / unit).max() < 0.05
    assert abs((rows.std(0) - measured.std(0)) / unit).max() < 2 / np.sqrt(2 * 40)  # two standard errors


@pytest.mark.parametrize(("columns", "tolerance"), [(2, 0.03), (6, 0.05)])
def test_realizations_of_all_columns_meet_the_bumps_means(columns, tolerance):
    """In six dimensions an outlying row's own bump is most of its target, which only copies of it could meet."""
    data, measured = np.split(make("gaussian", 430, columns), [400])
    measured = measured + 0.2 * data.std(0)
    rows = PLoM().fit(data).sample(10_000, Realizations(None, measured, tolerance=tolerance)).to_numpy()
    whiten, reach = whitener(data), columns * bandwidths(30, columns)[0] ** 2

    def bumps(points):
        return np.exp(-((whiten(points)[:, None] - whiten(measured)) ** 2).sum(axis=2) / reach)

    misses = (bumps(rows).mean(0) - bumps(measured).mean(0)) / bumps(measured).std(0)
    assert np.sqrt((misses**2).mean()) < tolerance


def test_a_mixture_meets_each_part(case):
    law, second = LAWS["normal"], case.pair[1]
    rows = case.sample(
        case.marginal(law),
        Moments(second, std=1.2 * case.std[1], tolerance=0.01),
        Linear([[1.0]], case.mean[1] + 0.2 * case.std[1], [second]),
    )
    scores = case.scores(rows)
    assert stats.kstest(scores[:, 0], law.cdf).statistic < 0.04
    np.testing.assert_allclose([scores[:, 1].mean(), scores[:, 1].std()], [0.2, 1.2], atol=0.015)


@pytest.mark.parametrize("kind", ["marginal", "expectation", "realizations"])
def test_an_independent_column_keeps_its_spread(kind):
    data = np.random.default_rng(0).normal(size=(500, 3))
    constraint = {
        "marginal": Marginal(0, [-1, 2], [1, 1]),
        "expectation": Expectation(np.tanh, 0.3, 0),
        "realizations": Realizations(0, 0.4 + 0.7 * data[:20, 0]),
    }[kind]
    np.testing.assert_allclose(PLoM().fit(data).sample(10_000, constraint).std([1, 2]), data[:, 1:].std(0), rtol=0.05)


def test_a_curve_stays_thin_under_a_marginal_along_it():
    data = helix.training_set(400, 0.02)
    low, high = data[:, 2].min(), data[:, 2].max()
    learned = PLoM().fit(data).sample(10_000, Marginal(2, [low, high], [1, 1]))
    assert helix.distance(learned.to_numpy()).mean() < 4 * helix.distance(data).mean()


def test_a_function_sees_only_its_columns_and_needs_no_gradient():
    widths = set()

    def product(x):
        widths.add(x.shape[1])
        return x[:, 0] * x[:, 1]

    model = PLoM().fit(make("wide"))
    numerical = model.sample(10_000, Expectation(product, 0.3, [7, 400])).to_numpy([7, 400])
    exact = model.sample(10_000, Expectation(product, 0.3, [7, 400], lambda x: x[:, ::-1])).to_numpy([7, 400])
    assert widths == {2} and product(exact).mean() == pytest.approx(0.3, abs=0.01)
    np.testing.assert_array_equal(numerical, exact)


@pytest.mark.parametrize(
    ("make_constraint", "message"),
    [
        (lambda: Expectation(np.log, 0.1, 0), "positive="),
        (lambda: Expectation(np.sum, 0.1, 0), "must return shape"),
        (lambda: Expectation(lambda x: x[:, 5], 0.1, 0), "IndexError"),
        (lambda: Expectation(lambda x: x * np.random.default_rng().normal(size=x.shape), 0, 0), "fixed sample"),
        (lambda: Expectation("x**2", 1, 0), "cannot be called"),
        (lambda: Marginal(0, [0, 1], [1, -1]), "negative"),
        (lambda: Marginal(0, [0, 1, 2], [1, 1]), "same length"),
        (lambda: Marginal([0, 1], [0, 1], [1, 1]), "one Marginal per column"),
        (lambda: Realizations([0, 1], np.zeros((5, 3))), "rows of 2 values"),
        (lambda: Realizations(0, np.zeros(5000)), "limit is 2,000"),
    ],
)
def test_malformed_constraints_are_refused(make_constraint, message):
    with pytest.raises(PlomError, match=message):
        _case("gaussian 2").model.sample(10, make_constraint())


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ([Expectation(np.tanh, 1.5, 0)], "mean of output 0"),
        ([Expectation(np.square, -1, 0)], "mean of output 0"),
        ([Marginal(0, [50, 52], [1, 1])], "far outside"),
        ([Marginal(0, [-1, 1], [1, 1]), Moments(0, 1.0)], r"Marginal|Moments"),
        ([Realizations([0, 1], 60 + np.eye(2))], "far outside"),
    ],
)
def test_infeasible_requests_are_refused(constraints, message):
    with pytest.raises(ConstraintError, match=message):
        _case("gaussian 2").model.sample(1000, constraints)
