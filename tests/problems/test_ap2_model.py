"""AP2's random field and finite-element model, against the paper's formulas and scikit-fem."""

import numpy as np
import pytest
import skfem
from scipy import sparse, stats
from scipy.linalg import sqrtm
from skfem.helpers import sym_grad

from plomdist import PlomError
from plomdist.problems.ap2 import EXPERIMENT_LAW, TRAINING_LAW, Beam, FieldLaw, Mesh, RandomField

Z = 4.5  # standard errors; one comparison in 150,000 fails by chance
UPPER = np.triu_indices(6)
DIAGONAL = np.diag_indices(6)


def matrices(w):
    """G₀ = LᵀL at each point."""
    factor = np.zeros((w.size // 21, 6, 6))
    factor[:, *UPPER] = w.reshape(-1, 21)
    factor[:, *DIAGONAL] = np.exp(factor[:, *DIAGONAL])
    return factor.transpose(0, 2, 1) @ factor


def elasticity_tensors(w):
    """C_ijkl at each point, by Eqs. 111 and 121, from Lamé's constants."""
    lame, shear = 1e10 * 0.15 / (1.15 * 0.7), 1e10 / 2.3
    basis = np.zeros((6, 3, 3))
    for tensor, (i, j) in zip(basis, [(0, 0), (1, 1), (2, 2), (1, 2), (0, 2), (0, 1)], strict=True):
        tensor[i, j] = tensor[j, i] = 1
        tensor /= np.linalg.norm(tensor)
    traces = np.trace(basis, axis1=1, axis2=2)
    mean = lame * np.outer(traces, traces) + 2 * shear * np.eye(6)
    root = sqrtm(mean / (1 + 1e-6))
    return np.einsum("pab,aij,bkl->pijkl", mean * 1e-6 / (1 + 1e-6) + root @ matrices(w) @ root, basis, basis)


def assert_mean(draws, expected):
    error = draws.std(axis=0, ddof=1) / np.sqrt(len(draws))
    assert np.all(np.abs(draws.mean(axis=0) - expected) <= Z * error + 1e-12)


def test_the_default_mesh_is_the_papers():
    mesh = Mesh()
    assert (mesh.nodes.size, mesh.n_q, mesh.n_w) == (10_098, 1683, 420_000)
    assert mesh.reported_columns == [1, 30, 32]
    np.testing.assert_allclose(mesh.nodes[mesh.observed_nodes[[0, 10]]], [[0, 0, 0.1], [0, 0.2, 0.1]])
    assert mesh.point_axes[2][-1] == pytest.approx(0.0958, abs=1e-4)


def test_patch():
    """In a uniform anisotropic material, a linear displacement is in equilibrium and has the exact energy."""
    mesh, rng = Mesh((4, 3, 3)), np.random.default_rng(0)
    w = np.tile(0.3 * rng.standard_normal(21), mesh.n_w // 21)
    band = Beam(mesh).stiffness(w)
    lower = sparse.dia_array((band.T, -np.arange(band.shape[1])), shape=(len(band),) * 2).toarray()
    gradient = rng.standard_normal((3, 3))
    displacement = (mesh.nodes @ gradient.T + rng.standard_normal(3)).ravel()
    forces = (lower + np.tril(lower, -1).T) @ displacement

    inside = forces.reshape(-1, 3)[mesh.node_grid[1:-1, 1:-1, 1:-1]]
    assert np.abs(inside).max() < 1e-12 * np.abs(forces).max()
    energy = 0.02 * np.einsum("ij,ijkl,kl", gradient, elasticity_tensors(w)[0], gradient)
    assert displacement @ forces == pytest.approx(energy, rel=1e-10)


@pytest.mark.parametrize("cells", [(6, 3, 2), (1, 1, 1)])
def test_agrees_with_scikit_fem(cells):
    mesh, angles = Mesh(cells), np.array([0.01, -0.015, 0.005])
    w = RandomField(mesh, FieldLaw((0.1, 0.05, 0.03), 0.6)).draw(np.random.default_rng(1))

    axes = [np.linspace(0, side, count + 1) for side, count in zip((1, 0.2, 0.1), cells, strict=True)]
    theirs = skfem.MeshHex.init_tensor(*axes)
    basis = skfem.Basis(theirs, skfem.ElementVector(skfem.ElementHex1()), intorder=3)
    points = np.asarray(basis.global_coordinates())
    position = [np.unique(axis.round(9), return_inverse=True)[1].reshape(axis.shape) for axis in points]
    tensors = elasticity_tensors(w)[np.ravel_multi_index(position, 2 * np.array(cells))]
    form = skfem.BilinearForm(lambda u, v, _: np.einsum("ijeq,eqijkl,kleq->eq", sym_grad(v), tensors, sym_grad(u)))
    (c1, c2, c3), (s1, s2, s3) = np.cos(angles), np.sin(angles)
    load = -np.array([15_000 * c1, 15_000 * s1 + 130 * c2 + 50 * s3, 130 * s2 + 50 * c3])
    x, y, z = theirs.p
    forces = basis.zeros()
    forces[basis.nodal_dofs[:, x == 0]] = load[:, None] * 66 / np.sum(x == 0)
    solution = skfem.solve(*skfem.condense(form.assemble(basis), forces, D=basis.nodal_dofs[:, x == 1].ravel()))
    top = [node for node in np.lexsort((y, x)) if z[node] == 0.1]
    expected = solution[basis.nodal_dofs[:, top]].T.ravel()

    np.testing.assert_allclose(Beam(mesh).response(w, angles), expected, atol=1e-8 * np.abs(expected).max())


@pytest.mark.parametrize("law", [TRAINING_LAW, EXPERIMENT_LAW])
def test_field_has_mean_identity_and_its_dispersion(law):
    field, rng = RandomField(Mesh((5, 1, 1)), law), np.random.default_rng(2)
    draws = np.array([matrices(field.draw(rng)) for _ in range(1000)])
    assert_mean(draws.mean(axis=1), np.eye(6))
    assert_mean(((draws - np.eye(6)) ** 2).sum(axis=(2, 3)).mean(axis=1) / 6, law.dispersion**2)


def test_germs_are_independent_and_have_the_stated_correlation():
    mesh, lengths = Mesh((5, 2, 2)), np.array([0.2, 0.1, 0.04])
    field, rng = RandomField(mesh, FieldLaw(tuple(lengths), 0.25)), np.random.default_rng(3)
    germs = np.array([field.draw_germs(rng) for _ in range(1000)])
    points = np.stack(np.meshgrid(*mesh.point_axes, indexing="ij"), axis=-1).reshape(-1, 3)
    lags = points - points[0] + 1e-12
    correlation = (4 * lengths**2 / (np.pi * lags) ** 2 * np.sin(np.pi * lags / (2 * lengths)) ** 2).prod(axis=1)
    assert_mean((germs * germs[:, :, :1]).reshape(-1, len(points)), correlation)
    assert_mean(germs[:, :, None, 0] * germs[:, None, :, 0], np.eye(21))


@pytest.mark.parametrize("dispersion", [0.01, 0.25, 0.79])
def test_diagonal_is_the_gamma_quantile_of_its_germ(dispersion):
    germ = np.linspace(-5, 5, 101)
    field = RandomField(Mesh((1, 1, 1)), FieldLaw((1, 1, 1), dispersion))
    diagonal = field.from_germs(np.tile(germ, (21, 1))).reshape(-1, 21)[:, UPPER[0] == UPPER[1]]
    gamma = stats.gamma.ppf(stats.norm.cdf(germ)[:, None], 7 / (2 * dispersion**2) + (1 - np.arange(1, 7)) / 2)
    np.testing.assert_allclose(np.exp(diagonal), dispersion / np.sqrt(7) * np.sqrt(2 * gamma), rtol=1e-9)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: Mesh((5, 0, 1)), "three numbers of elements"),
        (lambda: FieldLaw((0.2, -1, 0.2), 0.25), "positive lengths"),
        (lambda: FieldLaw((0.2, 0.2, 0.2), 0.8), "below 0.7977"),
        (lambda: Beam(Mesh((1, 1, 1))).response(np.zeros(5), np.zeros(3)), "168 values"),
        (lambda: Beam(Mesh((1, 1, 1))).response(np.full(168, np.nan), np.zeros(3)), "W is finite"),
    ],
)
def test_refusals(action, message):
    with pytest.raises(PlomError, match=message):
        action()
