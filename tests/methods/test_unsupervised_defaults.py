"""What `kpca`, `eigen` and `oneclass` do with no options, against scikit-learn and NumPy."""

import shlex

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.decomposition import KernelPCA
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import OneClassSVM

SHOW = ("--out", "-", "--report", "r.json")
COMMANDS = ["kpca", "eigen --components 2", "oneclass --tolerance 1e-10"]


def points(scales, rows=90, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, len(scales))) * scales + 5


def reference(command, x, new):
    """The last output at the new rows, with `rbf` at the median distance."""
    gamma = 0.5 / np.median(pdist(x)) ** 2
    if command.startswith("kpca"):
        return KernelPCA(2, kernel="rbf", gamma=gamma).fit(x).transform(new)[:, 1]
    if command.startswith("oneclass"):
        return OneClassSVM(gamma=gamma, nu=0.05, tol=1e-10).fit(x).decision_function(new)
    values, vectors = np.linalg.eigh(rbf_kernel(x, gamma=gamma))
    return rbf_kernel(new, x, gamma=gamma) @ vectors[:, -2] / np.sqrt(values[-2])


def assert_same(command, run, expected):
    found = run.table[:, -1]
    sign = 1 if command.startswith("oneclass") else np.sign(found @ expected)
    np.testing.assert_allclose(sign * found, expected, atol=1e-5)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("command", COMMANDS)
def test_spreads_that_differ_a_hundredfold_are_standardised(mercer, command, ranks):
    x, new = points([1, 300, 20]), points([1, 300, 20], 20, seed=1)
    words = (
        *command.split(),
        mercer.write("d.npy", x),
        "--test",
        mercer.write("t.npy", new),
        *SHOW,
    )
    run = mercer(*words, "--model", "m.h5", ranks=ranks)
    assert "warning" not in run.stderr
    chosen = shlex.split(run.report["chosen"])
    assert "--standardize" in chosen
    expected = reference(command, (x - x.mean(0)) / x.std(0), (new - x.mean(0)) / x.std(0))
    assert_same(command, run, expected)
    assert_same(command, mercer("predict", "m.h5", "t.npy", ranks=2), expected)
    pasted = mercer(*words, *chosen, ranks=ranks)
    assert "chosen" not in pasted.stderr
    np.testing.assert_allclose(pasted.table, run.table, atol=1e-9)


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("scales", "options"),
    [
        ([1, 50, 0], ""),
        ([1, 300, 20], "--no-standardize"),
        ([1, 300, 20], "--kernel rbf(l=median)"),
    ],
)
def test_other_features_stay_as_they_are(mercer, command, scales, options):
    x = points(scales)
    run = mercer(*command.split(), mercer.write("d.npy", x), *options.split(), *SHOW)
    assert "warning" not in run.stderr
    assert_same(command, run, reference(command, x, x))


def test_an_interval_is_never_standardised(mercer):
    words = ("eigen", "--interval", "0,1000", "--nodes", 40, "--components", 3, *SHOW)
    written = mercer(*words, "--kernel", "rbf(l=median)").table
    np.testing.assert_allclose(mercer(*words, ranks=3).table, written, atol=1e-9)


def test_oneclass_leaves_few_clean_rows_outside(mercer):
    run = mercer("oneclass", mercer.write("d.npy", points([1, 1], 200)), *SHOW)
    assert run.report["nu"] == 0.05
    assert 0 < run.report["outliers"] <= 10
