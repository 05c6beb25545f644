"""What all the training rows obey, the samples obey, with no declaration."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ks_2samp, norm

from plomdist import Moments, PLoM, PlomError
from plomdist.reduction.domains import presses_on_zero

COUNT = 20_000


def draw(data, constraints=(), count=COUNT, **settings):
    data = data[:, None] if data.ndim == 1 else data
    return PLoM(**settings).fit(data).sample(count, constraints).to_numpy()


def assert_moments_agree(samples, data):
    """Within two of the data's own standard errors."""
    data = data.reshape(len(data), -1)
    mean, std = data.mean(axis=0), data.std(axis=0, ddof=1)
    std_error = std * np.sqrt(((((data - mean) / std) ** 4).mean(axis=0) - 1 + 0.1) / (4 * len(data)))
    assert (abs(samples.mean(axis=0) - mean) < 2 * std / len(data) ** 0.5).all()
    assert (abs(samples.std(axis=0) - std) < 2 * std_error).all()


@pytest.fixture
def r():
    return np.random.default_rng(0)


@pytest.mark.parametrize("law", ["auto", "reduced"])
def test_a_skewed_column_keeps_its_sign(r, law):
    data = np.column_stack([r.lognormal(0, 1.2, 300), r.lognormal(0, 0.3, 300), r.gamma(2, size=300)])
    model = PLoM(law=law).fit(data)
    samples = model.sample(COUNT).to_numpy()
    assert samples.min() > 0 and any("sign" in note for note in model.notes)
    assert_moments_agree(samples, data)


def test_a_column_that_is_never_positive_stays_so(r):
    assert draw(np.column_stack([-r.lognormal(0, 1, 300), r.normal(size=300)]))[:, 0].max() < 0


@pytest.mark.parametrize("settings", [{}, {"positive": [0]}])
def test_a_share_of_zeros_is_kept_and_so_is_the_tail(r, settings):
    column = np.where(r.random(300) < 0.88, 0, r.lognormal(0, 1, 300))
    samples = draw(np.column_stack([column, r.normal(size=300)]), **settings)[:, 0]
    share = (column == 0).mean()
    assert samples.min() == 0 and abs((samples == 0).mean() - share) < 4 * np.sqrt(share * (1 - share) / COUNT)
    assert ks_2samp(samples[samples > 0], column[column > 0]).pvalue > 0.2
    assert len(np.unique(samples)) > 0.1 * COUNT


@pytest.mark.parametrize(("concentration", "digits"), [(1, 16), (0.3, 16), (3, 4)])
def test_shares_sum_to_one_and_keep_their_signs(r, concentration, digits):
    data = r.dirichlet(np.full(5, concentration), 300).round(digits)
    free, tilted = draw(data), draw(data, Moments(0, mean=0.3))
    for samples in (free, tilted):
        assert samples.min() >= 0 and abs(samples.sum(axis=1) - 1).max() < 1e-12
    assert_moments_agree(free, data)


def test_shares_that_are_each_often_zero_keep_their_zeros(r):
    sizes = r.gamma(1, size=(400, 4)) * (r.random((400, 4)) < 0.6)
    data = (sizes / np.maximum(sizes.sum(axis=1, keepdims=True), 1e-300))[sizes.any(axis=1)]
    samples = draw(data)
    assert samples.min() == 0 and abs(samples.sum(axis=1) - 1).max() < 1e-12
    np.testing.assert_allclose((samples == 0).mean(axis=0), (data == 0).mean(axis=0), atol=0.05)


def test_a_total_stays_the_sum_of_its_parts(r):
    parts = np.column_stack([r.lognormal(0, 1, 200), r.poisson(3, 200), r.normal(size=200)])
    samples = draw(np.column_stack([parts, parts @ [1, 2.5, -1] + 7]), Moments(3, mean=17))
    np.testing.assert_allclose(samples[:, :3] @ [1, 2.5, -1] + 7, samples[:, 3], atol=1e-11)
    assert samples[:, :2].min() >= 0 and (samples[:, 1] % 1 == 0).all()


def test_no_relation_is_found_without_rows_to_spare(r):
    assert not any("relation" in note for note in PLoM().fit(r.normal(size=(20, 20))).notes)


def test_a_one_hot_group_has_one_category_in_each_row(r):
    kind = r.choice(3, 300, p=[0.5, 0.3, 0.2])
    data = np.column_stack([np.eye(3)[kind], np.array([0, 5, 1])[kind] + 0.1 * r.normal(size=300)])
    for constraints in ((), Moments(2, mean=0.5)):
        samples = draw(data, constraints)
        assert np.isin(samples[:, :3], (0, 1)).all() and (samples[:, :3].sum(axis=1) == 1).all()
        assert np.median(abs(samples[:, 3] - samples[:, :3] @ [0, 5, 1])) < 0.1


@pytest.mark.parametrize("width", [3, 8])
def test_sorted_columns_stay_in_order(r, width):
    data = np.sort(r.random((300, width)), axis=1)
    samples = draw(data)
    assert (np.diff(samples, axis=1) >= 0).all()
    assert_moments_agree(samples, data)


def test_an_order_can_be_declared_or_dropped(r):
    data = pd.DataFrame(np.sort(r.random((300, 2)), axis=1), columns=["low", "high"])
    assert not any("order" in note for note in PLoM(order=[]).fit(data).notes)
    data["high"] = data.low + 0.3 + 0.1 * r.normal(size=300).clip(-2.9)
    samples = PLoM(order=[["low", "high"]]).fit(data).sample(COUNT).to_pandas()
    assert (samples.low <= samples.high).all()
    with pytest.raises(PlomError, match="high exceeds low in row 0"):
        PLoM(order=[["high", "low"]]).fit(data)


@pytest.mark.parametrize("settings", [{}, {"positive": [0]}])
def test_ten_decades_keep_their_quantiles(r, settings):
    data = 10 ** r.uniform(-5, 5, 300)
    assert ks_2samp(draw(data, **settings)[:, 0], data).statistic < 0.87 / 300**0.5  # the median distance of true draws


def test_a_safety_margin_keeps_its_rare_failures(r):
    margins = r.normal(2.7, 1, (200, 60))
    margins = margins[:, margins.min(axis=0) > 0]
    shares = [(draw(margin) < 0).mean() for margin in margins.T[:12]]
    assert np.mean(shares) == pytest.approx(norm.cdf(-2.7), rel=0.5) and np.count_nonzero(shares) >= 10


def test_a_bell_is_seldom_taken_for_a_signed_column(r):
    margins = r.normal(2.7, 1, (200, 3000))
    assert presses_on_zero(margins[:, margins.min(axis=0) > 0]).mean() < 0.04
    assert presses_on_zero(r.lognormal(0, 0.4, (200, 500))).all() and presses_on_zero(r.random((200, 500))).all()


def test_a_guess_can_be_overridden_either_way(r):
    bell, skewed = r.normal(2.7, 1, 200).clip(0.01), r.gamma(2, size=200)
    assert draw(bell, positive=[0]).min() > 0
    assert not any("sign" in note for note in PLoM(bounds={0: (None, None)}).fit(skewed[:, None]).notes)


@pytest.mark.parametrize("width", [1, 2, 4])
def test_far_clusters_keep_their_width(r, width):
    centres = 1000 * np.array([[0, 0, 1, 0], [1, 0, 0, 2], [2, 1, 0, 1]])[:, :width]
    member = r.integers(3, size=300)
    data = centres[member] + r.normal(size=(300, width))
    samples = draw(data)
    nearest = abs(samples[:, :1] - centres[:, 0]).argmin(axis=1)
    np.testing.assert_allclose((samples - centres[nearest]).std(axis=0), 1, atol=0.2)


def test_a_field_of_zeros_and_ones_stays_one(r):
    data = 1.0 * (r.random((120, 3000)) < r.uniform(0.05, 0.6, 3000))
    samples = draw(data, count=2400)
    assert np.isin(samples, (0, 1)).all()
    assert abs(samples.mean(axis=0) - data.mean(axis=0)).max() < 0.06


def test_a_flag_beside_mostly_zero_cells_stays_a_flag(r):
    cells = np.where(r.random((150, 3000)) < 0.9, 0, r.lognormal(size=(150, 3000)))
    samples = draw(np.column_stack([r.random(150) < 0.3, cells]), count=1500)
    assert np.isin(samples[:, 0], (0, 1)).all() and samples.min() == 0
    assert (samples[:, 1:] == 0).mean() == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize(("value", "column"), [(1e19, 0), (-9999, 1), (9999, 1)])
def test_a_wild_cell_is_named(r, value, column):
    x = r.normal(10, 2, 300)
    data = np.column_stack([r.uniform(1, 100, 300), x + r.normal(0, 0.3, 300), x])
    data[17, column] = value
    with pytest.raises(PlomError, match=f"row 17, column {column}"):
        PLoM().fit(data)


@pytest.mark.parametrize("column", [30, 40_000])
def test_a_wild_cell_of_a_field_is_named(r, column):
    data = 300 + r.normal(size=(150, 3)) @ np.sin(np.outer([1, 2, 3], np.linspace(0, 3, 60_000)))
    data[17, column] = -9999
    with pytest.raises(PlomError, match=f"row 17, column {column}"):
        PLoM().fit(data)


def test_a_far_value_is_learned_once_its_range_is_declared(r):
    data = np.r_[r.normal(size=299), 1e6]
    samples = draw(data, bounds={0: (-10, 2e6)})
    assert np.quantile(abs(samples), 0.68) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("seed", range(5))
def test_heavy_tails_are_not_wild(seed):
    r = np.random.default_rng(seed)
    PLoM().fit(np.column_stack([r.standard_cauchy(200), r.lognormal(0, 5, 200), r.pareto(0.8, 200)]))


def test_repeated_rows_give_distinct_samples(r):
    data = np.repeat(r.normal(size=(60, 3)), 5, axis=0)
    samples = draw(data, count=6000)
    assert len(np.unique(samples.round(6), axis=0)) == 6000
    assert np.median(np.linalg.norm(samples[:500, None] - data, axis=2).min(axis=1)) > 0.25


def test_the_papers_law_makes_no_copies_of_a_noise_free_surface(r):
    x = r.uniform(-1, 1, (300, 2))
    learned = PLoM(epsilon=10, n_basis=5).fit(np.column_stack([x, (x**2).sum(axis=1)])).sample(COUNT)
    assert 0.002 < learned.diagnostics.concentration < 0.03


KINDS = {
    "normal": lambda r, n, x: x + r.normal(size=n),
    "lognormal": lambda r, n, x: np.exp(x + r.normal(size=n)),
    "zeros": lambda r, n, x: np.maximum(x + 0.3 * r.normal(size=n), 0),
    "capped": lambda r, n, x: np.minimum(x, 0.5),
    "dead zone": lambda r, n, x: np.where(abs(x) < 0.5, 0, x),
    "flag": lambda r, n, x: 1.0 * (x + r.normal(size=n) > 1),
    "counts": lambda r, n, x: r.poisson(np.exp(x)),
    "big counts": lambda r, n, x: np.rint(1000 * np.exp(x)),
    "levels": lambda r, n, x: r.choice([0.001, 0.01, 1], n),
    "constant": lambda r, n, x: np.full(n, 3.3),
    "copy": lambda r, n, x: x,
    "rounded": lambda r, n, x: (x + r.normal(size=n)).round(1),
    "tiny": lambda r, n, x: 1e-200 * r.lognormal(size=n),
    "huge": lambda r, n, x: 1e120 * (x + 0.1 * r.normal(size=n)),
}


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(sorted(KINDS)), min_size=1, max_size=5),
    st.sampled_from([5, 12, 30, 120]),
    st.integers(0, 99),
)
def test_any_table_gives_finite_samples_of_its_own_kind(kinds, n_rows, seed):
    r = np.random.default_rng(seed)
    x = r.normal(size=n_rows)
    data = np.column_stack([x, *(KINDS[kind](r, n_rows, x) for kind in kinds)])
    samples = draw(data, count=2000)
    assert np.isfinite(samples).all()
    for kind, column, drawn in zip(kinds, data.T[1:], samples.T[1:], strict=True):
        if kind in ("flag", "constant") or (kind == "levels" and n_rows > 20):
            assert np.isin(drawn, column).all()
        if kind in ("counts", "big counts"):
            assert (drawn % 1 == 0).all()
        if kind in ("lognormal", "zeros", "counts", "tiny") and n_rows > 100:
            assert drawn.min() >= 0
        assert np.ptp(drawn) <= 1000 * np.ptp(column)


def test_a_maximum_is_kept_over_a_far_narrower_column(r):
    narrow, wide = r.normal(size=300), 1e6 * r.normal(size=300)
    data = np.column_stack([narrow, wide, np.maximum(narrow, wide)])
    samples = draw(data)
    assert (samples[:, :2] <= samples[:, 2:]).all()
    assert_moments_agree(samples, data)


def test_rounded_values_are_not_taken_for_copied_rows(r):
    data = np.column_stack([r.normal(size=300).round(1), np.full(300, 3.0)])
    assert_moments_agree(draw(data)[:, :1], data[:, :1])


def test_discrete_columns_keep_the_combinations_that_occur(r):
    state, occupied = r.integers(0, 5, 300), r.choice([0.01, 0.75, 1.0], 300)
    days, rate = np.array([0, 10, 30, 90, 1])[state], np.array([0, 0, 3e-4, 1e-3, 0.2])[state]
    data = np.column_stack([state, days, occupied, rate * occupied, rate * occupied / 100, r.normal(size=300)])
    samples = draw(data)
    assert {*map(tuple, samples[:, :5])} == {*map(tuple, data[:, :5])}
    assert_moments_agree(samples, data)


def test_trace_terms_belong_to_a_sum_that_is_rounded(r):
    sizes = r.gamma(2, size=(200, 6)) * [1, 1, 1e-9, 1, 1e-14, 1]
    data = np.char.mod("%.4e", sizes / sizes.sum(axis=1, keepdims=True)).astype(float)
    samples = draw(data)
    assert samples.min() > 0 and abs(samples.sum(axis=1) - 1).max() < 1e-12
    assert_moments_agree(samples, data)
