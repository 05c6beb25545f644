"""Application AP1 of Soize and Ghanem (2020, Section 6): Q = B(U) (W + V b), with 200 + 20 columns."""

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy.special import factorial

from plomdist import PlomError
from plomdist.arrays import Array

N_Q = 200
N_W = 20
_N_MODES = 6
_DEGREE = 6
_MATLAB_SEED = 5489
_TRAINING, _EXPERIMENT, _RESPONSE = range(3)  # one seed gives three independent streams


def training_set(n_rows: int = 300, seed: int = 0) -> Array:
    """Realizations of (Q, W) by Eq. 104, of shape (n_rows, 220)."""
    rng = np.random.default_rng([seed, _TRAINING])
    w = _draw_w(n_rows, rng)
    return np.hstack([_draw_q(w, rng, spread=0.2), w])


def experiment(n_rows: int = 200, seed: int = 0) -> Array:
    """Realizations of Q under the perturbed model of Eqs. 105-106, of shape (n_rows, 200)."""
    rng = np.random.default_rng([seed, _EXPERIMENT])
    return _draw_q(0.4 + 1.4 * _draw_w(n_rows, rng), rng, spread=0.3)


def response(w: Array, seed: int = 0) -> Array:
    """Q for each row of `w`, with fresh draws of U and V: the paper's quality assessment."""
    w = np.asarray(w, dtype=float)
    if w.ndim != 2 or w.shape[1] != N_W:
        raise PlomError(f"w has shape {w.shape}. Give one row of {N_W} values per realization.")
    return _draw_q(w, np.random.default_rng([seed, _RESPONSE]), spread=0.2)


def _draw_w(n_rows: int, rng: np.random.Generator) -> Array:
    """Three sine modes, whose amplitudes are a normalised Hermite chaos in two Gaussian variables."""
    if n_rows < 1:
        raise PlomError(f"The number of rows is {n_rows}. Give 1 or more.")
    degrees = np.arange(_DEGREE + 1)
    hermite = hermevander(rng.standard_normal((2, n_rows)), _DEGREE) / np.sqrt(factorial(degrees))
    first, second = np.array([(total - j, j) for total in degrees[1:] for j in range(total + 1)]).T
    chaos = hermite[0][:, first] * hermite[1][:, second]
    modes = np.arange(1, 4)
    return (chaos @ _orthonormal_columns(len(first), len(modes)) / modes) @ _sines(modes, N_W)


def _draw_q(w: Array, rng: np.random.Generator, spread: float) -> Array:
    modes = np.arange(1, _N_MODES + 1)
    u = 1 + spread * (modes - 1) / (_N_MODES - 1) * rng.uniform(-1, 1, (len(w), _N_MODES))
    v = rng.uniform(0.9, 1.1, (len(w), 1))
    b = 0.9 + 0.2 * np.random.RandomState(_MATLAB_SEED).rand(N_W)
    shapes = _sines(modes, N_Q)
    loaded = shapes[:, N_Q // 2 : N_Q // 2 + N_W]
    return ((w + v * b) @ loaded.T / (modes * u) ** 2) @ shapes


def _orthonormal_columns(n_rows: int, n_columns: int) -> Array:
    """The paper's recipe. MATLAB's `randn` has no NumPy twin, so the numbers differ from the paper's."""
    gaussian = np.random.RandomState(_MATLAB_SEED).randn(n_rows, n_rows)
    vectors = np.linalg.eigh(gaussian @ gaussian.T)[1][:, :n_columns]
    return vectors * np.sign(vectors[0])  # LAPACK builds differ in sign


def _sines(modes: Array, length: int) -> Array:
    return np.sin(np.pi * np.outer(modes, np.arange(1, length + 1)) / (length + 1))
