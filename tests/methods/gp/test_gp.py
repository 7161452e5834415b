"""The posterior of `gp` against closed forms, NumPy and scikit-learn."""

import json

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

KERNEL = ("--kernel", "2*rbf(l=0.7)")
AVERAGE = ("--mean", "average")
OUTPUT = ("--out", "-", "--report", "r.json")
CLOSE = {"rtol": 1e-7, "atol": 1e-9}


def kernel(a, b):
    return 2 * np.exp(-cdist(a, b, "sqeuclidean") / (2 * 0.7**2))


def sample(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (rows, 2))
    return x, 5 + np.sin(2 * x[:, 0]) * x[:, 1] + 0.2 * rng.normal(size=rows)


def posterior(x, y, noise, new, basis=None, new_basis=None):
    """Mean, covariance and log likelihood; with a basis, from the bordered kriging system."""
    basis = np.empty((len(x), 0)) if basis is None else basis
    new_basis = np.empty((len(new), 0)) if new_basis is None else new_basis
    n, q = basis.shape
    covariance = kernel(x, x) + np.diag(np.broadcast_to(noise, n))
    system = np.block([[covariance, basis], [basis.T, np.zeros((q, q))]])
    cross = np.hstack([kernel(new, x), new_basis])
    solution = np.linalg.solve(system, np.r_[y, np.zeros(q)])
    likelihood = y @ solution[:n] + np.linalg.slogdet(system)[1] + (n - q) * np.log(2 * np.pi)
    spread = kernel(new, new) - cross @ np.linalg.solve(system, cross.T)
    return cross @ solution, spread, -likelihood / 2


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_known_answers(mercer, ranks):
    mercer.write("one.csv", "x,y\n0,1\n")
    prior = ("--kernel", "1*rbf(l=1)", "--mean", "zero")
    run = mercer("gp", "one.csv", "--noise", 1, *prior, *OUTPUT, ranks=ranks)
    assert run.stdout.startswith("prediction,std,std_noisy\n")
    assert_allclose(run.table, [[0.5, 0.5**0.5, 1.5**0.5]], rtol=1e-14)
    assert run.report["log_marginal_likelihood"] == pytest.approx(-1.5155121235, abs=1e-10)

    mercer.write("two.csv", "x,v,y\n0,1,0\n0,3,4\n")
    run = mercer("gp", "two.csv", "--noise-column", "v", *prior, *OUTPUT, ranks=ranks)
    assert_allclose(run.table[:, 0], 4 / 7, rtol=1e-14)
    assert_allclose(run.table[:, 1:] ** 2, 3 / 7 + np.array([[0, 1], [0, 3]]), rtol=1e-14)
    assert run.report["noise"] == 0


@pytest.mark.parametrize(
    ("ranks", "layout"), [(1, ()), (3, ("--grid", "3x1", "--block", 7)), (4, ("--block", 50))]
)
def test_matches_scikit_learn(mercer, ranks, layout):
    (x, y), (new, observed) = sample(301), sample(2100, 1)
    mercer.write("train.npy", np.c_[x, y])
    mercer.write("test.npy", np.c_[new, observed])
    options = ("--kernel", "2*matern(nu=2.5,l=[0.8,1.5])", "--noise", 0.04, "--test", "test.npy")
    run = mercer("gp", "train.npy", *options, *AVERAGE, *layout, *OUTPUT, ranks=ranks)
    peer = GaussianProcessRegressor(2 * Matern([0.8, 1.5], nu=2.5), alpha=0.04, optimizer=None)
    mean, std = peer.fit(x, y - y.mean()).predict(new, return_std=True)
    mean, noisy = mean + y.mean(), np.sqrt(std**2 + 0.04)
    assert_allclose(run.table, np.c_[mean, std, noisy], **CLOSE)
    assert_allclose(
        run.report["log_marginal_likelihood"], peer.log_marginal_likelihood_value_, **CLOSE
    )
    nll = 0.5 * ((observed - mean) / noisy) ** 2 + np.log(noisy * np.sqrt(2 * np.pi))
    assert_allclose(run.report["test"]["nll"], nll.mean(), **CLOSE)


def test_universal_kriging_with_weights_survives_saving(mercer):
    rng = np.random.default_rng(2)
    (x, y), (new, _) = sample(70), sample(9, 1)
    trend, new_trend = rng.normal(size=(70, 2)), rng.normal(size=(9, 2))
    error, weight, new_error = rng.uniform(0, 0.3, 70), rng.uniform(0.5, 2, 70), np.arange(9) / 9
    y = y + trend @ [3, -1]
    shift = [1e6, 0]  # changes the constant alone
    mercer.write("train.csv", np.c_[x, trend + shift, error, weight, y], header="a,b,s,t,e,w,y")
    mercer.write("test.csv", np.c_[new, new_trend + shift, new_error], header="a,b,s,t,e")
    options = ("--trend", "s,t", "--noise-std-column", "e", "--weights", "w", "--noise", 0.05)
    files = ("--test", "test.csv", "--model", "m.h5", "--covariance", "c.csv")
    run = mercer("gp", "train.csv", *KERNEL, *options, *files, "--block", 4, *OUTPUT, ranks=4)
    bases = np.c_[np.ones(70), trend], np.c_[np.ones(9), new_trend]
    mean, covariance, likelihood = posterior(x, y, (0.05 + error**2) / weight, new, *bases)
    variance = np.diag(covariance)
    expected = np.c_[mean, np.sqrt(variance), np.sqrt(variance + 0.05 + new_error**2)]
    assert_allclose(run.table, expected, **CLOSE)
    assert_allclose(mercer.read("c.csv"), covariance, **CLOSE)
    assert_allclose(run.report["log_marginal_likelihood"], likelihood, **CLOSE)
    assert_allclose(run.report["trend"], [3, -1], atol=0.2)
    assert_allclose(mercer("predict", "m.h5", "test.csv", ranks=3).table, expected, **CLOSE)
    assert_allclose(mercer("predict", "m.h5", "test.csv", "--mean-only").table.T, [mean], **CLOSE)
    assert "prediction, std, std_noisy" in mercer("info", "m.h5").stdout


def test_targets_missing_on_different_rows(mercer):
    x, y = sample(40)
    targets = np.c_[y, 2 - y, y**2 / 5]
    targets[::3, 1] = np.nan
    mercer.write("train.csv", np.c_[x, targets], header="a,b,u,v,w")
    options = (*KERNEL, "--noise", 0.1, "--missing", "drop", *OUTPUT)
    run = mercer("gp", "train.csv", "--target", "u,v,w", *options, "--model", "m.h5", ranks=2)
    again = mercer("predict", "m.h5", "train.csv", ranks=3).frame
    for t, name in enumerate("uvw"):
        seen = ~np.isnan(targets[:, t])
        ones = np.ones((40, 1))
        mean, covariance, likelihood = posterior(
            x[seen], targets[seen, t], 0.1, x, ones[seen], ones
        )
        for frame in (run.frame, again):
            assert_allclose(frame[f"prediction_{name}"], mean, **CLOSE)
            assert_allclose(frame[f"std_{name}"] ** 2, np.diag(covariance), **CLOSE)
            assert_allclose(frame[f"std_noisy_{name}"] ** 2, np.diag(covariance) + 0.1, **CLOSE)
        assert_allclose(run.report["log_marginal_likelihood"][t], likelihood, **CLOSE)

    run = mercer("gp", "train.csv", "--target", "u,w", "--drop", "v", *options)
    assert list(run.frame) == ["prediction_u", "prediction_w", "std", "std_noisy"]
    run = mercer("gp", "train.csv", "--target", "u,v,w", *options, "--covariance", "c", status=2)
    assert "fit them apart" in run.error


def test_samples_follow_the_posterior_on_any_rank_count(mercer):
    x, y = sample(12)
    new = np.r_[sample(5, 1)[0], [[0, 0], [0, 0]]]  # the covariance is singular
    mercer.write("train.npy", np.c_[x, y])
    mercer.write("test.npy", new)
    options = ("gp", "train.npy", *KERNEL, "--noise", 0.1, "--test", "test.npy", "--samples", 4000)
    options += AVERAGE
    draws = mercer(*options, *OUTPUT).table[:, 3:]
    mean, covariance, _ = posterior(x, y - y.mean(), 0.1, new)
    error = 4 * np.sqrt(2 / 4000) * covariance.max()
    assert_allclose(draws.mean(axis=1), mean + y.mean(), atol=error)
    assert_allclose(np.cov(draws), covariance, atol=error)
    assert_allclose(draws[-1], draws[-2], atol=1e-4)
    assert_allclose(mercer(*options, "--block", 2, *OUTPUT, ranks=4).table[:, 3:], draws, atol=1e-7)
    assert abs(mercer(*options, "--seed", 1, *OUTPUT).table[:, 3:] - draws).max() > 1


def test_covariance_of_the_data_marks_rows_without_features(mercer):
    x, y = sample(300)
    table = np.c_[x, y]
    table[270, 0] = np.nan
    mercer.write("train.csv", table, header="a,b,y")
    options = ("--noise", 0.1, "--missing", "drop", "--covariance", "c.npy", "--samples", 1)
    run = mercer("gp", "train.csv", *KERNEL, *AVERAGE, *options, *OUTPUT, ranks=2)
    seen = np.arange(300) != 270
    expected = posterior(x[seen], y[seen], 0.1, x)[1]
    expected[270] = expected[:, 270] = np.nan
    assert_allclose(mercer.read("c.npy"), expected, **CLOSE)
    assert (np.isnan(run.table).any(axis=1) == ~seen).all()


@pytest.mark.parametrize("solver", ["mixed", "cg"])
def test_iterative_solvers_serve_the_mean_alone(mercer, solver):
    x, y = sample(200)
    mercer.write("train.npy", np.c_[x, y])
    options = ("gp", "train.npy", *KERNEL, "--noise", 0.1, "--solver", solver)
    assert "--mean-only" in mercer(*options, status=2).error
    run = mercer(*options, "--mean-only", "--model", "m.h5", *OUTPUT, ranks=2)
    ones = np.ones((200, 1))
    assert_allclose(run.table.T, [posterior(x, y, 0.1, x, ones, ones)[0]], atol=1e-6)
    assert run.report["solver"] == solver
    assert "log_marginal_likelihood" not in run.report
    assert_allclose(mercer("predict", "m.h5", "train.npy").table, run.table, **CLOSE)


def test_precomputed_kernel(mercer):
    (x, y), (new, _) = sample(50), sample(7, 1)
    matrix = kernel(x, x) / 2
    mercer.write("K.npy", matrix)
    mercer.write("y.npy", y)
    mercer.write("new.npy", kernel(new, x) / 2)
    mercer.write("diagonal.npy", np.ones(7))
    diagonal = ("--test-diagonal", "diagonal.npy")
    fit = ("gp", "K.npy", "--kernel", "2*precomputed", "--target-file", "y.npy", "--noise", 0.1)
    fit += AVERAGE
    mean, covariance, _ = posterior(x, y - y.mean(), 0.1, new)
    expected = np.c_[mean + y.mean(), np.sqrt(np.diag(covariance))]
    run = mercer(*fit, "--test", "new.npy", *diagonal, "--model", "m.h5", *OUTPUT, ranks=2)
    assert_allclose(run.table[:, :2], expected, **CLOSE)
    predict = ("predict", "m.h5", "new.npy")
    assert_allclose(mercer(*predict, *diagonal, ranks=3).table[:, :2], expected, **CLOSE)
    mercer(*fit, "--covariance", "c.npy")
    assert_allclose(mercer.read("c.npy"), posterior(x, y, 0.1, x)[1], **CLOSE)
    run = mercer(*fit, "--test", "new.npy", "--samples", 1, *OUTPUT, status=2)
    assert "among the test rows" in run.error

    matrix[3, 40] = matrix[40, 3] = matrix[3, 40] + 1e-6
    mercer.write("K.npy", matrix)
    assert "has changed" in mercer(*predict, *diagonal, ranks=2, status=3).error
    mercer.path("K.npy").unlink()
    assert "--mean-only" in mercer(*predict, *diagonal, status=3).error
    run = mercer(*predict)
    assert_allclose(run.table, expected[:, :1], **CLOSE)
    assert "--test-diagonal" in run.stderr


def test_sparse_rows(mercer):
    x, y = sample(30)
    x[::2, 0] = 0
    rows = [" ".join(f"{k + 1}:{v:.17g}" for k, v in enumerate(row) if v) for row in x]
    mercer.write("train.svm", "".join(f"{t:.17g} {row}\n" for t, row in zip(y, rows, strict=True)))
    options = ("--noise", 0.1, "--test", "train.svm", "--covariance", "c.npy")
    run = mercer("gp", "train.svm", *KERNEL, *AVERAGE, *options, *OUTPUT, ranks=2)
    mean, covariance, _ = posterior(x, y - y.mean(), 0.1, x)
    assert_allclose(run.table[:, :2], np.c_[mean + y.mean(), np.diag(covariance) ** 0.5], **CLOSE)
    assert_allclose(mercer.read("c.npy"), covariance, **CLOSE)


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (("--noise", -1), 2, "--noise"),
        (("--noise-column", "v"), 3, "negative"),
        (("--drop", "t", "--trend", "v", "--noise", 0), 4, "--noise"),
        (("--drop", "v", "--trend", "t", "--noise", 1), 4, "linearly dependent"),
        (("--trend", "v", "--mean", "zero"), 2, "leave out --mean zero"),
        (("--tune-rows", 2), 2, "goes with --optimize"),
        (("--samples", 2, "--mean-only", "--out", "-"), 2, "keep one"),
        (("--max-iterations", 9), 2, "add --mean-only"),
        (("--neighbors", 1, "--tolerance", 0.1), 2, "add --exact-mean"),
    ],
)
def test_refusals(mercer, options, status, words):
    mercer.write("train.csv", "x,t,v,y\n0,1,1,1\n0,1,2,3\n1,1,-1,5\n")
    assert words in mercer("gp", "train.csv", *options, ranks=2, status=status).error


def test_a_factor_beyond_the_budget_advises_the_mean_alone(mercer):
    mercer.write("train.npy", np.column_stack(sample(40_000)))
    assert "--mean-only" in mercer("gp", "train.npy", "--memory", "2G", status=5).error


@pytest.mark.parametrize("change", [{"noise": -1}, {"mean": "other"}, {"trend": []}])
def test_damaged_settings_are_refused(mercer, change):
    mercer.write("train.csv", "x,t,y\n0,0,1\n1,2,3\n2,1,5\n")
    mercer("gp", "train.csv", "--trend", "t", "--noise", 1, "--model", "m.h5")
    with h5py.File(mercer.path("m.h5"), "r+") as file:
        metadata = json.loads(file["metadata"][()].tobytes().rstrip(b"\0"))
        metadata["settings"] |= change
        shape = file["metadata"].shape
        del file["metadata"]
        file["metadata"] = np.full(shape, json.dumps(metadata).encode() + b" ")
    assert "do not fit together" in mercer("predict", "m.h5", "train.csv", status=3).error


@pytest.mark.parametrize(("features", "mark"), [(1, "95%"), (2, "<image")])
def test_plots(mercer, features, mark):
    x, y = sample(40)
    mercer.write("train.npy", np.c_[x[:, :features], y])
    mercer("gp", "train.npy", "--noise", 0.1, "--samples", 2, "--plot", "p.svg", *OUTPUT, ranks=2)
    assert mark in mercer.path("p.svg").read_text()
