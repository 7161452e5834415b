"""Linear kernels, whose low rank the commands make use of, against NumPy on the features."""

import numpy as np
import pytest
from numpy.testing import assert_allclose


@pytest.fixture
def rows():
    return np.random.default_rng(5).normal(size=(700, 4)) * [1, 2, 3, 4] + 10


@pytest.mark.parametrize("ranks", [1, 3])
def test_iterating_on_an_affine_kernel(mercer, rows, ranks):
    X, y, new = rows[:600, :3], rows[:600, 3], rows[600:, :3]
    mercer.write("train.csv", rows[:600], header="a,b,c,y")
    mercer.write("new.csv", new, header="a,b,c")
    model = "--kernel", "2*linear + 3", "--lambda", 1, "--no-standardize", "--no-intercept"
    solver = "--solver", "cg", "--tolerance", 1e-10
    mercer("krr", "train.csv", "--test", "new.csv", *model, *solver, "--out", "p.csv", ranks=ranks)
    expected = (2 * new @ X.T + 3) @ np.linalg.solve(2 * X @ X.T + 3 + np.eye(600), y)
    assert_allclose(mercer.read("p.csv")[:, 0], expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize(("solver", "ranks"), [("dense", 2), ("krylov", 1)])
def test_nonzero_leaves_as_many_components_as_features(mercer, rows, solver, ranks):
    X = rows[:200]
    mercer.write("X.npy", X)
    model = "--kernel", "linear", "--no-standardize", "--components", 7, "--nonzero"
    mercer("kpca", "X.npy", *model, "--solver", solver, "--out", "Z.npy", ranks=ranks)
    left, values, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    ours = mercer.read("Z.npy")
    assert ours.shape == X.shape
    assert_allclose(ours * np.sign((ours * left).sum(axis=0)), left * values, rtol=0, atol=1e-8)
