"""RKHS inner products, norms and distances against NumPy."""

import shlex

import h5py
import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics.pairwise import rbf_kernel

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 2))
TABLE = np.c_[X, np.sin(X[:, 0]) + 3]
KEYS = ["inner_product", "norm_f", "norm_g", "distance"]


def fit(mercer, name, table, *options, kernel="rbf(gamma=0.5)", command="krr"):
    options = [*options, "--lambda", 0.1] if command == "krr" else options
    mercer(command, mercer.write("t.npy", table), "--kernel", kernel, *options, "--model", name)
    return name


def expansion(mercer, name):
    with h5py.File(mercer.path(name)) as file:
        centres = file["centers"][:]
        return centres, file["coefficients"][:].reshape(len(centres), -1)


def product(f, g):
    return np.sum(f[1] * (rbf_kernel(f[0], g[0], gamma=0.5) @ g[1]), axis=0)


def figures(mercer, f, g, ranks=1):
    run = mercer("inner", f, g, "--report", "r.json", ranks=ranks)
    assert len(run.stdout.splitlines()) == 4
    return [run.report[key] for key in KEYS], run.stderr


@pytest.mark.parametrize("ranks", [1, 4])
def test_overlapping_models_with_an_offset(mercer, ranks):
    names = fit(mercer, "f.h5", TABLE[:40], "--intercept"), fit(mercer, "g.h5", TABLE[:36:-1])
    f, g = (expansion(mercer, name) for name in names)
    fg, ff, gg = product(f, g), product(f, f), product(g, g)
    found, summary = figures(mercer, *names, ranks)
    np.testing.assert_allclose(found, np.r_[fg, np.sqrt([ff, gg, ff + gg - 2 * fg]).ravel()], 1e-10)
    assert summary.count("offset") == 1


def test_a_model_is_at_distance_zero_from_itself(mercer):
    name = fit(mercer, "f.h5", np.r_[TABLE, TABLE[:9] + np.array([0, 0, 1])])
    assert figures(mercer, name, name, ranks=3)[0][3] == 0


def test_a_tiny_distance_keeps_its_digits(mercer):
    f = fit(mercer, "f.h5", TABLE)
    g = fit(mercer, "g.h5", (TABLE * [1, 1, 1 + 1e-9])[::-1])
    (_, norm, _, distance), _ = figures(mercer, f, g, ranks=2)
    assert distance == pytest.approx(1e-9 * norm, rel=1e-4, abs=0)


def test_several_functions(mercer):
    f = fit(mercer, "f.h5", TABLE)
    three = fit(mercer, "three.h5", X, "--components", 3, command="eigen")
    two = fit(mercer, "two.h5", X, command="kpca")
    np.testing.assert_allclose(figures(mercer, three, three)[0][:3], np.ones((3, 3)))
    expected = product(expansion(mercer, f), expansion(mercer, three))
    np.testing.assert_allclose(figures(mercer, f, three, ranks=2)[0][0], expected)
    assert "holds 3 functions" in mercer("inner", three, two, status=3).error


def test_sparse_models_of_different_widths(mercer):
    x = np.zeros((3, 9000))
    x[0, 1] = x[1, 5000] = x[2, 8999] = 1
    for name, rows in [("f", [0, 1]), ("g", [1, 2])]:
        dump_svmlight_file(x[rows], [1, 2], str(mercer.path("t.svm")), zero_based=False)
        mercer("krr", "t.svm", "--kernel", "linear", "--lambda", 1, "--model", name)
    expected = [0.5, 1.25**0.5, 1.25**0.5, 1.5**0.5]
    np.testing.assert_allclose(figures(mercer, "f", "g", ranks=3)[0], expected)


def test_differences_are_named(mercer):
    f = fit(mercer, "f.h5", TABLE)
    error = mercer("inner", f, fit(mercer, "g.h5", TABLE, kernel="rbf(l=2)"), status=3).error
    assert "rbf(gamma=0.5)" in error
    assert "rbf(l=2)" in error
    scaled = fit(mercer, "g.h5", TABLE, "--standardize")
    assert "standardize" in mercer("inner", f, scaled, status=3, ranks=2).error
    given = fit(mercer, "g.h5", np.eye(3), kernel="precomputed", command="eigen")
    assert "precomputed" in mercer("inner", given, given, status=3).error


@pytest.mark.parametrize("command", ["krr", "gp", "kpca"])
def test_advice_makes_models_without_options_comparable(mercer, command):
    rows = TABLE * [1e-3, 1e3, 1]
    tables = {"f.h5": mercer.write("f.npy", rows[:30]), "g.h5": mercer.write("g.npy", rows[30:])}

    def refit(*options):
        for name, data in tables.items():
            mercer(command, data, *options, "--model", name)
        return mercer("inner", *tables, status=3).error

    assert "with --no-standardize" in refit()
    advice = refit("--no-standardize").split("fit g.h5 again with ")[1]
    mercer(command, "g.npy", *shlex.split(advice), "--model", "g.h5")
    assert np.min(figures(mercer, *tables)[0][3]) > 0


def test_densities_need_the_same_bandwidths(mercer):
    first = mercer("kde", mercer.write("f.npy", X[:30]), "--model", "f.h5", "--report", "r.json")
    chosen, bandwidths = first.report["chosen"].split(), first.report["bandwidth"]
    words = ("kde", mercer.write("g.npy", X[30:]), "--model", "g.h5")
    mercer(*words)
    assert "the same --bandwidth" in mercer("inner", "f.h5", "g.h5", status=3).error
    mercer(*words, *chosen)
    expected = rbf_kernel(X[:30] / bandwidths, X[30:] / bandwidths, gamma=0.5).mean()
    assert figures(mercer, "f.h5", "g.h5", ranks=3)[0][0] == pytest.approx(expected, rel=1e-10)


def test_machines_of_two_classes_but_not_of_three(mercer):
    two = fit(mercer, "two.h5", np.c_[X, X[:, 0] > 0], command="svc")
    f = expansion(mercer, two)
    np.testing.assert_allclose(figures(mercer, two, two)[0][0], product(f, f))
    three = fit(mercer, "three.h5", np.c_[X, np.arange(60) % 3], command="svc")
    assert "pairs of classes" in mercer("inner", two, three, status=3).error
