"""eigen, kpca and psd against NumPy, scikit-learn and closed forms."""

import xml.etree.ElementTree as ET

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file
from sklearn.decomposition import KernelPCA
from sklearn.metrics.pairwise import rbf_kernel

RBF = ["--kernel", "rbf(gamma=0.3)"]
GIVEN = ["--kernel", "precomputed"]
SHOW = ["--out", "-", "--report", "r.json"]
SOLVERS = ["dense", "krylov"]
INDEFINITE = np.array([[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]])


def points(n, d=3, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d))


def leading(matrix, count):
    values, vectors = np.linalg.eigh(matrix)
    values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
    return values, vectors * np.sign(vectors[np.abs(vectors).argmax(0), range(count)])


def close(actual, expected, tolerance):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize(("ranks", "grid"), [(1, "1x1"), (2, "2x1"), (3, "1x3"), (4, "2x2")])
def test_features_reproduce_the_kernel(mercer, ranks, grid):
    x = points(91)
    layout = ["--grid", grid, "--block", 8]
    mercer.write("x.npy", x)
    run = mercer("eigen", "x.npy", *RBF, "--components", "all", *layout, *SHOW, ranks=ranks)
    k = rbf_kernel(x, gamma=0.3)
    values, vectors = leading(k, 91)
    close(run.table @ run.table.T, k, 1e-11)
    close(run.table[:, :20], (vectors * np.sqrt(values))[:, :20], 1e-10)
    close(run.report["eigenvalues"], values, 1e-12)
    assert 0 < run.report["residual"] < 1e-13
    assert 0 < run.report["orthogonality"] < 1e-12
    assert run.report["numerical_rank"] == 91


@pytest.mark.parametrize(
    ("solver", "ranks", "count"),
    [("dense", 3, 5), ("krylov", 1, 3), ("krylov", 2, 40), ("krylov", 4, 12), ("auto", 1, 2)],
)
def test_kpca_matches_scikit_learn(mercer, solver, ranks, count):
    x, new = points(1300 if solver == "auto" else 400), points(9, seed=1)
    mercer.write("x.npy", x)
    mercer.write("new.npy", new)
    options = ["--components", count, "--solver", solver, "--model", "m.h5"]
    run = mercer("kpca", "x.npy", *RBF, *options, *SHOW, ranks=ranks)
    peer = KernelPCA(count, kernel="rbf", gamma=0.3, eigen_solver="dense")
    scores = peer.fit_transform(x)
    signs = np.sign(scores[np.abs(scores).argmax(0), range(count)])
    close(run.table, scores * signs, 1e-7)
    predicted = mercer("predict", "m.h5", "new.npy", ranks=ranks % 3 + 1).table
    close(predicted, peer.transform(new) * signs, 1e-7)
    trace = len(x) * (1 - rbf_kernel(x, gamma=0.3).mean())
    close(run.report["explained_variance_ratio"], peer.eigenvalues_ / trace, 1e-12)
    close(run.report["explained_variance"], scores.var(0), 1e-10)
    assert run.report["solver"] == solver.replace("auto", "krylov")


@pytest.mark.parametrize("solver", SOLVERS)
def test_weights_and_the_truncation_figures(mercer, solver):
    x = points(150)
    weights = np.random.default_rng(2).uniform(0.1, 3, 150)
    weights[7] = 0
    mercer.write("x.csv", np.c_[x, weights], header=["a", "b", "c", "w"])
    options = ["--weights", "w", "--eigenfunctions", "--components", 6, "--solver", solver]
    run = mercer("eigen", "x.csv", *RBF, *options, *SHOW, "--block", 16, ranks=4)
    k, roots = rbf_kernel(x, gamma=0.3), np.sqrt(weights)[:, None]
    a = roots * k * roots.T
    values, vectors = leading(a, 6)
    close(run.table, k @ (roots * vectors) / values, 1e-8)
    close(weights @ run.table**2, np.ones(6), 1e-10)
    error = np.linalg.norm(a - vectors * values @ vectors.T) / np.linalg.norm(a)
    close(run.report["truncation_error"], error, 1e-10)
    close(run.report["trace_share"], values.sum() / weights.sum(), 1e-12)


def test_brownian_eigenfunctions_are_sines(mercer):
    grid = np.linspace(0, 1, 41)[:, None]
    mercer.write("grid.csv", grid, header=["x"])
    options = ["--interval", "0,1", "--nodes", 1000, "--kernel", "brownian", "--eigenfunctions"]
    run = mercer("eigen", *options, "--test", "grid.csv", "--model", "m.h5", *SHOW, ranks=3)
    frequencies = (np.arange(1, 11) - 0.5) * np.pi
    np.testing.assert_allclose(run.report["eigenvalues"], frequencies**-2, rtol=2e-4)
    close(run.table * np.sign(run.table[1]), np.sqrt(2) * np.sin(grid * frequencies), 1e-3)
    close(mercer("predict", "m.h5", "grid.csv").table, run.table, 1e-10)
    assert "eigenfunctions: true" in mercer("info", "m.h5").stdout


@pytest.mark.parametrize("nodes", [1, 2, 37])
def test_quadrature_is_gauss_legendre(mercer, nodes):
    run = mercer("eigen", "--interval=-1,3", "--nodes", nodes, *RBF, *SHOW, ranks=2)
    t, w = np.polynomial.legendre.leggauss(nodes)
    a = np.sqrt(np.outer(2 * w, 2 * w)) * rbf_kernel(1 + 2 * t[:, None], gamma=0.3)
    close(run.report["eigenvalues"], leading(a, min(nodes, 10))[0], 1e-13)


@pytest.mark.parametrize(("solver", "ranks"), [("dense", 1), ("dense", 4), ("krylov", 4)])
def test_linear_kpca_by_hand(mercer, solver, ranks):
    options = ["--kernel", "linear", "--solver", solver, "--model", "m.h5", *SHOW]
    run = mercer("kpca", mercer.write("x.csv", "x\n0\n1\n5\n"), *options, ranks=ranks)
    close(run.report["eigenvalues"], [14, 0], 1e-13)
    close(run.table, [[-2, 0], [-1, 0], [3, 0]], 1e-14)
    close(mercer("predict", "m.h5", mercer.write("new.csv", "x\n10\n")).table, [[8, 0]], 1e-13)

    run = mercer("kpca", mercer.write("two.csv", "a,b\n1,1\n0,0\n"), *options, ranks=ranks)
    close(run.table, [[0.5**0.5, 0], [-(0.5**0.5), 0]], 1e-14)
    close(mercer("predict", "m.h5", "two.csv").table, run.table, 1e-14)


@pytest.mark.parametrize("solver", SOLVERS)
def test_identity_gives_orthonormal_vectors(mercer, solver):
    mercer.write("k.npy", np.eye(120))
    run = mercer("eigen", "k.npy", *GIVEN, "--components", 30, "--solver", solver, *SHOW, ranks=3)
    close(run.report["eigenvalues"], np.ones(30), 1e-13)
    close(run.table.T @ run.table, np.eye(30), 1e-13)


@pytest.mark.parametrize(("blobs", "count", "ranks"), [(21, 25, 2), (9, 12, 1), (6, 3, 4)])
def test_krylov_finds_every_copy_of_an_eigenvalue(mercer, blobs, count, ranks):
    blob = points(40)
    mercer.write("x.npy", np.vstack([blob + 64 * j for j in range(blobs)]))
    options = ["--components", count, "--solver", "krylov"]
    run = mercer("eigen", "x.npy", *RBF, *options, *SHOW, ranks=ranks)
    values = np.repeat(leading(rbf_kernel(blob, gamma=0.3), 2)[0], blobs)[:count]
    close(run.report["eigenvalues"], values, 1e-9)
    close(run.table.T @ run.table, np.diag(values), 1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_krylov_on_seeded_spectra(mercer, seed):
    """Repeated, clustered, negative and tiny eigenvalues, at any scale."""
    rng = np.random.default_rng(seed)
    values = np.r_[np.full(rng.integers(9, 20), 2.0), 1 + 1e-7 * rng.random(12), -0.5, 0.3, 1e-6]
    values = np.sort(np.r_[values, 1e-7 * rng.random(260)])[::-1]
    directions = rng.normal(size=(len(values),) * 2)
    directions[:, 0] = 1  # the negative one is flat, so that no entry gives it away
    q = np.linalg.qr(directions)[0][:, ::-1]
    scale = 10.0 ** [0, 170, -170, 8][seed]
    k = q * values @ q.T
    mercer.write("k.npy", scale * (k + k.T) / 2)
    count = int((values > 5e-7).sum())
    options = ["--components", count, "--solver", "krylov"]
    run = mercer("eigen", "k.npy", *GIVEN, *options, *SHOW, ranks=seed + 1)
    close(np.array(run.report["eigenvalues"]) / scale, values[:count], 1e-10)
    close(run.table @ run.table.T / scale, q[:, :count] * values[:count] @ q[:, :count].T, 1e-8)
    assert "negative eigenvalue" in run.stderr


@pytest.mark.parametrize("solver", SOLVERS)
def test_zero_eigenvalues_give_zero_components(mercer, solver):
    x = points(300, 2)
    options = ["--kernel", "linear", "--solver", solver, *SHOW]
    run = mercer("eigen", mercer.write("x.npy", x), *options, "--eigenfunctions", ranks=2)
    assert run.report["numerical_rank"] == 2
    assert run.table[:, :2].any(0).all()
    assert not run.table[:, 2:].any()
    assert "warning" not in run.stderr
    assert not mercer("eigen", mercer.write("zero.npy", 0 * x), *options).table.any()
    assert not mercer("kpca", mercer.write("same.npy", 0 * x + 0.7), *options).table.any()


def test_centring_far_from_the_origin_invents_no_components(mercer):
    x = points(500, 2)
    options = ["--kernel", "linear", "--components", 4, *SHOW]
    near = mercer("kpca", mercer.write("near.npy", x), *options).table
    far = mercer("kpca", mercer.write("far.npy", x + 1e5), *options)
    close(far.table, near, 1e-9)
    assert not far.table[:, 2:].any()


def test_more_components_than_rows(mercer):
    run = mercer("eigen", mercer.write("x.npy", points(3)), "--components", 9, *SHOW, ranks=4)
    assert run.table.shape == (3, 3)
    assert "more than the number of rows" in run.stderr
    assert mercer("kpca", mercer.write("one.npy", points(1)), *SHOW, ranks=2).table.tolist() == [
        [0]
    ]


def test_sparse_and_precomputed_inputs_agree(mercer):
    x = points(60, 400) * (np.random.default_rng(3).random((60, 400)) < 0.01)
    dump_svmlight_file(x, np.ones(60), str(mercer.path("x.svm")), zero_based=False)
    k = rbf_kernel(x, gamma=0.3)
    dense = mercer("kpca", mercer.write("x.npy", x), *RBF, *SHOW).table
    sparse = mercer("kpca", "x.svm", *RBF, "--solver", "krylov", "--test", "x.svm", *SHOW, ranks=2)
    test = mercer.write("test.npy", k[:5])
    given = mercer("kpca", mercer.write("k.npy", k), *GIVEN, "--test", test, *SHOW, ranks=3)
    close(sparse.table, dense, 1e-7)
    close(given.table, dense[:5], 1e-10)


def test_a_budget_below_the_size_of_the_matrix(mercer):
    x = points(5000, 60) / np.arange(1, 61)  # wide enough that keeping K pays
    options = [mercer.write("x.npy", x), *RBF, "--components", 3]
    free = mercer("eigen", *options, *SHOW)
    budget = int(free.report["peak_rss_mb"]) - 10
    tight = mercer("eigen", *options, "--memory", f"{budget}M", *SHOW)
    close(tight.table, free.table, 1e-8)
    assert tight.report["peak_rss_mb"] < budget
    refused = mercer("eigen", *options, "--memory", "400M", "--solver", "dense", status=5)
    assert "--solver krylov" in refused.error


def test_not_converging_is_an_error_or_falls_back(mercer):
    options = [mercer.write("x.npy", points(1300)), *RBF, "--max-iterations", 2]
    run = mercer("kpca", *options, "--solver", "krylov", status=4, ranks=2)
    assert "--max-iterations" in run.error
    run = mercer("kpca", *options, *SHOW)
    assert run.report["solver"] == "dense"
    assert "had not converged" in run.stderr
    run = mercer("kpca", "x.npy", "--solver", "krylov", "--tolerance", 1e-20, status=4)
    assert "rounding" in run.error


@pytest.mark.parametrize(("solver", "ranks"), [("dense", 1), ("dense", 4), ("krylov", 2)])
def test_an_indefinite_matrix(mercer, solver, ranks):
    options = [mercer.write("k.npy", INDEFINITE), *GIVEN, "--solver", solver]
    run = mercer("psd", *options, "--report", "r.json", status=1, ranks=ranks)
    close([run.report["min_eigenvalue"], run.report["max_eigenvalue"]], [-0.8, 1.9], 1e-14)
    assert "semidefinite: no" in run.stdout
    run = mercer("eigen", *options, *SHOW, ranks=ranks)
    close((run.table**2).sum(0), [1.9, 1.9, 0], 1e-14)
    assert "negative eigenvalue, -0.8" in run.stderr
    assert "once it is centred" in mercer("kpca", *options, *SHOW, status=3).error


@pytest.mark.parametrize("solver", SOLVERS)
def test_psd_verdicts(mercer, solver):
    x = points(400, 2)
    options = [mercer.write("x.npy", x), "--solver", solver, "--report", "r.json"]
    run = mercer("psd", *options, *RBF, ranks=3)
    assert run.report["psd"] is True
    assert run.report["residual"] < 1e-8
    assert ("yes, to within" in run.stdout) == (solver == "krylov")
    run = mercer("psd", *options, "--kernel", "sigmoid(gamma=2,coef0=-1)", status=1, ranks=2)
    values = np.linalg.eigvalsh(np.tanh(2 * x @ x.T - 1))
    close([run.report["min_eigenvalue"], run.report["max_eigenvalue"]], values[[0, -1]], 1e-9)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["eigen", "k.csv", "--nodes", 5], 2, "--interval"),
        (["eigen", "--interval", "0,1", "--standardize"], 2, "--standardize"),
        (["eigen", "--interval", "0,1", *GIVEN], 2, "precomputed"),
        (["eigen", "--interval", "0,1", "--nodes", 10**12], 5, "--nodes"),
        (["kpca", "k.csv", "--solver", "dense", "--max-iterations", 5], 2, "--max-iterations"),
        (["psd", "k.csv", *GIVEN], 3, "symmetric"),
    ],
)
def test_refusals(mercer, arguments, status, words):
    mercer.write("k.csv", "1,.9\n.1,1\n")
    assert words in mercer(*arguments, status=status).error


@pytest.mark.parametrize(
    ("arguments", "label"),
    [
        (["eigen", "x.npy"], "left out"),
        (["eigen", "x.npy", "--eigenfunctions"], "the spectrum"),
        (["eigen", "--interval", "0,1", "--eigenfunctions"], "eigenfunctions"),
        (["kpca", "x.npy"], "component_2"),
        (["psd", "x.npy", "--kernel", "sigmoid"], "negative"),
        (["psd", "x.npy", "--kernel", "sigmoid", "--solver", "krylov"], "negative"),
    ],
)
def test_pictures(mercer, arguments, label):
    mercer.write("x.npy", points(50))
    mercer(*arguments, "--plot", "p.svg", status=int(arguments[0] == "psd"), ranks=2)
    assert label in " ".join(ET.parse(mercer.path("p.svg")).getroot().itertext())
