"""The preconditioners of cg, and products in single precision."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from support.ridge_reference import rbf, smooth_table, solve_ridge


def exponential(a, b, length):
    return np.exp(-cdist(a, b) / length)


def matern(a, b, length):
    r = np.sqrt(3) * cdist(a, b) / length
    return (1 + r) * np.exp(-r)


def fit(mercer, table, kernel, penalty, *options, **launch):
    mercer.write("t.npy", table)
    problem = ("--kernel", kernel, "--lambda", penalty, "--out", "p.npy", "--report", "r.json")
    return mercer("krr", "t.npy", *problem, *options, **launch)


@pytest.mark.parametrize("ranks", [1, 3])
def test_auto_conditions_a_map_on_neighbors(mercer, ranks):
    x, y = smooth_table(3000, features=2)
    report = fit(mercer, np.hstack([x, y]), "matern(nu=0.5,l=1)", 1e-5, ranks=ranks).report
    assert (report["solver"], report["preconditioner"]) == ("cg", "rows")
    assert report["iterations"] <= 12
    k = exponential(x, x, 1)
    expected = k @ np.linalg.solve(k + 1e-5 * np.eye(len(x)), y)
    np.testing.assert_allclose(mercer.read("p.npy"), expected, rtol=0, atol=1e-6)


def test_blocks_beat_a_low_rank_on_a_rough_kernel(mercer):
    mercer.skip_if_linked_with("libmkl", "the budget leaves too little beside MKL")
    mercer.skip_if_sanitized()
    table = np.hstack(smooth_table(2000, features=6))
    options = ("--solver", "cg", "--memory", "160M", "--preconditioner")
    iterations = {
        name: fit(mercer, table, "matern(l=3)", 1e-6, *options, name, ranks=2).report["iterations"]
        for name in ("low-rank", "blocks")
    }
    assert 2 * iterations["blocks"] < iterations["low-rank"]


def unit_vectors(degrees):
    longitude, latitude = np.radians(degrees).T
    return np.column_stack(
        [
            np.cos(latitude) * np.cos(longitude),
            np.cos(latitude) * np.sin(longitude),
            np.sin(latitude),
        ]
    )


@pytest.mark.parametrize(("ranks", "preconditioner"), [(1, "blocks"), (4, "blocks"), (3, "rows")])
def test_a_sum_on_the_sphere_with_weights_and_targets(mercer, ranks, preconditioner):
    random = np.random.default_rng(3)
    places = np.column_stack([random.uniform(150, 210, 701), random.uniform(40, 89, 701)])
    places[:, 0] = (places[:, 0] + 180) % 360 - 180  # across the date line
    places[-20:] = places[:20]
    height, weights = random.normal(size=(701, 1)), random.uniform(0.2, 3, 701)
    y = 5 + random.normal(size=(701, 6))
    kernel = "matern(nu=0.5,l=900,sphere=[1,2]) + 0.1*rbf(l=2,cols=[3])"
    options = ("--target", "5-10", "--weights", 4, "--intercept", "--tolerance", 1e-11)
    options += ("--solver", "cg", "--preconditioner", preconditioner, "--block", 37)
    table = np.column_stack([places, height, weights, y])
    report = fit(mercer, table, kernel, 1e-3, *options, ranks=ranks).report
    points = 6371 * unit_vectors(places)
    k = exponential(points, points, 900) + 0.1 * rbf(height, height, 2)
    alpha, b = solve_ridge(k, y, 1e-3, weights, intercept=True)
    np.testing.assert_allclose(mercer.read("p.npy"), k @ alpha + b, rtol=0, atol=1e-6)
    assert report["preconditioner"] == preconditioner


@pytest.mark.parametrize("simd", ["avx512", "avx2", "portable"])
def test_single_precision_tiles_far_from_the_origin(mercer, simd):
    x, y = smooth_table(900, features=4)
    options = ("--solver", "cg", "--preconditioner", "blocks")
    run = fit(
        mercer, np.hstack([x + 4e6, y]), "3*matern(l=1)", 1e-3, *options, env={"MERCER_SIMD": simd}
    )
    assert "in single precision" in run.stderr
    assert "starting again" not in run.stderr
    k = 3 * matern(x + 4e6 - 4e6, x + 4e6 - 4e6, 1)
    expected = k @ np.linalg.solve(k + 1e-3 * np.eye(len(x)), y)
    np.testing.assert_allclose(mercer.read("p.npy"), expected, rtol=0, atol=1e-6)


def test_a_kernel_without_nearness_is_refused(mercer):
    options = ("--solver", "cg", "--preconditioner", "rows")
    run = fit(mercer, np.hstack(smooth_table(50)), "linear", 1, *options, status=2, ranks=2)
    assert "leave --preconditioner out" in run.error


@pytest.mark.parametrize(
    ("ranks", "preconditioner", "added", "most"),
    [(1, "rows", 0, 12), (3, "rows", 0, 12), (3, "blocks", 0, 25), (2, "rows", 0.01, 200)],
)
def test_neighbors_are_found_within_groups(mercer, ranks, preconditioner, added, most):
    """One group has a third of the rows. An added same() is unseen, which only costs iterations."""
    x, y = smooth_table(1500, features=2)
    rows = np.arange(1500)
    groups, others = np.where(rows % 3, rows % 50, 50), rows % 2
    kernel = "exponential(l=2,cols=[1,2])"
    if added:
        kernel = f"({kernel} + {added}*same(cols=[4]))"
    options = ("--solver", "cg", "--preconditioner", preconditioner)
    table = np.column_stack([x, groups, others, y])
    report = fit(mercer, table, kernel + "*same(cols=[3])", 1e-4, *options, ranks=ranks).report
    assert report["iterations"] <= most
    k = (exponential(x, x, 2) + added * (others[:, None] == others)) * (groups[:, None] == groups)
    expected = k @ np.linalg.solve(k + 1e-4 * np.eye(len(x)), y)
    np.testing.assert_allclose(mercer.read("p.npy"), expected, rtol=0, atol=1e-6)
