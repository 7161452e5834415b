"""The mixed, cg and auto solvers, and --centers."""

import h5py
import numpy as np
import pytest
from support.ridge_reference import rbf, smooth_table, solve_ridge


def fit(mercer, table, *options, length=1, penalty=0.1, **launch):
    mercer.write("t.npy", table)
    problem = ("--kernel", f"rbf(l={length})", "--lambda", penalty)
    return mercer(
        "krr", "t.npy", *problem, "--model", "m.h5", "--report", "r.json", *options, **launch
    )


def expansion(mercer):
    with h5py.File(mercer.path("m.h5")) as model:
        return model["centers"][()], model["coefficients"][()], model["offsets"][()]


def true_residuals(mercer, x, y, length, penalty):
    _, alpha, _ = expansion(mercer)
    image = np.vstack([rbf(part, x, length) @ alpha for part in np.array_split(x, 10)])
    return np.linalg.norm(y - image - penalty * alpha, axis=0) / np.linalg.norm(y, axis=0)


@pytest.mark.parametrize("solver", ["mixed", "cg"])
@pytest.mark.parametrize(("ranks", "targets", "block"), [(1, 1, 64), (3, 3, 37), (4, 40, 100)])
def test_weights_and_intercept(mercer, solver, ranks, targets, block):
    x, y = smooth_table(901, targets=targets)
    y[:, -1] = 2 * y[:, 0]  # dependent columns must not break a block method
    y += 1000
    w = np.random.default_rng(1).uniform(0.1, 3, len(x))
    options = ("--target", f"4-{3 + targets}", "--weights", 4 + targets, "--intercept")
    options += ("--solver", solver, "--block", block, "--tolerance", 1e-11)
    run = fit(mercer, np.column_stack([x, y, w]), *options, ranks=ranks)
    _, alpha, b = expansion(mercer)
    expected, expected_b = solve_ridge(rbf(x, x), y - 1000, 0.1, w, intercept=True)
    np.testing.assert_allclose(alpha, expected, rtol=0, atol=1e-8)
    np.testing.assert_allclose(b - 1000, expected_b, rtol=0, atol=1e-9)
    assert run.report["solver"] == solver
    assert np.max(run.report["residual"]) <= 1e-11


@pytest.mark.parametrize("solver", ["mixed", "cg"])
@pytest.mark.parametrize(("length", "penalty"), [(1, 1e-2), (2, 1e-5), (0.05, 0)])
def test_the_reported_residual_is_the_true_one(mercer, solver, length, penalty):
    x, y = smooth_table(700)
    options = ("--solver", solver, "--tolerance", 1e-5)
    run = fit(mercer, np.hstack([x, y]), *options, length=length, penalty=penalty, ranks=2)
    residual = true_residuals(mercer, x, y, length, penalty)[0]
    assert residual <= 1e-5
    assert run.report["residual"] == pytest.approx(residual, rel=1e-2, abs=1e-9)


@pytest.mark.parametrize("solver", ["mixed", "cg"])
def test_an_unreachable_tolerance_exits_4(mercer, solver):
    table = np.hstack(smooth_table(400))
    error = fit(mercer, table, "--solver", solver, length=3, penalty=1e-13, status=4, ranks=2).error
    assert "--solver cholesky" in error
    assert not mercer.path("m.h5").exists()


def test_max_iterations_bounds_cg(mercer):
    table = np.hstack(smooth_table(1500, features=8))
    run = fit(mercer, table, "--solver", "cg", "--max-iterations", 2, penalty=1e-3, status=4)
    assert "after 2 iterations" in run.error


@pytest.mark.parametrize(
    ("rows", "features", "targets", "length", "penalty", "solver", "reason"),
    [
        (2500, 3, 1, 2, 0.1, "cholesky", "small"),
        (2600, 3, 1, 2, 0.1, "cg", "rank"),
        (4000, 3, 600, 2, 0.1, "cholesky", "many targets"),
        (4000, 8, 1, 1.5, 1e-3, "mixed", "too slowly"),
        (4000, 8, 1, 1.5, 1e-6, "cholesky", "too slowly"),
        (2600, 3, 1, 2, 1e-10, "cholesky", "ill-conditioned"),
    ],
)
def test_auto_chooses_and_says_why(
    mercer, rows, features, targets, length, penalty, solver, reason
):
    x, y = smooth_table(rows, features, targets)
    roles = ("--target", f"{features + 1}-{features + targets}")
    run = fit(mercer, np.hstack([x, y]), *roles, length=length, penalty=penalty)
    assert run.report["solver"] == solver
    assert reason in run.stderr.split(f"solver: {solver}")[1].splitlines()[0]
    if penalty > 1e-10:
        assert true_residuals(mercer, x, y, length, penalty).max() <= 1e-8
    else:
        assert 1e-8 < run.report["residual"] < 1e-4
        assert "--lambda" not in run.stderr


def test_auto_falls_back_when_iterating_fails(mercer):
    x, y = smooth_table(3000)
    run = fit(mercer, np.hstack([x, y]), "--max-iterations", 1, length=2, ranks=2)
    assert "solver: cg" in run.stderr
    assert run.report["solver"] == "cholesky"
    assert true_residuals(mercer, x, y, 2, 0.1)[0] < 1e-12


@pytest.mark.parametrize(("ranks", "budget"), [(1, 110), (1, 200), (2, 260)])
def test_the_peak_stays_under_the_budget(mercer, ranks, budget):
    mercer.skip_if_sanitized()
    x, y = smooth_table(9000)
    run = fit(mercer, np.hstack([x, y]), "--memory", f"{budget}M", ranks=ranks)
    assert run.report["peak_rss_mb"] <= budget
    assert run.report["stored_share"] < 1
    assert true_residuals(mercer, x, y, 1, 0.1)[0] <= 1e-8


def test_wide_points_come_in_chunks_when_memory_is_short(mercer):
    mercer.skip_if_linked_with("libmkl", "the budget leaves too little beside MKL")
    mercer.skip_if_sanitized()
    x, y = smooth_table(1300, features=4000)
    options = ("--memory", "420M", "--solver", "cholesky", "--threads", 1, "--block", 100)
    run = fit(mercer, np.hstack([x, y]), *options, length=60, ranks=4)
    assert run.report["peak_rss_mb"] <= 420  # caching would take 330 MiB for the points alone
    squares = (x**2).sum(axis=1)
    k = np.exp(-(squares[:, None] + squares - 2 * x @ x.T) / 7200)
    np.testing.assert_allclose(expansion(mercer)[1], solve_ridge(k, y, 0.1)[0], atol=1e-9)


def test_auto_says_what_would_work_when_nothing_fits(mercer):
    table = np.hstack(smooth_table(3000))
    assert "raise --memory" in fit(mercer, table, "--memory", "20M", status=5, ranks=2).error


@pytest.mark.parametrize(("ranks", "targets", "intercept"), [(1, 1, False), (4, 6, True)])
def test_centers_solve_the_restricted_problem(mercer, ranks, targets, intercept):
    x, y = smooth_table(3000, targets=targets)
    x[1000:] = x[np.random.default_rng(2).integers(0, 1000, 2000)]  # so that centres repeat
    w = np.random.default_rng(1).uniform(0.1, 3, len(x))
    options = ("--target", f"4-{3 + targets}", "--weights", 4 + targets, "--centers", 150)
    options += ("--tolerance", 1e-7, "--block", 16, *["--intercept"] * intercept)
    fit(mercer, np.column_stack([x, y, w]), *options, length=0.7, ranks=ranks)
    centers, alpha, b = expansion(mercer)
    distinct = np.unique(centers, axis=0)
    assert len(distinct) < len(centers) == 150
    root = np.linalg.cholesky(rbf(distinct, distinct, 0.7))
    features = np.linalg.solve(root, rbf(distinct, x, 0.7)).T
    features = np.column_stack([features, np.ones((len(x), int(intercept)))])
    penalty = np.diag([0.1] * len(distinct) + [0] * intercept)
    beta = np.linalg.solve(features.T * w @ features + penalty, features.T * w @ y)
    np.testing.assert_allclose(rbf(x, centers, 0.7) @ alpha + b, features @ beta, atol=2e-6)


def test_centers_that_span_all_rows_give_the_exact_fit(mercer):
    x, y = smooth_table(300)
    x[150:] = x[:150]  # so the one row that is no centre has a twin that is
    options = ("--centers", 299, "--tolerance", 1e-10)
    run = fit(mercer, np.hstack([x, y]), *options, length=0.3, ranks=2)
    centers, alpha, _ = expansion(mercer)
    assert run.report["centers"] == len(centers) == 299
    exact = rbf(x, x, 0.3) @ solve_ridge(rbf(x, x, 0.3), y, 0.1)[0]
    np.testing.assert_allclose(rbf(x, centers, 0.3) @ alpha, exact, rtol=0, atol=1e-8)


def test_as_many_centers_as_rows_take_the_exact_solver(mercer):
    x, y = smooth_table(300)
    run = fit(mercer, np.hstack([x, y]), "--centers", 300, ranks=2)
    assert "centers" not in run.report
    np.testing.assert_allclose(expansion(mercer)[1], solve_ridge(rbf(x, x), y, 0.1)[0], atol=1e-10)


def test_centers_with_a_numerically_singular_kernel(mercer):
    x, y = smooth_table(2000, features=1)
    fit(mercer, np.hstack([x, y]), "--centers", 400, penalty=1e-3, ranks=3)
    centers, alpha, _ = expansion(mercer)
    exact = rbf(x, x) @ solve_ridge(rbf(x, x), y, 1e-3)[0]
    assert np.sqrt(((rbf(x, centers) @ alpha - exact) ** 2).mean()) < 1e-3


@pytest.mark.parametrize("penalty", [1, 1e-6])
def test_centers_on_many_rows_of_one_feature(mercer, penalty):
    x, y = smooth_table(50_000, features=1)
    run = fit(mercer, np.hstack([x, y]), "--centers", 200, penalty=penalty, ranks=2)
    assert run.report["residual"] <= 1e-5
    centers, alpha, _ = expansion(mercer)
    values, vectors = np.linalg.eigh(rbf(centers, centers))
    kept = values > 1e-12
    features = rbf(x, centers) @ (vectors[:, kept] / np.sqrt(values[kept]))
    beta = np.linalg.solve(features.T @ features + penalty * np.eye(kept.sum()), features.T @ y)
    assert np.sqrt(((rbf(x, centers) @ alpha - features @ beta) ** 2).mean()) < 1e-3


def test_a_second_system_stays_under_the_budget(mercer):
    mercer.skip_if_sanitized()
    x, y = smooth_table(7000, targets=2)
    y[0, 1] = np.nan
    options = ("--target", "4-5", "--missing", "drop", "--memory", "125M", "--solver", "cg")
    assert fit(mercer, np.hstack([x, y]), *options, length=0.5).report["peak_rss_mb"] <= 125


@pytest.mark.parametrize("solver", ["mixed", "cg"])
def test_a_heavy_weight_does_not_drown_the_other_rows(mercer, solver):
    x, y = smooth_table(600, features=8)
    w = np.where(np.arange(600) == 5, 1e14, 1)
    options = ("--weights", 10, "--solver", solver, "--out", "-")
    run = fit(mercer, np.column_stack([x, y, w]), *options, ranks=3)
    exact = rbf(x, x) @ np.linalg.solve(rbf(x, x) + np.diag(0.1 / w), y)
    np.testing.assert_allclose(run.table, exact, atol=1e-4)


@pytest.mark.parametrize("seed", [4, 6])
def test_dependent_centers_serve_two_targets_as_they_serve_one(mercer, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(225, 2))
    y = np.c_[50 + np.sin(x[:, 0]) + x[:, 1], np.zeros(225)] + 0.5 * rng.normal(size=(225, 2))
    mercer.write("t.npy", np.c_[x, y])
    kernel = (
        "--kernel",
        "rbf(l=median,cols=[1]) + linear(cols=[2])",
        "--lambda",
        200,
        "--intercept",
    )
    fit = ("krr", "t.npy", *kernel, "--centers", 75, "--out", "-", "--report", "r.json")
    both = mercer(*fit, "--target", "3,4")
    assert max(both.report["residual"]) <= 1e-5
    alone = mercer(*fit, "--target", 3, "--drop", 4)
    np.testing.assert_allclose(both.table[:, 0], alone.table[:, 0], atol=1e-3)
