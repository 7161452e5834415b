"""Kriging with the geostatistical kernels and a drift in the coordinates, against SciPy."""

import re

import numpy as np
import pytest
from scipy.linalg import solve
from test_families import distance, matern_by_bessel, rotated, spherical


def krige(covariance, train, y, test, basis, noise):
    """The mean and deviation of universal kriging, from its bordered system."""
    border = basis(train)
    system = np.block(
        [
            [covariance(train, train) + noise * np.eye(len(y)), border],
            [border.T, np.zeros((border.shape[1],) * 2)],
        ]
    )
    right = np.vstack([covariance(train, test), basis(test).T])
    weights = solve(system, right)
    variances = np.diag(covariance(test, test)) - (weights * right).sum(axis=0)
    return np.column_stack([weights[: len(y)].T @ y, np.sqrt(variances)])


def wells(rows, seed):
    """Columns x, y, depth and spare."""
    return np.random.default_rng(seed).uniform(0, 10, (rows, 4))


def plane(points):
    return np.column_stack([np.ones(len(points)), points[:, :2]])


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_a_drift_in_the_kernels_own_columns(mercer, ranks):
    def covariance(a, b):
        r = np.maximum(rotated(a, b, [4, 1.5], 35), 1e-30)
        return 2 * matern_by_bessel(r, 0.8) + spherical(distance(a[:, :3], b[:, :3], 6))

    train, test = wells(71, 1), wells(9, 2)
    y = np.sin(train[:, 0]) + train[:, 1]
    mercer.write("w.csv", np.column_stack([train, y]), header="x,y,depth,spare,z")
    mercer.write("t.csv", test[:, [2, 0, 1]], header="depth,x,y")
    kernel = "2*matern(nu=0.8,l=[4,1.5],angle=35,cols=[x,y]) + 1*spherical(l=6,cols=[x,y,depth])"
    fit = ["gp", "w.csv", "--kernel", kernel, "--noise", 0.01, "--trend", "y,x", "--id", "depth"]
    table = mercer(*fit, "--test", "t.csv", "--model", "m.h5", "--out", "-", ranks=ranks).table
    expected = krige(covariance, train, y, test, plane, 0.01)
    np.testing.assert_array_equal(table[:, 0], test[:, 2])
    np.testing.assert_allclose(table[:, 1:3], expected, rtol=1e-10)
    if ranks == 3:
        again = mercer("predict", "m.h5", mercer.write("t.npy", test[:, :3]), ranks=2).table
        np.testing.assert_allclose(again, table, rtol=1e-10)
        mercer.write("short.csv", test[:, :2], header="x,y")
        assert "(depth)" in mercer("predict", "m.h5", "short.csv", status=3).error


def test_a_kept_column_is_only_for_the_terms_that_name_it(mercer):
    train, test = wells(40, 3), wells(5, 4)
    train[:, 3], test[:, 3] = train[:, 3] // 4, test[:, 3] // 4
    y = np.sin(train[:, 0]) + train[:, 2] + train[:, 3]
    centre, unit = train.mean(axis=0), train.std(axis=0)

    def covariance(a, b):
        other_rock = a[:, 3:] != b[:, 3]
        a, b = (a - centre) / unit, (b - centre) / unit
        squares = distance(a[:, :2], b[:, :2]) ** 2 + 2 * other_rock
        return np.exp(-np.sqrt(squares)) + a[:, 2:3] @ b[:, 2:3].T

    def basis(points):
        return np.column_stack([plane(points), points[:, 3:] == [1, 2]])

    mercer.write("w.csv", np.column_stack([y, train]), header="z,x,y,depth,rock")
    mercer.write("t.csv", test, header="x,y,depth,rock")
    fit = ["gp", "w.csv", "--target", "z", "--noise", 0.1, "--standardize", "--one-hot", "rock"]
    fit += ["--kernel", "1*(exponential(l=1,cols=[x,y,rock]) + linear)", "--trend", "x,rock,y"]
    mercer(*fit, "--model", "m.h5")
    expected = krige(covariance, train, y, test, basis, 0.1)
    np.testing.assert_allclose(mercer("predict", "m.h5", "t.csv").table[:, :2], expected, 1e-10)
    assert "no feature for a term without" in mercer(*fit, "--drop", "depth", status=2).error
    assert "both --trend and --drop" in mercer(*fit, "--drop", "x", status=2).error


def test_tuning_finds_the_direction_and_the_smoothness(mercer):
    x = wells(250, 5)[:, :2]
    truth = matern_by_bessel(np.maximum(rotated(x, x, [5, 1], -60), 1e-30), 1.2)
    y = np.linalg.cholesky(truth + 1e-4 * np.eye(250)) @ np.random.default_rng(6).normal(size=250)
    mercer.write("w.npy", np.column_stack([x, y]))
    fit = ["gp", "w.npy", "--noise", "fixed(1e-4)", "--optimize", "--report", "r.json", "--kernel"]
    tuned = mercer(*fit, "matern(nu=free(0.5),l=[2,1],angle=100)").report["kernel"]
    found = re.search(r"nu=free\((.*)\),l=\[(.*),(.*)\],angle=(.*)\)", tuned)
    nu, along, across, angle = map(float, found.groups())
    assert 0.9 < nu < 1.6 and 3 < along / across < 7 and -65 < angle < -55
    held = mercer(*fit, "matern(nu=0.7,l=ard,angle=fixed(100))").report["kernel"]
    assert "nu=0.7," in held and "angle=fixed(100)" in held
