"""Spectral clustering by a graph of neighbours, against SciPy's graph and known partitions."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import eigsh
from sklearn.datasets import load_iris, make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score
from support.graph_reference import neighbor_graph

SHOW = ["--out", "-", "--report", "r.json"]


def strip(rows):
    """Its sides differ, so no two eigenvalues are alike."""
    return np.random.default_rng(0).uniform(size=(rows, 2)) * [2.3, 1]


def clusters(run):
    return run.table.ravel().astype(int)


def assert_clusters_the_graph(run, graph, firsts):
    """k-means may end in any local optimum, so the clusters must be one."""
    labels = clusters(run)
    count = labels.max() + 1
    scale = sparse.diags(np.ravel(graph.sum(axis=1)) ** -0.5)
    values, vectors = eigsh(scale @ graph @ scale, count, sigma=1.001, v0=np.ones(len(labels)))
    np.testing.assert_allclose(run.report["eigenvalues"], np.sort(values)[::-1], rtol=0, atol=1e-11)
    embedding = vectors[firsts] / np.linalg.norm(vectors[firsts], axis=1, keepdims=True)
    means = np.array([embedding[labels == number].mean(axis=0) for number in range(count)])
    squares = ((embedding[:, None] - means) ** 2).sum(axis=2)
    np.testing.assert_array_equal(labels, squares.argmin(axis=1))
    assert run.report["objective"] == pytest.approx(squares.min(axis=1).sum(), rel=1e-5)


@pytest.mark.parametrize(("solver", "ranks"), [("dense", 4), ("krylov", 3), ("lobpcg", 2)])
def test_each_solver_on_a_graph_with_repeated_rows(mercer, solver, ranks):
    x = strip(250)[np.random.default_rng(1).integers(250, size=400)]
    options = ["--neighbors", 8, "--clusters", 4, "--solver", solver]
    run = mercer("spectral", mercer.write("x.npy", x), *options, *SHOW, ranks=ranks)
    assert run.report["solver"] == solver
    assert_clusters_the_graph(run, *neighbor_graph(x, 8))


def test_several_levels_of_multigrid_on_any_rank_count(mercer):
    x = strip(8000)
    words = ["spectral", mercer.write("x.npy", x), "--clusters", 5, *SHOW]
    alone, shared = mercer(*words), mercer(*words, ranks=3)
    assert_clusters_the_graph(alone, *neighbor_graph(x, 11))
    assert shared.stdout == alone.stdout
    for run in alone, shared:
        assert run.report["solver"] == "lobpcg"
        assert run.report["iterations"] <= 30  # hundreds without a sound preconditioner


def test_a_written_kernel_gives_the_distance(mercer):
    x = strip(300)
    options = ["--kernel", "laplacian(l=[4,1])", "--neighbors", 7, "--clusters", 3]
    run = mercer("spectral", mercer.write("x.npy", x), *options, *SHOW)
    assert_clusters_the_graph(run, *neighbor_graph(x / [4, 1], 7, p=1))
    assert "kernel: laplacian" in run.stderr


@pytest.mark.parametrize(
    ("x", "truth", "least_score"),
    [
        (*make_circles(600, factor=0.4, noise=0.05, random_state=0), 1),
        (*make_moons(500, noise=0.08, random_state=0), 1),
        (*load_iris(return_X_y=True), 0.74),
    ],
    ids=["rings", "moons", "iris"],
)
def test_the_default(mercer, x, truth, least_score):
    run = mercer("spectral", mercer.write("x.npy", x), "--clusters", truth.max() + 1, *SHOW)
    assert adjusted_rand_score(truth, clusters(run)) >= least_score
    assert run.report["chosen"] == f"--neighbors {run.report['neighbors']}"
    assert run.report["kernel"] == "" and "rbf" not in run.stderr


def test_more_parts_than_clusters_go_by_their_means(mercer):
    centres = [[0, 0], [500, 0], [30, 0], [500, 30], [0, 30]]
    x, blobs = make_blobs([60, 30, 50, 30, 30], centers=centres, random_state=0)
    run = mercer("spectral", mercer.write("x.npy", x), *SHOW, ranks=3)
    assert (run.report["connected_parts"], run.report["neighbors"]) == (5, 12)
    assert adjusted_rand_score(blobs % 2, clusters(run)) == 1


def test_the_default_counts_distinct_rows(mercer):
    x = np.tile([0, 0.1, 0.25, 50, 50.1, 50.3], 60)
    run = mercer("spectral", mercer.write("x.npy", x[:, None]), *SHOW, ranks=2)
    np.testing.assert_array_equal(clusters(run), x > 1)


def test_fewer_rows_than_ranks(mercer):
    run = mercer(
        "spectral", mercer.write("x.csv", "x\n0\n1\n5\n"), "--solver", "lobpcg", *SHOW, ranks=4
    )
    np.testing.assert_allclose(run.report["eigenvalues"], [1, 0], atol=1e-12)
    assert sorted(run.report["cluster_sizes"]) == [1, 2] and clusters(run)[2] == 1


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("spectral --neighbors 0", 2, "--neighbors takes a whole number from 1"),
        ("spectral --neighbors 3", 2, "each of the 4 distinct rows to all the others"),
        ("spectral --neighbors 99 --dry-run", 2, "lower --neighbors"),
        ("spectral --clusters 5", 3, "than distinct rows (4); give --clusters 4"),
        ("spectral --neighbors 2 --kernel linear", 2, "a kernel that falls with their distance"),
        ("spectral --kernel rbf --solver lobpcg --dry-run", 2, "add --neighbors"),
        ("kpca --solver lobpcg --dry-run", 2, "use --solver krylov"),
    ],
)
def test_refusals(mercer, words, status, message):
    mercer.write("x.csv", "x\n1\n2\n4\n8\n1\n2\n")
    assert message in mercer(*words.split(), "x.csv", status=status).error
