"""svc, svr and quantile against LIBSVM (through scikit-learn), optimisers and closed forms."""

import itertools

import h5py
import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, SVR

RBF = ("--kernel", "rbf(gamma=0.5)")
TIGHT = ("--tolerance", 1e-7)
UNIT_COST = ("--cost", 1)  # as scikit-learn has it
OUT = ("--out", "-", "--report", "r.json")


def blobs(rows, classes, features=3, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    rng.shuffle(y)
    x = rng.normal(size=(classes, features))[y] + rng.normal(size=(rows, features))
    return x * np.sqrt(3 / features), y


def wave(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 2))
    return x, 5 + np.sin(2 * x[:, 0]) + x[:, 1] + 0.3 * rng.normal(size=rows)


def table(mercer, name, *columns):
    return mercer.write(name, np.column_stack(columns))


def dual_objective(peer, x, y, gamma=0.5, epsilon=0.0):
    a, rows = peer.dual_coef_[0], peer.support_
    return a @ rbf_kernel(x[rows], gamma=gamma) @ a / 2 - a @ y[rows] + epsilon * np.abs(a).sum()


def expansion(mercer, name="m.h5"):
    with h5py.File(mercer.path(name)) as file:
        return file["centers"][:], file["coefficients"][:]


@pytest.mark.parametrize(("ranks", "features"), [(1, 3), (2, 60), (3, 3), (4, 60)])
def test_two_classes_match_libsvm(mercer, ranks, features):
    x, y = blobs(900, 2, features)
    w = np.random.default_rng(1).uniform(0.2, 2, len(y))
    data = table(mercer, "d.csv", w, x, y)
    options = ("--cost", 3, "--weights", 1, "--class-weight", "+1=2.5", "--model", "m.h5")
    run = mercer("svc", data, *RBF, *TIGHT, *OUT, *options, ranks=ranks)
    peer = SVC(C=3, gamma=0.5, tol=1e-8, class_weight={1: 2.5}).fit(x, y, sample_weight=w)
    assert run.report["objective"] == pytest.approx(dual_objective(peer, x, 2 * y - 1), rel=1e-9)
    assert run.report["gap"] < 1e-4
    np.testing.assert_allclose(run.table[:, 1], peer.decision_function(x), atol=1e-4)
    np.testing.assert_array_equal(run.table[:, 0], peer.predict(x))
    np.testing.assert_array_equal(expansion(mercer)[0], x[np.sort(peer.support_)])


@pytest.mark.parametrize("features", [3, 60])
def test_the_answer_depends_on_neither_ranks_nor_processor(mercer, features):
    """At the default tolerance, where any other path would end 1e-3 away."""
    data = table(mercer, "d.npy", *blobs(1500, 2, features))
    arguments = ("svc", data, *RBF, "--cost", 20, *OUT)
    first = mercer(*arguments, "--threads", 1)
    second = mercer(*arguments, ranks=3, env={"MERCER_SIMD": "portable"})
    np.testing.assert_allclose(second.table, first.table, atol=1e-8)


def test_the_gap_is_primal_minus_dual(mercer):
    x, y = blobs(400, 2)
    options = ("--tolerance", 0.3, "--cost", 2, "--model", "m.h5")
    run = mercer("svc", table(mercer, "d.csv", x, y), *RBF, *OUT, *options, ranks=2)
    centers, a = expansion(mercer)
    norm = (a.T @ rbf_kernel(centers, gamma=0.5) @ a).item()
    primal = norm / 2 + 2 * np.maximum(1 - (2 * y - 1) * run.table[:, 1], 0).sum()
    assert run.report["objective"] == pytest.approx(norm / 2 - np.abs(a).sum())
    assert run.report["gap"] == pytest.approx(primal + run.report["objective"])
    assert run.report["gap"] > 0.01
    assert run.report["rkhs_norm"] == pytest.approx(np.sqrt(norm))
    assert abs(a.sum()) < 1e-11


@pytest.mark.parametrize("ranks", [1, 3])
def test_many_classes_match_libsvm_and_survive_saving(mercer, ranks):
    x, y = blobs(700, 5)
    train, test = table(mercer, "d.csv", x[:500], y[:500]), table(mercer, "t.csv", x[500:], y[500:])
    options = ("--class-weight", "3=4,0=0.5", *UNIT_COST, "--model", "m.h5", "--test", test)
    run = mercer("svc", train, *RBF, *TIGHT, *OUT, *options, ranks=ranks)
    weights = {3: 4, 0: 0.5}
    peer = SVC(gamma=0.5, tol=1e-8, class_weight=weights).fit(x[:500], y[:500])
    np.testing.assert_array_equal(run.table[:, 0], peer.predict(x[500:]))
    np.testing.assert_allclose(run.report["intercept"], -peer.intercept_, atol=1e-4)
    order = np.argsort(peer.support_)
    np.testing.assert_allclose(expansion(mercer)[1], -peer.dual_coef_.T[order], atol=5e-3)
    assert run.report["test"]["accuracy"] == pytest.approx(peer.score(x[500:], y[500:]))
    assert mercer("predict", "m.h5", test, ranks=5 - ranks).stdout == run.stdout
    assert "model: svc" in mercer("info", "m.h5", "--coefficients", "c.csv", ranks=ranks).stdout
    np.testing.assert_array_equal(mercer.frame("c.csv").center_class, y[np.sort(peer.support_)])


def test_a_large_pair_is_shared_and_small_ones_are_dealt(mercer):
    x, y = blobs(4400, 2, features=2)
    y[:60] = 2
    x = x + 2 * y[:, None]
    run = mercer("svc", table(mercer, "d.npy", x, y), *RBF, *UNIT_COST, *OUT, ranks=3)
    for (a, b), objective in zip(
        itertools.combinations(range(3), 2), run.report["objective"], strict=True
    ):
        rows = (y == a) | (y == b)
        peer = SVC(gamma=0.5).fit(x[rows], y[rows])
        expected = dual_objective(peer, x[rows], np.where(y[rows] == b, 1, -1))
        assert objective == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("ranks", "epsilon"), [(1, 0.2), (4, 0.0)])
def test_svr_matches_libsvm(mercer, ranks, epsilon):
    x, y = wave(600)
    w = np.random.default_rng(1).uniform(0.2, 2, len(y))
    options = ("--cost", 4, "--epsilon", epsilon, "--weights", 1)
    run = mercer("svr", table(mercer, "d.csv", w, x, y), *RBF, *TIGHT, *OUT, *options, ranks=ranks)
    peer = SVR(C=4, epsilon=epsilon, gamma=0.5, tol=1e-7).fit(x, y, sample_weight=w)
    expected = dual_objective(peer, x, y, epsilon=epsilon)
    assert run.report["objective"] == pytest.approx(expected, rel=1e-8)
    np.testing.assert_allclose(run.table[:, 0], peer.predict(x), atol=1e-3)


def test_a_solve_that_crawls_takes_a_larger_working_set(mercer):
    """Several hundred rows are free, and sets of 256 would take millions of steps."""
    x = np.random.default_rng(0).uniform(size=(900, 6))
    y = np.exp(x[:, 0] * x[:, 1]) / (1 + x[:, 2:].sum(axis=1))
    options = ("--kernel", "rbf(l=1.5)", "--cost", 1e4, "--epsilon", 1e-5, "--tolerance", 1e-7)
    run = mercer("svr", table(mercer, "d.npy", x, y), *options, *OUT, "--model", "m.h5", ranks=3)
    centers, a = expansion(mercer)
    norm = (a.T @ rbf_kernel(centers, gamma=1 / 4.5) @ a).item()
    primal = norm / 2 + 1e4 * np.maximum(np.abs(y - run.table[:, 0]) - 1e-5, 0).sum()
    assert primal == pytest.approx(-run.report["objective"], rel=0.01)
    assert 50 * 900 < run.report["iterations"] < 300_000


def test_a_model_without_support_vectors_is_a_constant(mercer):
    data = mercer.write("d.csv", "x,y\n0,1\n1,2\n2,4\n")
    run = mercer("svr", data, "--epsilon", 10, "--model", "m.h5", ranks=2)
    assert "no row is a support vector" in run.stderr
    np.testing.assert_allclose(mercer("predict", "m.h5", data, ranks=3).table, 2.5)


@pytest.mark.parametrize(("ranks", "tau"), [(1, 0.5), (3, 0.9)])
def test_linear_quantile_matches_a_general_optimiser(mercer, ranks, tau):
    x, y = wave(40)
    y[0] = 1e7  # must not loosen the tolerance
    w = np.random.default_rng(1).uniform(0.2, 2, len(y))
    options = ("--kernel", "linear", "--tau", tau, "--lambda", 0.7, "--weights", 1)
    run = mercer("quantile", table(mercer, "d.csv", w, x, y), *options, *OUT, ranks=ranks)
    y[0] = 50  # only the sign of its residual matters
    design = np.column_stack([x, np.ones(len(y))])
    slack = np.eye(len(y))
    bounds = np.block([[tau * design, slack], [(tau - 1) * design, slack]])
    peer = optimize.minimize(
        lambda v: w @ v[3:] + 0.7 * v[:2] @ v[:2],
        np.zeros(3 + len(y)),
        jac=lambda v: np.r_[1.4 * v[:2], 0, w],
        constraints=optimize.LinearConstraint(bounds, np.r_[tau * y, (tau - 1) * y]),
        method="SLSQP",
        options={"ftol": 1e-12, "maxiter": 500},
    )
    np.testing.assert_allclose(run.table[:, 0], design @ peer.x[:3], atol=1e-5)
    assert run.report["objective"] - w[0] * tau * (1e7 - 50) == pytest.approx(peer.fun, rel=1e-5)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_quantile_is_optimal_at_any_scale(mercer, scale):
    x, y = wave(700)
    penalty = 0.01 / scale
    options = ("--tau", 0.2, "--lambda", penalty, "--model", "m.h5")
    run = mercer("quantile", table(mercer, "d.csv", x, y * scale), *RBF, *OUT, *options, ranks=2)
    centers, a = expansion(mercer)
    r = y * scale - run.table[:, 0]
    norm = (a.T @ rbf_kernel(centers, gamma=0.5) @ a).item()
    primal = np.maximum(0.2 * r, -0.8 * r).sum() + penalty * norm
    dual = 2 * penalty * scale * (y @ a).item() - penalty * norm
    assert np.abs(2 * penalty * a + 0.3).max() <= 0.5 + 1e-12
    assert dual == pytest.approx(primal, rel=1e-6)
    assert run.report["objective"] == pytest.approx(primal, rel=1e-9)
    assert (r < -1e-5 * scale).mean() <= 0.2 <= (r < 1e-5 * scale).mean()


def test_badly_scaled_features_converge(mercer):
    """Steps on two rows alone would need hundreds of millions here."""
    x, y = wave(500)
    x *= [1, 1000]
    options = ("--kernel", "linear", "--lambda", 1e-3, "--tolerance", 1e-4)
    run = mercer("quantile", table(mercer, "d.csv", x, y), *options, *OUT)
    design = np.column_stack([x, np.ones(len(y))])
    unpenalised = -optimize.linprog(-y, A_eq=design.T, b_eq=np.zeros(3), bounds=(-0.5, 0.5)).fun
    assert np.abs(y - run.table[:, 0]).sum() / 2 == pytest.approx(unpenalised, rel=1e-5)


@pytest.mark.parametrize(("command", "classes"), [("svc", 2), ("svc", 4), ("svr", 0)])
def test_cross_validation_equals_refitting(mercer, command, classes):
    x, y = blobs(200, classes) if classes else wave(200)
    rng = np.random.default_rng(2)
    groups, w = rng.integers(3, size=len(y)), rng.uniform(0.5, 2, len(y))
    if classes > 2:
        groups[y == 1] = 0  # so that one fit lacks a class
    options = ("--fold-column", 1, "--weights", 2, "--cv-out", "-", "--report", "r.json")
    options += UNIT_COST if classes else (*UNIT_COST, "--epsilon", 0.1)
    run = mercer(command, table(mercer, "d.csv", groups, w, x, y), *RBF, *TIGHT, *options, ranks=3)
    expected = np.empty(len(y))
    for out in (groups == group for group in range(3)):
        peer = (SVC if classes else SVR)(gamma=0.5, tol=1e-8).fit(x[~out], y[~out], w[~out])
        expected[out] = peer.predict(x[out])
    np.testing.assert_allclose(run.table[:, 0], expected, atol=1e-4)
    if classes:
        assert run.report["cv_accuracy"] == pytest.approx(np.average(expected == y, weights=w))
    else:
        squared = np.average((expected - y) ** 2, weights=w)
        assert run.report["cv_rmse"] == pytest.approx(np.sqrt(squared), rel=1e-4)


def test_tuning_finds_a_boundary_that_the_start_misses(mercer):
    x = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    data = table(mercer, "d.csv", x, np.sin(4 * x[:, 0]) * x[:, 1] > 0)
    arguments = (
        "svc",
        data,
        "--kernel",
        "rbf(l=2)",
        *UNIT_COST,
        "--folds",
        3,
        "--report",
        "r.json",
    )
    start = mercer(*arguments).report
    tuned = mercer(*arguments, "--optimize", "--plot", "p.svg").report
    assert start["cv_accuracy"] < 0.7 < 0.9 < tuned["cv_accuracy"]
    assert "<svg" in mercer.path("p.svg").read_text()
    pasted = ("--kernel", tuned["kernel"], "--cost", tuned["cost"], "--folds", 3)
    again = mercer("svc", data, *pasted, "--report", "r.json", ranks=2).report
    assert again["objective"] == pytest.approx(tuned["objective"])


def test_tuning_keeps_to_its_limits(mercer):
    data = table(mercer, "d.csv", *wave(300))
    options = ("--cost", "fixed(2)", "--optimize", "--tune-rows", 100, "--tune-steps", 6)
    run = mercer("svr", data, "--kernel", "rbf(l=9)", *options, "--report", "r.json", ranks=2)
    assert (run.report["cost"], run.report["evaluations"], run.report["n"]) == (2, 6, 300)
    assert float(run.report["kernel"].removeprefix("rbf(l=").removesuffix(")")) < 5
    assert "on 100 rows" in run.stderr


@pytest.mark.parametrize("classes", [2, 3])
def test_precomputed_and_sparse_points(mercer, classes):
    x, y = blobs(400, classes)
    expected = SVC(gamma=0.5, tol=1e-8).fit(x[:300], y[:300]).predict(x[300:])
    k = rbf_kernel(x, x[:300], gamma=0.5)
    mercer.write("k.npy", (k[:300] + k[:300].T) / 2)
    files = ("--target-file", table(mercer, "y.csv", y[:300]))
    files += ("--test", mercer.write("kt.npy", k[300:]))
    run = mercer(
        "svc", "k.npy", "--kernel", "precomputed", *files, *UNIT_COST, *TIGHT, *OUT, ranks=2
    )
    np.testing.assert_array_equal(run.table[:, 0], expected)
    wide = sparse.hstack([x[:, :1], sparse.csr_matrix((400, 10**6)), x[:, 1:]]).tocsr()
    for name, rows in ("d.svm", slice(300)), ("t.svm", slice(300, None)):
        dump_svmlight_file(wide[rows], y[rows], str(mercer.path(name)), zero_based=False)
    mercer("svc", "d.svm", *RBF, *UNIT_COST, *TIGHT, "--model", "m.h5", ranks=3)
    np.testing.assert_array_equal(mercer("predict", "m.h5", "t.svm").table[:, 0], expected)


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_two_points(mercer, ranks):
    data = mercer.write("d.csv", "x,y\n-1,no\n1,yes\n")
    options = ("--kernel", "linear", "--cost", 1e5, "--model", "m.h5")
    run = mercer("svc", data, *options, *OUT, ranks=ranks)
    np.testing.assert_allclose(expansion(mercer)[1][:, 0], [-0.5, 0.5])
    assert run.report["intercept"] == 0
    assert run.stdout == "prediction,decision\nno,-1\nyes,1\n"
    data = mercer.write("d.csv", "a,b,y\n1,99999,0\n2,99999,1\n")
    run = mercer(
        "svc", data, "--kernel", "poly(degree=2)", *UNIT_COST, *OUT, ranks=ranks, timeout=30
    )
    np.testing.assert_allclose(run.table, [[0, -1], [1, 1]], atol=1e-3)


def test_the_defaults_of_libsvm_can_be_written(mercer):
    x, y = wave(200)
    options = ("--kernel", "rbf(gamma=1/d)", "--cost", 1, "--epsilon", 0.1, "--tolerance", 0.001)
    run = mercer("svr", table(mercer, "d.npy", x, y), *options, *OUT)
    np.testing.assert_allclose(run.table[:, 0], SVR(gamma="auto").fit(x, y).predict(x), atol=5e-3)
    assert "chosen" not in run.report


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_heart_scale(mercer, shared_data, ranks):
    options = ("--kernel", "rbf(gamma=0.0769230769)", *UNIT_COST, "--report", "r.json")
    report = mercer("svc", shared_data / "heart_scale", *options, ranks=ranks).report
    assert report["objective"] == pytest.approx(-100.8773, abs=1e-4)
    assert report["support_vectors"] == 132


def test_a9a(mercer, shared_data):
    options = ("--kernel", "rbf(gamma=0.05)", *UNIT_COST, "--report", "r.json")
    options += ("--test", shared_data / "a9a.t")
    report = mercer("svc", shared_data / "a9a", *options, ranks=2, timeout=300).report
    assert report["objective"] == pytest.approx(-10725.85, abs=0.01)
    assert report["test"]["accuracy"] == pytest.approx(0.8509, abs=2e-4)


def test_an_indefinite_kernel_ends_at_a_stationary_point(mercer):
    x, y = blobs(500, 2)
    kernel = ("--kernel", "sigmoid(gamma=2,coef0=-1)", *UNIT_COST)
    run = mercer("svc", table(mercer, "d.csv", x, y), *kernel, *OUT, "--model", "m.h5", ranks=2)
    assert "only a local one" in run.stderr
    supports = np.isin(x[:, 0], expansion(mercer)[0][:, 0])
    margins = (2 * y - 1) * run.table[:, 1]
    assert margins[supports].max() < 1.001 and margins[~supports].min() > 0.999


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (("--max-iterations", 3), 4, "classes 0 and 1: no convergence after 3 steps"),
        (("--class-weight", "7=2"), 2, "there is no class '7'"),
        (("--class-weight", "1=0"), 2, "one weight, above 0"),
        (("--class-weight", "1=2,"), 2, "takes LABEL=W"),
        (("--tune-steps", 3), 2, "goes with --optimize"),
        (("--optimize", "--kernel", "linear", "--cost", "fixed(1)"), 2, "nothing to move"),
    ],
)
def test_refusals(mercer, arguments, status, words):
    data = table(mercer, "d.csv", *blobs(90, 3))
    assert words in mercer("svc", data, *arguments, status=status, ranks=2, timeout=30).error


def test_a_kernel_swamped_by_rounding_is_refused(mercer):
    x, y = blobs(90, 2)
    data = table(mercer, "d.csv", x + 1.7e9, y)
    run = mercer(
        "svc", data, "--kernel", "poly(degree=2)", *UNIT_COST, status=4, ranks=3, timeout=30
    )
    assert "rounding errors" in run.error and "--standardize" in run.error


def test_a_wide_sparse_file_fits_in_little_memory(mercer):
    """20,000 rows, 50 of a million indices in each. The tube holds all rows but every hundredth."""
    rng = np.random.default_rng(0)
    indices = np.arange(50) * 20_000 + rng.integers(20_000, size=(20_000, 50))
    indices[-1, -1] = 10**6 - 1
    y = np.where(np.arange(20_000) % 100 == 0, 5, 0)
    lines = [
        f"{label} {':1 '.join(map(str, row))}:1\n"
        for label, row in zip(y, (indices + 1).tolist(), strict=True)
    ]
    train, test = mercer.write("d.svm", "".join(lines)), mercer.write("t.svm", "".join(lines[:300]))
    options = ("--kernel", "linear", "--tolerance", 0.1, "--epsilon", 2.4, "--memory", "2G")
    run = mercer("svr", train, *UNIT_COST, *options, "--test", test, *OUT)
    assert run.report["d"] == 10**6
    assert np.abs(run.table[:, 0] - y[:300]).max() <= 2.5
    assert (run.table[::100, 0] > 2.5).all()
