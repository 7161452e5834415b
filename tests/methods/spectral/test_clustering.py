"""Spectral clustering against known partitions and a NumPy embedding."""

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import dump_svmlight_file, make_blobs, make_circles
from sklearn.metrics.pairwise import rbf_kernel

SHOW = ["--out", "-", "--report", "r.json"]
LINE = "x\n0\n.1\n.2\n50\n50.1\n50.2\n1000\n"


def by_first_appearance(labels):
    order = list(dict.fromkeys(labels))
    return [order.index(label) for label in labels]


def clusters(run):
    return run.table.ravel().tolist()


@pytest.mark.parametrize(("solver", "ranks"), [("dense", 1), ("dense", 4), ("krylov", 3)])
def test_rings(mercer, solver, ranks):
    x, rings = make_circles(600, factor=0.4, noise=0.05, random_state=0)
    options = ["--kernel", "rbf(gamma=40)", "--solver", solver, "--plot", "p.svg"]
    run = mercer("spectral", mercer.write("x.npy", x), *options, *SHOW, ranks=ranks)
    assert clusters(run) == by_first_appearance(rings)
    assert run.report["connected_parts"] == 1
    assert run.report["cluster_sizes"] == [300, 300]
    assert "clusters" in mercer.path("p.svg").read_text()


def test_overlapping_blobs_match_a_reference_on_any_rank_count(mercer):
    x, _ = make_blobs(300, centers=5, cluster_std=1.5, random_state=1)
    k = rbf_kernel(x, gamma=0.2)
    values, vectors = np.linalg.eigh(k / np.sqrt(np.outer(k.sum(0), k.sum(0))))
    rows = vectors[:, -5:] / np.linalg.norm(vectors[:, -5:], axis=1, keepdims=True)
    peer = KMeans(5, n_init=20, tol=0, random_state=0).fit(rows)
    for ranks, data, kernel in [(1, x, "rbf(gamma=0.2)"), (4, k, "precomputed")]:
        options = ["--kernel", kernel, "--clusters", 5, "--block", 16]
        run = mercer("spectral", mercer.write("x.npy", data), *options, *SHOW, ranks=ranks)
        np.testing.assert_allclose(run.report["eigenvalues"], values[:-6:-1], atol=1e-12)
        assert run.report["objective"] == pytest.approx(peer.inertia_)
        assert clusters(run) == by_first_appearance(peer.labels_)


@pytest.mark.parametrize(("solver", "ranks"), [("auto", 1), ("dense", 2), ("krylov", 4)])
def test_an_isolated_point(mercer, solver, ranks):
    options = ["--kernel", "rbf(gamma=1)", "--clusters", 3, "--solver", solver]
    run = mercer("spectral", mercer.write("x.csv", LINE), *options, *SHOW, ranks=ranks)
    assert clusters(run) == [0, 0, 0, 1, 1, 1, 2]
    assert (run.report["connected_parts"], run.report["isolated_points"]) == (3, 1)
    np.testing.assert_allclose(run.report["eigenvalues"], 1)


def test_more_parts_than_clusters(mercer):
    run = mercer("spectral", mercer.write("x.csv", LINE), "--kernel", "rbf(l=1)", *SHOW, ranks=3)
    assert clusters(run) == [0, 0, 0, 1, 1, 1, 1]
    assert "warning: the graph is disconnected into 3 parts" in run.stderr


@pytest.mark.parametrize("ranks", [1, 4])
def test_long_shuffled_chains_are_found(mercer, ranks):
    places = np.random.default_rng(ranks).permutation(900)
    mercer.write("x.npy", (places + 10.0 * (places // 300))[:, None])
    options = ["--kernel", "rbf(l=0.2)", "--clusters", 3]
    run = mercer("spectral", "x.npy", *options, *SHOW, ranks=ranks)
    assert run.report["connected_parts"] == 3
    assert clusters(run) == by_first_appearance(places // 300)


def test_an_adjacency_matrix_with_a_row_of_zeros(mercer):
    k = np.zeros((9, 9))
    k[:4, :4] = k[4:8, 4:8] = 1 - np.eye(4)
    k[3, 4] = k[4, 3] = 0.1
    options = ["--kernel", "precomputed", "--clusters", 3]
    run = mercer("spectral", mercer.write("k.npy", k), *options, *SHOW, ranks=2)
    assert clusters(run) == [0] * 4 + [1] * 4 + [2]


def test_sparse_rows(mercer):
    x = np.zeros((40, 5000))
    x[:, 0] = 0.1
    x[::2, 17] = x[1::2, 4999] = np.linspace(1, 2, 20)
    dump_svmlight_file(x, np.ones(40), str(mercer.path("x.svm")), zero_based=False)
    assert (
        clusters(mercer("spectral", "x.svm", "--kernel", "cosine", *SHOW, ranks=2)) == [0, 1] * 20
    )


def test_equal_rows_stay_together(mercer):
    mercer.write("x.csv", "x\n1\n2\n1\n2\n2\n")
    assert "--clusters 2" in mercer("spectral", "x.csv", "--clusters", 4, ranks=2, status=3).error
    assert clusters(mercer("spectral", "x.csv", "--clusters", 2, *SHOW)) == [0, 1, 0, 1, 1]


def test_refusals(mercer):
    mercer.write("x.csv", "x\n1\n2\n-1\n")
    run = mercer("spectral", "x.csv", "--kernel", "linear", status=4, ranks=3)
    assert "affinity of rows 1 and 3 is negative" in run.error
    assert (
        "more clusters (4) than rows"
        in mercer("spectral", "x.csv", "--clusters", 4, status=2).error
    )
