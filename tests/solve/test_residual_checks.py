"""Answers are right, or fail their own check with advice that works."""

import re

import numpy as np
import pytest
from sklearn.svm import SVR, OneClassSVM
from support.ridge_reference import rbf, smooth_table, solve_ridge

SHOW = ("--out", "-", "--report", "r.json")


def advised(error, option):
    return float(re.search(rf"{option} (\S+) or more", error)[1])


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_large_residual_names_a_lambda_that_works(mercer, ranks):
    x, y = smooth_table(60, features=1)
    mercer.write("d.npy", np.c_[x, y])
    words = ("krr", "d.npy", "--kernel", "rbf(l=3)", "--intercept", *SHOW, "--lambda")
    penalty = advised(mercer(*words, 1e-13, ranks=ranks, status=4).error, "--lambda")
    run = mercer(*words, penalty, ranks=ranks)
    assert "warning" not in run.stderr
    alpha, b = solve_ridge(rbf(x, x, 3), y, penalty, intercept=True)
    np.testing.assert_allclose(run.table, y - penalty * alpha, atol=1e-4)
    assert run.report["intercept"] == pytest.approx(b[0], rel=1e-2)


def test_a_written_tolerance_binds_a_direct_solve(mercer):
    mercer.write("d.npy", np.hstack(smooth_table(60, features=1)))
    words = ("krr", "d.npy", "--kernel", "rbf(l=3)", "--intercept", *SHOW, "--lambda")
    error = mercer(*words, 1e-9, "--tolerance", 1e-10, status=4).error
    assert (
        mercer(*words, advised(error, "--lambda"), "--tolerance", 1e-10).report["residual"] < 1e-10
    )
    assert mercer(*words, 1e-13, "--tolerance", 0.5).report["residual"] > 1e-4


@pytest.mark.parametrize("mean", ["constant", "zero"])
def test_a_large_mean_does_not_hide_the_residual(mercer, mean):
    x, y = smooth_table(60, features=1)
    mercer.write("d.npy", np.c_[x, y + 1000])
    words = ("gp", "d.npy", "--kernel", "1*rbf(l=1)", "--mean", mean, "--noise")
    mercer(*words, advised(mercer(*words, 1e-13, status=4).error, "--noise"))


def test_dependent_centers_refuse_a_lambda_below_their_floor(mercer):
    x, y = smooth_table(2000, features=1)
    mercer.write("d.npy", np.c_[x, y])
    words = ("krr", "d.npy", "--centers", 100, *SHOW, "--kernel")
    error = mercer(*words, "rbf(l=1)", "--lambda", 1e-11, ranks=3, status=4).error
    penalty = advised(error, "--lambda")
    exact = y - penalty * solve_ridge(rbf(x, x), y, penalty)[0]
    fitted = mercer(*words, "rbf(l=1)", "--lambda", penalty).table
    assert np.sqrt(np.mean((fitted - exact) ** 2)) < 0.01
    # Exactly dependent centres hide nothing.
    line = x * np.linalg.lstsq(x, y, rcond=None)[0]
    np.testing.assert_allclose(mercer(*words, "linear", "--lambda", 1e-11).table, line, atol=1e-4)


def timed_rows(rows=40):
    """Seconds from about 0, a second feature, and a target."""
    rng = np.random.default_rng(0)
    x = np.c_[rng.integers(-50, 50, rows), rng.normal(size=rows)]
    return x, 0.05 * x[:, 0] + np.sin(x[:, 1]) + 0.3 * rng.normal(size=rows)


UNIX_TIME = np.array([1.7e9, 0])
SUM = "2*linear(cols=[t]) + rbf(l=20)"


@pytest.mark.parametrize(
    ("words", "kernel", "classes", "ranks"),
    [
        ("krr --intercept", "linear", 0, 1),
        ("krr --intercept --lambda 0.1", SUM, 0, 3),
        ("gp --mean constant --noise 0.1", SUM, 0, 3),
        ("svr --tolerance 1e-7", "poly(degree=1,gamma=0.1)", 0, 1),
        ("quantile", "linear", 0, 1),
        ("huber", SUM, 0, 1),
        ("svc --tolerance 1e-7", SUM, 4, 3),
        ("logistic", "linear", 3, 1),
        ("fisher", "linear", 2, 1),
        ("kpca --drop y", SUM, 0, 3),
    ],
)
def test_a_linear_kernel_does_not_mind_the_origin(mercer, words, kernel, classes, ranks):
    x, y = timed_rows()
    x -= x.mean(axis=0).round()
    if classes:
        y = y.argsort().argsort() * classes // len(y)
    mercer.write("near.csv", np.c_[x, y], header="t,u,y")
    mercer.write("far.csv", np.c_[x + UNIX_TIME, y], header="t,u,y")
    command, *options = *words.split(), "--kernel", kernel, "--no-standardize", *SHOW
    near = mercer(command, "near.csv", *options)
    far = mercer(command, "far.csv", *options, "--model", "m.h5", ranks=ranks)
    assert "centred" in far.stderr and "centred" not in near.stderr
    np.testing.assert_allclose(far.table, near.table, atol=1e-4)
    saved = mercer("predict", "m.h5", "far.csv", "--out", "-")
    np.testing.assert_allclose(saved.table, near.table, atol=1e-4)


def test_the_intercept_and_centres_keep_the_inputs_units(mercer):
    x, y = timed_rows()
    mercer.write("d.csv", np.c_[x + UNIX_TIME, y], header="t,u,y")
    slopes, intercept = np.split(np.linalg.lstsq(np.c_[x, np.ones(40)], y, rcond=None)[0], [2])
    expected = pytest.approx(intercept[0] - slopes @ UNIX_TIME, rel=1e-4)
    words = ("d.csv", "--kernel", "3*linear", "--model", "m.h5", "--report", "r.json")
    gp = mercer("gp", *words, "--noise", 1e-3, "--mean", "constant").report
    assert gp["intercept"] == expected
    assert gp["fixed_effects"][0]["estimate"] == expected
    assert (
        mercer("krr", *words, "--lambda", 1e-3, "--intercept", ranks=3).report["intercept"]
        == expected
    )
    mercer("info", "m.h5", "--coefficients", "c.csv")
    centres = np.loadtxt(mercer.path("c.csv"), delimiter=",", skiprows=1)[:, :2]
    np.testing.assert_allclose(centres, x + UNIX_TIME, rtol=0, atol=1e-6)


def test_each_pair_of_classes_reports_its_intercept_in_the_inputs_units(mercer):
    x, y = timed_rows()
    classes = y.argsort().argsort() // 10

    def intercepts(origin):
        mercer.write("d.csv", np.c_[x + np.array([origin, 0]), classes], header="t,u,y")
        words = ("--kernel", "linear", "--cost", 0.1, "--tolerance", 1e-8, "--report", "r.json")
        return np.array(mercer("svc", "d.csv", *words).report["intercept"])

    step = intercepts(100) - intercepts(0)
    np.testing.assert_allclose(intercepts(1e6), intercepts(0) + 1e4 * step, rtol=1e-4)


@pytest.mark.parametrize(
    "words",
    [
        "krr --kernel linear --lambda 1",
        "krr --kernel poly(degree=2) --lambda 1 --intercept",
        "krr --kernel linear(cols=[t])*rbf(l=median,cols=[u]) --lambda 1 --intercept",
        "gp --kernel linear --mean average --noise 0.1",
        "kpca --kernel poly(degree=2) --drop y",
    ],
)
def test_a_kernel_that_minds_the_origin_is_not_centred(mercer, words):
    x, y = timed_rows()
    mercer.write("d.csv", np.c_[x + 1000 * UNIX_TIME, y], header="t,u,y")
    assert "--standardize" in mercer(*words.split(), "d.csv", status=4).error
    mercer(*words.split(), "d.csv", "--standardize")


def test_a_chosen_scaling_saves_a_kernel_that_minds_the_origin(mercer):
    x, y = timed_rows()
    mercer.write("d.csv", np.c_[x + 1000 * UNIX_TIME, y], header="t,u,y")
    words = ("krr", "d.csv", "--kernel", "poly(degree=2)", *SHOW)
    assert "too few digits" in mercer(*words, "--no-standardize", status=4).error
    run = mercer(*words)
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    penalty = run.report["lambda"]
    alpha = solve_ridge((z @ z.T / 2 + 1) ** 2, y[:, None], penalty, intercept=True)[0]
    np.testing.assert_allclose(run.table, y[:, None] - penalty * alpha, atol=1e-5)


def test_no_lambda_is_chosen_where_one_feature_drowns_another(mercer):
    x, y = timed_rows()
    mercer.write("d.csv", np.c_[x * [1e6, 1] + UNIX_TIME, y], header="t,u,y")
    words = ("krr", "d.csv", "--kernel", "linear", "--intercept", *SHOW)
    assert "too few digits" in mercer(*words, "--no-standardize", ranks=3, status=4).error
    design = np.c_[x, np.ones(len(x))]
    line = design @ np.linalg.lstsq(design, y, rcond=None)[0]
    np.testing.assert_allclose(mercer(*words).table[:, 0], line, atol=0.1)


def test_kpca_refuses_a_length_that_leaves_no_digits(mercer):
    mercer.write("d.npy", smooth_table(30)[0])
    for length in 1e7, 1e12:
        error = mercer("kpca", "d.npy", "--kernel", f"rbf(l={length})", ranks=3, status=4).error
        assert "a shorter length" in error
    far = mercer("kpca", "d.npy", "--kernel", "rbf(l=1e4)", *SHOW).table
    linear = mercer("kpca", "d.npy", "--kernel", "linear", *SHOW).table
    np.testing.assert_allclose(1e4 * far, linear, atol=1e-4)


@pytest.mark.parametrize(("sizes", "ranks"), [((54, 26), 1), ((54, 26), 3), ((41, 26, 13), 3)])
def test_decisions_without_information_give_the_classes_shares(mercer, sizes, ranks):
    x = np.random.default_rng(0).normal(size=(80, 4))
    mercer.write("d.npy", np.c_[x, np.repeat(range(len(sizes)), sizes)])
    words = ("--kernel", "rbf(gamma=2500)", "--cost", 100, "--probability", *SHOW)
    run = mercer("svc", "d.npy", *words, ranks=ranks)
    assert np.all(np.array(run.report["platt_slope"]) == 0)
    np.testing.assert_allclose(run.table[:, -len(sizes) :] - np.divide(sizes, 80), 0, atol=0.01)


@pytest.mark.parametrize(("unit", "ranks"), [(1e-3, 1), (1e-9, 3), (1e15, 1)])
def test_svr_does_not_mind_the_targets_unit(mercer, unit, ranks):
    x, y = smooth_table(80)
    exact = SVR(gamma=0.5, epsilon=0.01, tol=1e-9).fit(x, y[:, 0]).predict(x)
    mercer.write("d.npy", np.c_[x, unit * y])
    words = ("--kernel", "rbf(l=1)", "--cost", unit, "--epsilon", 0.01 * unit, *SHOW)
    run = mercer("svr", "d.npy", *words, ranks=ranks)
    np.testing.assert_allclose(run.table[:, 0] / unit, exact, atol=2e-3)


def test_oneclass_does_not_mind_the_kernels_unit(mercer):
    x, _ = smooth_table(80)
    exact = OneClassSVM(gamma=0.5, nu=0.2, tol=1e-9).fit(x).decision_function(x)
    words = ("--kernel", "1e-6*rbf(l=1)", "--nu", 0.2, *SHOW)
    run = mercer("oneclass", mercer.write("d.npy", x), *words)
    np.testing.assert_allclose(1e6 * run.table[:, 1], exact, atol=2e-3)


@pytest.mark.parametrize(
    ("words", "idle"),
    [
        ("krr --centers 5", "--preconditioner rows"),
        ("krr --solver cholesky", "--max-iterations 5"),
        ("fisher --solver cholesky", "--max-iterations 5"),
        ("huber --solver mixed", "--preconditioner low-rank"),
        ("logistic", "--preconditioner low-rank"),
    ],
)
def test_a_solver_option_without_effect_is_refused(mercer, words, idle):
    mercer.write("d.npy", np.c_[smooth_table(30)[0], np.arange(30) % 3])
    error = mercer(*words.split(), "d.npy", *idle.split(), status=2).error
    assert f"leave out {idle.split()[0]}" in error


def test_a_loss_without_a_minimum_is_refused(mercer):
    x, _ = smooth_table(60, features=2)
    centre = np.eye(60) - 1 / 60
    most_negative = np.linalg.eigh(centre @ np.tanh(2 * x @ x.T - 1) @ centre)[1][:, 0]
    words = ("huber", mercer.write("d.npy", np.c_[x, most_negative]), "--lambda", 100, "--kernel")
    assert "no minimum" in mercer(*words, "sigmoid(gamma=2,coef0=-1)", ranks=3, status=4).error
    mercer(*words, "rbf")


@pytest.mark.parametrize("command", ["krr --lambda 0.1", "huber", "gp --noise 0.1 --mean-only"])
def test_a_preconditioner_selects_the_solver_that_uses_it(mercer, command):
    words = (*command.split(), mercer.write("d.npy", np.hstack(smooth_table(60))), *SHOW)
    direct = mercer(*words).table
    run = mercer(*words, "--preconditioner", "rows")
    assert run.report["solver"] == "cg"
    np.testing.assert_allclose(run.table, direct, atol=1e-5)


@pytest.mark.parametrize("ranks", [1, 3])
def test_brownian_is_doubted_only_on_negative_features(mercer, ranks):
    x = np.random.default_rng(0).uniform(0, 1, 40)
    words = ("svr", "d.npy", "--kernel", "brownian")
    mercer.write("d.npy", np.c_[x, x**2])
    assert "Mercer" not in mercer(*words, ranks=ranks).stderr
    x[-1] = -0.5
    mercer.write("d.npy", np.c_[x, x**2])
    assert mercer(*words, ranks=ranks).stderr.count("may not be a Mercer") == 1


@pytest.mark.parametrize("words", ["krr --intercept", "huber --lambda 1e4,1e5"])
def test_a_useless_fit_is_not_blamed_on_a_chosen_penalty(mercer, words):
    mercer.write("d.npy", np.random.default_rng(0).normal(size=(300, 2)))
    stderr = mercer(*words.split(), "d.npy", "--kernel", "linear").stderr
    assert "say little of the target" in stderr
    assert "smaller --lambda" not in stderr


@pytest.mark.parametrize("ranks", [1, 3])
def test_centred_terms_add_up_with_the_reported_intercept(mercer, ranks):
    x, y = smooth_table(40, features=2)
    far = np.add(x, [2000, 500])
    mercer.write("d.csv", np.c_[far, y], header="a,b,y")
    kernel = "2*linear(cols=[a]) + 1*linear(cols=[b]) + 1*rbf(l=1)"
    words = ("--kernel", kernel, "--mean", "constant", "--noise", 0.1, "--model", "m.h5")
    run = mercer("gp", "d.csv", *words, "--terms", *SHOW, ranks=ranks)
    assert "centred" in run.stderr
    k = 2 * np.outer(x[:, 0], x[:, 0]) + np.outer(x[:, 1], x[:, 1]) + rbf(x, x, 1)
    slopes = [2, 1] * (solve_ridge(k, y, 0.1, intercept=True)[0][:, 0] @ x)
    np.testing.assert_allclose(run.table[:, 3:5], far * slopes, atol=1e-6)
    total = run.report["fixed_effects"][0]["estimate"] + run.table[:, 3:].sum(axis=1)
    np.testing.assert_allclose(total, run.table[:, 0], atol=1e-6)
    again = mercer("predict", "m.h5", "d.csv", "--terms", ranks=2).table
    np.testing.assert_allclose(again, run.table, atol=1e-6)
