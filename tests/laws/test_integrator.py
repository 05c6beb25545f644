"""The compiled kernel and step against plain float64 transcriptions of the papers."""

import os
import subprocess
import sys
from pathlib import Path

import array_api_strict
import numpy as np
import pytest
from families import make
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp, softmax

from plomdist import PLoM, PlomError
from plomdist.laws.noise import Noise
from plomdist.laws.reduced import reference
from plomdist.laws.reduced.cloud import make_cloud
from plomdist.laws.reduced.isde import Integrator
from plomdist.laws.reduced.kde import bandwidths, kernel_means
from plomdist.laws.reduced.kernels import weighted_means
from plomdist.laws.reduced.subspace import Subspace
from plomdist.laws.reduced.timing import Timing, derive_timing


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.integers(1, 150), st.integers(1, 150), st.integers(1, 40), st.sampled_from([0.02, 0.3, 50]), st.integers(0, 99)
)
def test_kernel_means_match_a_softmax_at_any_shape(n_points, n_centres, width, variance, seed):
    rng = np.random.default_rng(seed)
    points, centres = rng.normal(size=(n_points, width)), rng.normal(size=(n_centres, width))
    values = rng.normal(size=(n_centres, 7))
    exponents = -((points[:, None] - centres) ** 2).sum(axis=2) / (2 * variance)
    means, log_mass = kernel_means(points, centres, variance, values, weighted_means)
    rounding = 2e-6 * (1 + width / variance)  # float32 on exponents of this size
    np.testing.assert_allclose(means, softmax(exponents, axis=1) @ values, atol=rounding)
    np.testing.assert_allclose(log_mass, logsumexp(exponents, axis=1), atol=rounding)


def test_the_kernel_is_right_on_a_processor_without_wide_vectors(tmp_path):
    environment = {**os.environ, "NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    script = "import test_integrator as t, plomdist.laws.reduced.simd as s; print(s.LANES);"
    script += "t.test_the_vector_code_takes_the_references_steps(70, 4, 55, True)"
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, cwd=Path(__file__).parent, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "16\n"), done.stderr


def test_a_point_far_from_every_kernel_is_pulled_by_the_nearest():
    centres = np.arange(100.0)[:, None]
    means, _ = kernel_means(np.array([[400.0], [-300.0]]), centres, 0.1, centres, weighted_means)
    np.testing.assert_allclose(means[:, 0], [99, 0], atol=1e-4)


def test_the_noise_is_white_and_normal():
    noise = Noise([0]).draw(3, 333_333).ravel().astype(float)
    error = 4 / np.sqrt(len(noise))
    assert stats.kstest(noise, "norm").statistic < error / 2
    assert abs(stats.kurtosis(noise)) < np.sqrt(24) * error
    for lag in (1, 500_000):  # the second is between the two numbers of a pair
        assert (
            abs(np.corrcoef([noise[lag:], noise[:-lag], noise[lag:] ** 2, noise[:-lag] ** 2]) - np.eye(4)).max()
            < 1.5 * error
        )


def test_bandwidths_are_the_papers():
    np.testing.assert_allclose(bandwidths(300, 9), (0.5966, 0.5129), atol=1e-4)
    np.testing.assert_allclose(bandwidths(200, 193), (0.9544, 0.6913), atol=1e-4)


def appendix_b(eta, g, u, v, increments, dt, f0):
    """Columns are samples, as in the paper; g is not orthonormal."""
    nu, n = eta.shape
    s = (4 / (n * (2 + nu))) ** (1 / (nu + 4))
    s_hat = s / np.sqrt(s**2 + (n - 1) / n)
    a, beta = g @ np.linalg.inv(g.T @ g), f0 * dt / 4

    def force(u):
        columns = []
        for point in u.T:
            gaps = s_hat / s * eta - point[:, None]
            weights = np.exp(-(gaps**2).sum(axis=0) / (2 * s_hat**2))
            columns.append(gaps @ weights / weights.sum() / s_hat**2)
        return np.column_stack(columns)

    z, y = u @ a, v @ a
    for increment in increments:
        half = z + dt / 2 * y
        y = ((1 - beta) * y + dt * force(half @ g.T) @ a + np.sqrt(f0) * increment @ a) / (1 + beta)
        z = half + dt / 2 * y
    return z @ g.T, y @ g.T


@pytest.mark.parametrize("size", [6, 55, 70])
def test_the_reference_step_is_appendix_b_on_any_arrays(size):
    rng = np.random.default_rng(size)
    model = PLoM(n_basis=size, epsilon=0.8, balance=False).fit(make("gaussian", 70, 4))
    eta = model.latent_
    kernel = np.exp(-((eta[:, None] - eta) ** 2).sum(axis=2) / (4 * 0.8))
    values, vectors = np.linalg.eig(kernel / kernel.sum(axis=1, keepdims=True))
    g = vectors.real[:, np.argsort(-values.real)[:size]]
    velocity, shocks, dt = rng.normal(size=(70, 4)), rng.normal(size=(5, 70, 4)), 0.16
    expected = appendix_b(eta.T, g, eta.T, velocity.T, np.sqrt(dt) * shocks.mT, dt, 1.5)

    cloud = model.fitted.generator(None).law.cloud
    state = [array_api_strict.asarray(part) for part in (cloud.rest, cloud.subspace.project(velocity))]
    for shock in shocks:
        state = reference.step(cloud, Timing(dt, 1.5, 0, 5), *state, array_api_strict.asarray(shock))
    for found, wanted in zip(state, expected, strict=True):
        np.testing.assert_allclose(np.from_dlpack(found), wanted.T, atol=1e-7)


@pytest.mark.parametrize("balance", [False, True])
@pytest.mark.parametrize(("n_rows", "width", "size"), [(70, 4, 6), (70, 4, 55), (33, 1, 33), (97, 41, 43)])
def test_the_vector_code_takes_the_references_steps(n_rows, width, size, balance):
    rng = np.random.default_rng(size)
    subspace = Subspace.spanned_by(np.linalg.qr(rng.normal(size=(n_rows, size)))[0])
    cloud = make_cloud(rng.normal(size=(n_rows, width)), subspace, balance, False, weighted_means)
    timing, shocks = Timing(0.16, 1.5, 0, 5), rng.normal(size=(5, n_rows, width))
    state = cloud.rest, subspace.project(rng.normal(size=(n_rows, width)))
    chain, found = Integrator(cloud, timing, *state, None), np.empty((1, n_rows, width), np.float32)
    noise = shocks.mT if subspace.complement else shocks.mT @ subspace.vectors
    chain.advance(np.ascontiguousarray(noise[None], np.float32), found)
    for shock in shocks:
        state = reference.step(cloud, timing, *state, shock)
    np.testing.assert_allclose(found[0], state[0], atol=5e-5)


@pytest.mark.parametrize("softest", [0.2, 1.0, 9.0])
def test_burn_in_and_thinning_outlast_the_memory_of_every_spring(softest):
    timing = derive_timing(softest, 9.0, True, {})
    dt, beta = timing.time_step, timing.damping * timing.time_step / 4
    stiffness = np.linspace(softest, 9.0, 30)
    z, y, memory = np.ones(30), np.zeros(30), []
    for _ in range(300):
        z = z + dt / 2 * y
        y = ((1 - beta) * y - dt * stiffness * z) / (1 + beta)
        z = z + dt / 2 * y
        memory.append(abs(z).max())
    assert max(memory[timing.thinning - 1 :]) < 0.125 < memory[timing.thinning // 2 - 1]
    assert max(memory[timing.burn_in - 1 :]) < 0.022


def test_the_papers_parameters_are_kept_as_given():
    given = {"damping": 1.5, "time_step": 0.16, "burn_in": 10, "thinning": 10}
    model = PLoM(epsilon=48, n_basis=12, balance=False).fit(make("ap1"))
    diagnostics = model.sample(300, **given).diagnostics
    assert {name: getattr(diagnostics, name) for name in given} == given
    assert (model.epsilon_, model.n_basis_) == (48, 12)
    with pytest.raises(PlomError, match="unstable"):
        model.sample(300, time_step=2.0)
