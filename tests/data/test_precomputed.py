"""Every method gives one answer from a built-in kernel and from that kernel's matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

ROWS = 61
TIGHT = ("--tolerance", 1e-10)
SAVING = {
    "krr": ("value", "--lambda", "auto", "--intercept"),
    "krr --classify": ("three", "--lambda", 0.1),
    "krr --centers=20": ("value", "--lambda", 0.1, *TIGHT),
    "gp": ("value", "--noise", 0.1, "--mean", "constant"),
    "svc": ("two", "--cost", 3, *TIGHT),
    "svc --folds=3": ("three", "--cost", 1, *TIGHT),
    "svr": ("value", *TIGHT),
    "quantile": ("value", "--tau", 0.7, *TIGHT),
    "logistic": ("three", *TIGHT),
    "huber": ("value", "--delta", 0.2, *TIGHT),
    "fisher": ("three",),
    "eigen": (None, "--components", 4),
    "kpca": (None,),
}
BUILT_IN = ("x.npy", "--kernel", "rbf(l=1)")
GIVEN = ("k.npy", "--kernel", "precomputed")


@pytest.fixture(scope="module")
def mercer(module_mercer):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS + 20, 3))
    k = np.exp(-0.5 * ((x[:, None] - x[:ROWS]) ** 2).sum(axis=2))
    for name, array in ("x", x), ("k", k):
        module_mercer.write(f"{name}.npy", array[:ROWS])
        module_mercer.write(f"new_{name}.npy", array[ROWS:])
    module_mercer.write("diagonal.npy", np.ones(20))
    y = np.sin(x[:ROWS, 0]) + 0.2 * rng.normal(size=ROWS)
    targets = np.c_[y, y > 0, np.digitize(y, [-0.4, 0.4])]
    module_mercer.write("y.csv", targets, "value,two,three")
    return module_mercer


@pytest.mark.parametrize("method", SAVING)
def test_new_rows_through_a_saved_model(mercer, method):
    target, *options = SAVING[method]
    command, *flags = method.split()
    options += flags + (["--target-file", "y.csv", "--target", target] if target else [])
    expected = mercer(command, *BUILT_IN, *options, "--test", "new_x.npy", "--out", "-").table
    mercer(command, *GIVEN, *options, "--model", "m.h5", ranks=3)
    diagonal = ("--test-diagonal", "diagonal.npy") if command == "gp" else ()
    given = mercer("predict", "m.h5", "new_k.npy", *diagonal, ranks=2).table
    assert np.ptp(expected, axis=0).min() > 0.01
    assert_allclose(given, expected, rtol=0, atol=1e-8)


def test_clusters(mercer):
    options = ("--clusters", 3, "--out", "-")
    expected = mercer("spectral", *BUILT_IN, *options).stdout
    assert mercer("spectral", *GIVEN, *options, ranks=3).stdout == expected


def test_smallest_eigenvalue(mercer):
    expected = mercer("psd", *BUILT_IN, "--report", "r.json").report["min_eigenvalue"]
    given = mercer("psd", *GIVEN, "--report", "r.json", ranks=3).report["min_eigenvalue"]
    assert given == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("fitting", "predicting"), [(["--mean-only"], []), ([], ["--mean-only"])])
def test_a_diagonal_without_deviations_is_refused(mercer, fitting, predicting):
    mercer("gp", *GIVEN, "--target-file", "y.csv", "--noise", 1, "--model", "m.h5", *fitting)
    predict = ("predict", "m.h5", "new_k.npy", "--test-diagonal", "diagonal.npy")
    assert "--mean-only" in mercer(*predict, *predicting, ranks=2, status=2).error


@pytest.mark.parametrize("option", ["--mean-only", "--test-diagonal=diagonal.npy"])
def test_only_a_gaussian_process_takes_its_options(mercer, option):
    mercer("svr", *GIVEN, "--target-file", "y.csv", "--target", "value", "--model", "m.h5")
    error = mercer("predict", "m.h5", "new_k.npy", option, ranks=2, status=2).error
    assert "is for a Gaussian process" in error


@pytest.mark.parametrize(("solver", "ranks"), [("dense", 1), ("krylov", 3)])
def test_a_files_own_rounding_is_no_negative_eigenvalue(mercer, solver, ranks):
    z = np.random.default_rng(1).normal(size=(30, 8))
    low = (z @ z.T).astype(np.float32)
    assert np.linalg.eigvalsh(low.astype(float))[0] < -1e-8
    words = "--kernel", "precomputed", "--solver", solver
    run = mercer("psd", mercer.write("low.npy", low), *words, "--report", "r.json", ranks=ranks)
    assert run.report["threshold"] == pytest.approx(-(2.0**-24) * np.linalg.norm(low), rel=1e-5)
    assert "Mercer" not in mercer("kpca", "low.npy", *words, "--components", 12).stderr
    mercer("psd", mercer.write("wide.npy", low.astype(float)), *words, status=1)
    mercer.write("bent.npy", low - np.float32(1e-4) * np.eye(30, dtype=np.float32))
    mercer("psd", "bent.npy", *words, status=1)
    assert "Mercer" in mercer("kpca", "bent.npy", *words, "--components", 12).stderr


def distances(n, width=2):
    x = np.random.default_rng(0).normal(size=(n, width))
    return np.linalg.norm(x[:, None] - x, axis=2)


def plan(mercer, command, matrix, *options, **settings):
    name = mercer.write("matrix.npy", matrix)
    return mercer(command, name, "--kernel", "precomputed", *options, **settings)


@pytest.mark.parametrize("command", ["krr", "gp", "svc", "fisher", "eigen", "kpca", "spectral"])
def test_distances_are_refused_with_a_cure(mercer, command):
    options = {"eigen": (), "kpca": (), "spectral": ("--clusters", 2)}.get(
        command, ("--target-file", "y.csv", "--target", "two")
    )
    error = plan(mercer, command, distances(ROWS), *options, ranks=2, status=3).error
    assert "exp(-(D/l)^2)" in error and ("kinship" in error or command == "spectral")
    plan(mercer, command, np.exp(-(distances(ROWS) ** 2)), *options)


@pytest.mark.parametrize("ranks", [1, 3])
def test_entries_that_no_kernel_has(mercer, ranks):
    def error(matrix):
        return plan(mercer, "eigen", matrix, "--dry-run", ranks=ranks, status=3).error

    n = 1100  # more than one tile
    scales = np.linspace(1, 3, n)
    kernel = np.exp(-(distances(n) ** 2)) * np.outer(scales, scales)
    kernel[7] = kernel[:, 7] = 0  # the linear kernel of a point at the origin
    kernel[8, 9] = kernel[9, 8] = 1.05 * scales[8] * scales[9]  # twins with missing genotypes
    rounded = kernel.round(3).astype(np.float32)
    assert "warning" not in plan(mercer, "eigen", rounded, "--dry-run", ranks=ranks).stderr
    kernel[4, 1050] = kernel[1050, 4] = -4  # smaller than the largest diagonal entry
    assert "entry (5, 1051) is -4" in error(kernel)
    kernel[1070, 1070] = -1
    assert "diagonal entry (1071, 1071) is -1" in error(kernel)
    assert "only zeros" in error(np.zeros((5, 5)))


def test_psd_judges_for_itself(mercer):
    report = plan(mercer, "psd", distances(20), "--report", "r.json", status=1).report
    assert report["min_eigenvalue"] == pytest.approx(np.linalg.eigvalsh(distances(20))[0])


@pytest.mark.parametrize(("n", "ranks"), [(20, 1), (300, 3)])
def test_kpca_judges_its_matrix_once_it_is_centred(mercer, n, ranks):
    x = np.random.default_rng(0).normal(size=(n, 2))
    run = plan(mercer, "kpca", -(distances(n) ** 2) / 2, "--out", "-", ranks=ranks)
    assert "warning" not in run.stderr
    u, s, _ = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    assert_allclose(np.abs(run.table), np.abs(u * s), atol=1e-8)


@pytest.mark.parametrize("width", [1, 50])
def test_spectral_tells_a_graph_from_distances(mercer, width):
    x = np.random.default_rng(0).normal(size=(40, width))
    x[20:] += 8
    d = np.linalg.norm(x[:, None] - x, axis=2)
    options = ("--clusters", 2, "--out", "-")
    for graph in np.exp(-((d / np.median(d)) ** 2)), d < np.quantile(d, 0.4), 1 / (1 + d):
        labels = plan(mercer, "spectral", graph * (1 - np.eye(40)), *options).table.ravel()
        assert set(labels[:20]) == {labels[0]} and set(labels[20:]) == {1 - labels[0]}
    for matrix in d**2, distances(40, width):
        assert "as distances" in plan(mercer, "spectral", matrix, *options, status=3).error
