"""AP1 and the helix, against the papers' formulas."""

import numpy as np
import pytest
from scipy import stats

from plomdist import PlomError
from plomdist.problems import ap1, helix

Z = 4.5  # standard errors
B = 0.9 + 0.2 * np.random.RandomState(5489).rand(20)  # MATLAB's rng('default'); rand(20, 1)


def mean_operator(spread):
    """E{B(U)} of Eq. 104, from E{1/U²} = 1/(1 - u²) for U uniform on [1 - u, 1 + u]."""
    k, j = np.arange(1, 201)[:, None], np.arange(1, 21)
    return sum(
        np.sin(alpha * k * np.pi / 201)
        * np.sin(alpha * (j + 100) * np.pi / 201)
        / (alpha**2 * (1 - (spread * (alpha - 1) / 5) ** 2))
        for alpha in range(1, 7)
    )


def assert_mean(draws, expected):
    assert np.all(np.abs(draws.mean(axis=0) - expected) < Z * stats.sem(draws))


def test_ap1_has_nine_principal_components():
    data = ap1.training_set()
    assert data.shape == (300, 220)
    assert np.linalg.matrix_rank(data - data.mean(axis=0), rtol=1e-9) == 9


def test_ap1_means():
    assert_mean(ap1.training_set(20_000), np.r_[mean_operator(0.2) @ B, np.zeros(20)])
    assert_mean(ap1.experiment(20_000), mean_operator(0.3) @ (B + 0.4))
    w = np.linspace(-1, 2, 20)
    assert_mean(ap1.response(np.tile(w, (20_000, 1))), mean_operator(0.2) @ (w + B))


def test_ap1_training_q_is_the_response_to_its_w():
    data = ap1.training_set(2000)
    assert stats.spearmanr(data[:, 109], ap1.response(data[:, 200:])[:, 109]).statistic > 0.9


def test_helix_distance():
    position = np.linspace(0.1, 0.9, 7)
    outside = helix.curve(position) * [1.1, 1.1, 1]
    np.testing.assert_allclose(helix.distance(outside), 0.1, atol=1e-6)
    # Noise across the curve has two dimensions.
    assert_mean(helix.distance(helix.training_set(2000, noise=0.01)) ** 2, 2 * 0.01**2)


@pytest.mark.parametrize(
    "action",
    [lambda: ap1.training_set(0), lambda: ap1.response(np.zeros((3, 7))), lambda: helix.training_set(noise=-1)],
)
def test_refusals(action):
    with pytest.raises(PlomError):
        action()
