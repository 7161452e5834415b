"""`gp --neighbors`, against the exact Gaussian process in NumPy and against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from support.kriging_reference import exponential, restricted

OUTPUT = ("--out", "-", "--report", "r.json")
LIKELIHOOD = "log_marginal_likelihood"
CLOSE = {"rtol": 1e-7, "atol": 1e-9}
KERNEL = "2*matern(nu=0.5,l=0.7,cols=[a,b])"


def krige(x, y, noise, new):
    """With a drift in the coordinates: the mean and the function's deviation."""
    h = np.c_[np.ones(len(x)), x]
    system = np.block([[exponential(x, x) + np.diag(noise), h], [h.T, np.zeros((3, 3))]])
    cross = np.c_[exponential(new, x), np.ones(len(new)), new]
    weights = np.linalg.solve(system, cross.T)
    return np.c_[weights[: len(x)].T @ y, np.sqrt(2 - np.sum(cross * weights.T, axis=1))]


def field(mercer, rows, seed=0):
    """Writes d.csv, a draw with a drift, and t.csv, whose last rows lie far outside."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 4, (rows, 2))
    new = np.r_[rng.uniform(0, 4, (20, 2)), rng.uniform(5, 7, (5, 2))]
    factor = np.linalg.cholesky(exponential(x, x) + 0.05 * np.eye(rows))
    y = 3 + x @ [0.5, -1] + factor @ rng.normal(size=rows)
    mercer.write("d.csv", np.c_[x, y], header="a,b,y")
    mercer.write("t.csv", new, header="a,b")
    return x, y, new


def fit(neighbors, *options, kernel=KERNEL):
    return ("gp", "d.csv", "--kernel", kernel, "--trend", "a,b", "--neighbors", neighbors, *options)


@pytest.mark.parametrize(("ranks", "neighbors"), [(1, 39), (2, 40), (3, 39), (4, 1000)])
def test_all_the_other_rows_give_the_exact_fit(mercer, ranks, neighbors):
    x, y, new = field(mercer, 40)
    rng = np.random.default_rng(1)
    own, weight = rng.uniform(0, 0.1, 40), rng.uniform(0.5, 2, 40)
    mercer.write("d.csv", np.c_[x, own, weight, y], header="a,b,v,w,y")
    roles = ("--noise", 0.05, "--noise-column", "v", "--weights", "w", "--cv-out", "cv.csv")
    run = mercer(*fit(neighbors, *roles, "--test", "t.csv"), *OUTPUT, ranks=ranks)
    noise = (0.05 + own) / weight
    assert (run.report["solver"] == "vecchia") == (neighbors < 40)
    assert_allclose(run.table[:, :2], krige(x, y, noise, new), **CLOSE)
    a = exponential(x, x) + np.diag(noise)
    assert run.report[LIKELIHOOD] == pytest.approx(restricted(a, np.c_[np.ones(40), x], y), 1e-9)
    others = ~np.eye(40, dtype=bool)
    held = np.vstack([krige(x[o], y[o], noise[o], x[~o]) for o in others])
    assert_allclose(mercer.read("cv.csv")[:, :2], held, **CLOSE)


@pytest.mark.parametrize(
    "kernel",
    [
        "matern(nu=free(1.2),l=ard,angle=10,cols=[a,b])",
        "2*rq(l=0.7,alpha=5,cols=[a,b]) + 1*matern(nu=0.5,l=0.3,cols=[a,b])",
        "matern(nu=0.5,l=80,sphere=[a,b])",
    ],
)
def test_a_search_on_all_the_other_rows_ends_where_the_exact_one_does(mercer, kernel):
    field(mercer, 90)
    exact = mercer(*fit(90, "--optimize", "--noise", 0.1, kernel=kernel), *OUTPUT)
    found = mercer(*fit(89, "--optimize", "--noise", 0.1, kernel=kernel), *OUTPUT, ranks=2)
    assert found.report["solver"] == "vecchia"
    assert found.report[LIKELIHOOD] == pytest.approx(exact.report[LIKELIHOOD], abs=0.01)


@pytest.fixture(scope="module")
def large(module_mercer):
    x, y, new = field(module_mercer, 700)
    options = ("--noise", 0.05, "--test", "t.csv", "--model", "m.h5")
    return x, y, new, module_mercer(*fit(30, *options), *OUTPUT)


def test_thirty_neighbors_are_close_to_the_exact_fit(large):
    x, y, new, run = large
    mean, std = krige(x, y, np.full(700, 0.05), new).T
    assert (abs(run.table[:, 0] - mean) < 0.1 * std).all()
    assert_allclose(run.table[:, 1], std, rtol=0.02)
    exact = restricted(exponential(x, x) + 0.05 * np.eye(700), np.c_[np.ones(700), x], y)
    assert run.report[LIKELIHOOD] == pytest.approx(exact, abs=1)


def test_the_ranks_change_nothing(module_mercer, large):
    run = module_mercer(*fit(30, "--noise", 0.05, "--test", "t.csv"), *OUTPUT, ranks=3)
    assert_allclose(run.table, large[3].table, **CLOSE)
    assert run.report[LIKELIHOOD] == pytest.approx(large[3].report[LIKELIHOOD], 1e-12)


def test_a_saved_model_predicts_each_row_on_its_own(module_mercer, large):
    _, _, new, run = large
    module_mercer.write("few.csv", new[[24, 3]], header="a,b")
    few = module_mercer("predict", "m.h5", "few.csv", "--seed", 5, ranks=4)
    assert_allclose(few.table, run.table[[24, 3]], **CLOSE)
    for option in (("--gradient",), ("--samples", 2)):
        refusal = module_mercer("predict", "m.h5", "few.csv", *option, status=2).error
        assert "neighbo" in refusal


def test_the_exact_mean(module_mercer, large):
    x, y, new, local = large
    options = ("--noise", 0.05, "--exact-mean", "--tolerance", 1e-11, "--model", "e.h5")
    run = module_mercer(*fit(30, *options, "--test", "t.csv", "--solver", "cg"), *OUTPUT, ranks=2)
    assert_allclose(run.table[:, 0], krige(x, y, np.full(700, 0.05), new)[:, 0], **CLOSE)
    assert_allclose(run.table[:, 1:], local.table[:, 1:], **CLOSE)
    assert_allclose(module_mercer("predict", "e.h5", "t.csv").table, run.table, **CLOSE)


def test_tuning_finds_the_exact_likelihoods_peak(module_mercer, large):
    x, y, _, _ = large
    basis = np.c_[np.ones(700), x]

    def loss(logs):
        variance, length, noise = np.exp(logs)
        return -restricted(exponential(x, x, variance, length) + noise * np.eye(700), basis, y)

    run = module_mercer(
        *fit(30, "--optimize", kernel="matern(nu=0.5,l=median,cols=[a,b])"), *OUTPUT
    )
    variance, _, rest = run.report["kernel"].partition("*")
    length = rest.split("l=")[1].split(",")[0]
    found = np.log([float(variance), float(length), run.report["noise"]])
    assert loss(found) - minimize(loss, found, options={"gtol": 0.01}).fun < 0.05
    assert run.report["evaluations"] <= 25


def test_folds_are_close_to_the_exact_ones(module_mercer, large):
    folds = ("--noise", 0.05, "--folds", 3, "--cv-out", "cv.csv")
    module_mercer(*fit(700, *folds))
    exact = module_mercer.read("cv.csv")
    module_mercer(*fit(30, *folds), ranks=2)
    found = module_mercer.read("cv.csv")
    assert (abs(found[:, 0] - exact[:, 0]) < 0.1 * exact[:, 1]).all()
    assert_allclose(found[:, 1:], exact[:, 1:], rtol=0.01)


def test_a_markov_process_needs_only_the_rows_on_either_side(mercer):
    """Between two exact values, an Ornstein-Uhlenbeck process is a bridge."""
    x = np.arange(500.0)
    y = np.random.default_rng(0).normal(size=500)
    mercer.write("d.csv", np.c_[x, y], header="x,y")
    mercer.write("t.csv", x[:-1] + 0.5, header="x")
    model = ("--kernel", "1*exponential(l=2)", "--noise", 0, "--mean", "zero", "--test", "t.csv")
    run = mercer("gp", "d.csv", *model, "--neighbors", 1, *OUTPUT, ranks=3)
    assert_allclose(run.table[:, 0], (y[1:] + y[:-1]) / (2 * np.cosh(0.25)), **CLOSE)
    assert_allclose(run.table[:, 1], np.sqrt(np.tanh(0.25)), **CLOSE)


def test_targets_with_gaps_are_fitted_as_if_alone(mercer):
    x, y, new = field(mercer, 30)
    z = np.where(np.arange(30) % 3, -2 * y, np.nan)
    mercer.write("d.csv", np.c_[x, y, z], header="a,b,y,z")
    options = ("--target", "y,z", "--missing", "drop", "--noise", 0.05, "--test", "t.csv")
    run = mercer(*fit(29, *options), *OUTPUT, ranks=2)
    seen = ~np.isnan(z)
    assert_allclose(run.table[:, [0, 2]], krige(x, y, np.full(30, 0.05), new), **CLOSE)
    assert_allclose(run.table[:, [1, 3]], krige(x[seen], z[seen], np.full(20, 0.05), new), **CLOSE)


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (("--neighbors", 0), 2, "from 1"),
        (("--exact-mean",), 2, "--neighbors"),
        (("--neighbors", 3, "--kernel", "linear"), 2, "which rows are near"),
        (("--neighbors", 3, "--noise", 0), 4, "lines 2 and 12"),
        (("--neighbors", 3, "--samples", 2, "--out", "-"), 2, "joint posterior"),
    ],
)
def test_refusals(mercer, options, status, words):
    mercer.write("d.csv", np.c_[np.r_[0:10, 0], np.sin(np.r_[0:11])], header="x,y")
    assert words in mercer("gp", "d.csv", *options, ranks=2, status=status).error


def test_a_refusal_for_memory_advises_neighbors_and_they_fit(mercer):
    mercer.skip_if_sanitized()
    mercer("generate", "friedman", "--rows", 9000, "--out", "d.npy")
    job = ("gp", "d.npy", "--noise", 1, "--memory", "150M", "--holdout", 0.01)
    assert "--neighbors 30" in mercer(*job, status=5).error
    mercer(*job, "--neighbors", 30)
