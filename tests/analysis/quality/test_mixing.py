import numpy as np
import pytest
from scipy.signal import lfilter

from plomdist.analysis.quality.mixing import chain_series, mixing


def ar1_rows(rho, length, chains, n_rows=150, width=20, seed=0):
    """Latent rows in the sampler's order: stationary AR(1) chains about resting points that lie far apart."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(length, chains, n_rows, width))
    noise[1:] *= np.sqrt(1 - rho**2)
    rest = 30 * rng.normal(size=(n_rows, width))
    return (rest + lfilter([1], [1, -rho], noise, axis=0)).reshape(-1, width)


def correlation_time(rho, length):
    lags = np.arange(1, length)
    return 1 + 2 * ((1 - lags / length) * rho**lags).sum()


@pytest.mark.parametrize("rho", [0, 0.3, 0.8])
@pytest.mark.parametrize(("length", "chains"), [(40, 4), (2, 4), (80, 1)])
def test_ar1_chains_give_the_closed_forms(rho, length, chains):
    result = mixing(chain_series(ar1_rows(rho, length, chains), 150, chains), 3000)
    piece = length // 2 if length > 3 else length
    if chains > 1:  # the halves of a lone chain are correlated, which the closed form leaves out
        expected = np.sqrt((piece - 1) / (piece - correlation_time(rho, piece)))
        assert result.r_hat == pytest.approx(expected, rel=0.02)
    assert result.correlation_time == pytest.approx(correlation_time(rho, length), rel=0.12)


def test_chains_that_sit_apart_or_drift_together_are_seen():
    series = chain_series(ar1_rows(0, 40, 2), 150, 2)
    # Four halves whose means are ±1 have a variance of 4/3.
    for offsets in (np.array([1, -1])[:, None, None], np.repeat([1, -1], 20)[:, None]):
        result = mixing(series + offsets, 3000)
        assert result.r_hat == pytest.approx(np.sqrt(1 + 4 / 3), rel=0.01)
        assert result.r_hat_noise < 1.02 and result.correlation_time > 5


def test_short_chains_in_few_dimensions_raise_no_false_alarm():
    results = [mixing(chain_series(ar1_rows(0.1, 2, 2, 4, 2, seed), 4, 2), 8) for seed in range(300)]
    assert sum(result.r_hat > 1.1 for result in results) > 50
    assert not any(result.r_hat > result.r_hat_noise for result in results)
