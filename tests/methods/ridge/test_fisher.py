"""`fisher`, against linear discriminant analysis and the generalised eigenproblem."""

import numpy as np
import pytest
import scipy.linalg
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics.pairwise import rbf_kernel

LINEAR = ("--kernel", "linear")


def oriented(scores):
    return scores * np.sign(scores[np.abs(scores).argmax(axis=0), np.arange(scores.shape[1])])


def discriminants(kernel, y, weights, ridge):
    """The scores and ratios of between v = ratio (within + ridge) v, in the kernel's features."""
    values, vectors = np.linalg.eigh(kernel)
    features = vectors * np.sqrt(values.clip(0))
    features -= np.average(features, axis=0, weights=weights)
    classes = y.max() + 1
    means = np.array([np.average(features, 0, weights * (y == c)) for c in range(classes)])[y]
    between = means.T * weights @ means
    within = (features - means).T * weights @ (features - means)
    ratios, v = scipy.linalg.eigh(between, within + ridge * np.eye(len(y)))
    v = v[:, :-classes:-1]
    variances = np.diag(v.T @ within @ v) / (weights.sum() - classes)
    return oriented(features @ v / np.sqrt(variances)), ratios[:-classes:-1]


@pytest.mark.parametrize("ranks", [1, 3])
def test_linear_kernel_is_linear_discriminant_analysis(mercer, ranks):
    x, y = load_iris(return_X_y=True)
    mercer.write("d.npy", np.c_[x, y])
    run = mercer("fisher", "d.npy", *LINEAR, "--lambda", 1e-5, "--out", "-", ranks=ranks)
    peer = LinearDiscriminantAnalysis().fit(x, y)
    assert list(run.frame) == ["prediction", "component_1", "component_2"]
    np.testing.assert_allclose(run.table[:, 1:], oriented(peer.transform(x)), atol=1e-4)
    np.testing.assert_array_equal(run.table[:, 0], peer.predict(x))


@pytest.mark.parametrize(
    ("ridge", "ranks", "solver"), [(1e-3, 2, "cg"), (1, 4, "mixed"), (1e6, 3, "auto")]
)
def test_solves_the_eigenproblem(mercer, ridge, ranks, solver):
    rng = np.random.default_rng(3)
    y = np.r_[np.arange(82) % 4, 4]  # the last class has one row
    x = rng.normal(size=(83, 2)) + 2 * rng.normal(size=(5, 2))[y]
    weights = rng.integers(1, 4, 83).astype(float)
    mercer.write("d.csv", np.c_[x, weights, y], header="a,b,w,y")
    options = f"--lambda {ridge} --solver {solver} --weights w --model m.h5 --report r.json"
    run = mercer("fisher", "d.csv", "--kernel", "rbf(gamma=0.5)", *options.split(), ranks=ranks)
    scores, ratios = discriminants(rbf_kernel(x, gamma=0.5), y, weights, ridge)
    np.testing.assert_allclose(run.report["eigenvalues"], ratios, rtol=1e-6)
    table = mercer("predict", "m.h5", "d.csv", ranks=5 - ranks).table
    np.testing.assert_allclose(table[:, 1:], scores, atol=1e-5)
    centroids = np.array([np.average(scores, 0, weights * (y == c)) for c in range(5)])
    nearest = np.linalg.norm(scores[:, None] - centroids, axis=2).argmin(axis=1)
    np.testing.assert_array_equal(table[:, 0], nearest)


def test_precomputed_kernel_and_fewer_components(mercer):
    x, y = load_iris(return_X_y=True)
    mercer.write("k.npy", rbf_kernel(x, gamma=0.5))
    mercer.write("y.npy", y[:, None].astype(float))
    words = ("fisher", "k.npy", "--kernel", "precomputed", "--target-file", "y.npy", "--components")
    scores, _ = discriminants(rbf_kernel(x, gamma=0.5), y, np.ones(150), 1)
    table = mercer(*words, 1, "--lambda", 1, "--out", "-", ranks=2).table
    np.testing.assert_allclose(table[:, 1:], scores[:, :1], atol=1e-8)
    assert "at most 2" in mercer(*words, 3, ranks=2, status=2).error


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_the_boundary_is_midway(mercer, ranks):
    mercer.write("d.csv", "x,y\n0,0\n1,0\n4,1\n5,1\n")
    mercer.write("t.csv", "x\n2.499999\n2.500001\n0\n")
    table = mercer("fisher", "d.csv", *LINEAR, "--test", "t.csv", "--out", "-", ranks=ranks).table
    assert list(table[:, 0]) == [0, 1, 0]
    assert table[2, 1] == pytest.approx(2.5 / np.sqrt(0.5))  # the first of the largest is positive


@pytest.mark.parametrize(
    "rows", ["0,0,0\n1,1,1\n", "0,1,0\n0,1,0\n3,2,1\n3,2,1\n", "0,0,0\n1,0,1\n0,2,2\n"]
)
def test_no_variance_within_the_classes(mercer, rows):
    mercer.write("d.csv", "a,b,y\n" + rows)
    run = mercer("fisher", "d.csv", "--out", "-", ranks=4)
    assert "does not vary within the classes" in run.stderr
    np.testing.assert_array_equal(run.table[:, 0], mercer.read("d.csv")[:, 2])
    np.testing.assert_allclose(run.table[:, 1:].std(axis=0), 1000)


@pytest.mark.parametrize("ridge", [1e-6, 1, 1e6])
def test_a_direction_that_the_kernel_lacks_is_zeros(mercer, ridge):
    mercer.write("d.csv", "x,y\n0,0\n1,0\n4,1\n5,1\n9,2\n11,2\n")
    run = mercer("fisher", "d.csv", *LINEAR, "--lambda", ridge, "--out", "-", ranks=2)
    assert "component 2 does not separate" in run.stderr
    assert list(run.table[:, 0]) == [0, 0, 1, 1, 2, 2]
    np.testing.assert_allclose(run.table[:, 1], np.array([0, 1, 4, 5, 9, 11]) - 5, atol=1e-6)
    assert not run.table[:, 2].any()
