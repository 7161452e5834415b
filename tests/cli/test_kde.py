"""`kde`, against the sum written out, scikit-learn and closed forms."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.neighbors import KernelDensity


def log_density(x, at, h, weights):
    exponents = -cdist(at, x, "sqeuclidean") / (2 * h * h)
    constant = x.shape[1] / 2 * np.log(2 * np.pi * h * h)
    return logsumexp(exponents, axis=1, b=weights / weights.sum()) - constant


def scott(x, weights):
    shares = weights / weights.sum()
    variance = (shares @ (x - shares @ x) ** 2).mean()
    return np.sqrt(variance) * (shares @ shares) ** (1 / (x.shape[1] + 4))


@pytest.mark.parametrize(
    ("rows", "features", "ranks"), [(600, 1, 1), (555, 3, 2), (300, 200, 3), (3, 2, 4)]
)
def test_near_and_far_from_the_data(mercer, rows, features, ranks):
    rng = np.random.default_rng(rows)
    x = rng.normal(size=(rows, features))
    weights = np.exp(3 * rng.normal(size=rows))
    at = rng.normal(size=(150, features)) * 10 ** rng.uniform(-1, 4, (150, 1))
    names = [f"x{k}" for k in range(features)]
    mercer.write("d.csv", np.c_[x, weights], header=[*names, "w"])
    mercer.write("t.csv", at, header=names)
    options = "--weights w --test t.csv --out - --model m.h5 --report r.json"
    run = mercer("kde", "d.csv", *options.split(), ranks=ranks)
    assert list(run.frame) == ["log_density"]
    assert run.report["bandwidth"] == pytest.approx(scott(x, weights), rel=1e-12)
    expected = log_density(x, at, scott(x, weights), weights)
    assert expected.min() < -1e6
    np.testing.assert_allclose(run.table[:, 0], expected, rtol=1e-11, atol=1e-11)
    again = mercer("predict", "m.h5", "t.csv", ranks=5 - ranks)
    np.testing.assert_allclose(again.table[:, 0], expected, rtol=1e-11, atol=1e-11)


def test_standardize_keeps_the_inputs_units(mercer):
    x = np.random.default_rng(0).normal(size=(200, 2)) * [1e3, 0.1] + [1.7e9, 0]
    mercer.write("d.npy", x)
    run = mercer("kde", "d.npy", "--standardize", "--out", "-", ranks=2)
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    expected = KernelDensity(bandwidth="scott").fit(z).score_samples(z) - np.log(x.std(0)).sum()
    np.testing.assert_allclose(run.table[:, 0], expected, atol=1e-8)


def test_sparse_rows(mercer):
    mercer.write("d.svm", "0 1:1 5000:2\n0 7:3\n0 1:-1 7:1\n")
    mercer.write("t.svm", "0 1:1\n0 7:900\n")
    x, at = np.zeros((3, 5000)), np.zeros((2, 5000))
    x[[0, 0, 1, 2, 2], [0, 4999, 6, 0, 6]] = 1, 2, 3, -1, 1
    at[[0, 1], [0, 6]] = 1, 900
    run = mercer("kde", "d.svm", "--test", "t.svm", "--out", "-", ranks=2)
    assert "kept sparse" in run.stderr
    expected = log_density(x, at, scott(x, np.ones(3)), np.ones(3))
    np.testing.assert_allclose(run.table[:, 0], expected, rtol=1e-11)


def test_equal_rows_are_one_gaussian(mercer):
    mercer.write("d.csv", "x\n0.1\n0.1\n0.1\n")
    assert "give --bandwidth" in mercer("kde", "d.csv", ranks=4, status=3).error
    run = mercer("kde", "d.csv", "--bandwidth", 2, "--out", "-")
    np.testing.assert_allclose(run.table, -np.log(2 * np.sqrt(2 * np.pi)))
    assert "bandwidth" in mercer("kde", "d.csv", "--bandwidth", 1e-200, ranks=2, status=4).error
