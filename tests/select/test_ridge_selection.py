"""Cross-validation and the choice of lambda in krr, against real refits in NumPy."""

import re
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from scipy.optimize import minimize

LIST = [float(f"{value:.2g}") for value in np.logspace(-4, 2, 30)]  # long enough to decompose
OUTPUTS = ("--cv-out", "cv.csv", "--out", "p.csv", "--report", "r.json", "--tune-once")


def joined(values):
    return ",".join(map(str, values))


def rbf(a, b, length=1.0):
    return np.exp(-0.5 * (((a[:, None] - b[None]) / length) ** 2).sum(axis=2))


def refit(k, y, w, lam, intercept, train):
    """The predictions on all rows of a fit to those in `train` that have a target."""
    train = train & ~np.isnan(y)
    system = k[np.ix_(train, train)] + np.diag(lam / w[train])
    if not intercept:
        return k[:, train] @ np.linalg.solve(system, y[train])
    ones = np.ones((train.sum(), 1))
    solution = np.linalg.solve(np.block([[system, ones], [ones.T, 0]]), np.append(y[train], 0))
    return k[:, train] @ solution[:-1] + solution[-1]


def held_out(k, y, w, lam, intercept, folds):
    result = np.empty(len(y))
    for fold in np.unique(folds):
        result[folds == fold] = refit(k, y, w, lam, intercept, folds != fold)[folds == fold]
    return result


def pooled(values, w):
    present = ~np.isnan(values)
    return np.average(values[present], weights=w[present])


def check_against_refits(mercer, run, k, ys, w, lambdas, intercept, folds, tolerance=1e-9):
    """Each target's lambda, held-out predictions, errors and final fit."""
    cv, fitted = (mercer.frame(name).filter(like="prediction") for name in ("cv.csv", "p.csv"))
    report = {key: np.atleast_1d(value) for key, value in run.report.items()}
    for t, y in enumerate(ys.T):
        trials = {lam: held_out(k, y, w, lam, intercept, folds) for lam in lambdas}
        errors = {lam: np.sqrt(pooled((y - p) ** 2, w)) for lam, p in trials.items()}
        best = min(errors, key=errors.get)
        whole = refit(k, y, w, best, intercept, np.ones(len(y), bool))
        assert report["lambda"][t] == best
        assert report["cv_rmse"][t] == pytest.approx(errors[best], rel=tolerance)
        assert report["cv_mae"][t] == pytest.approx(pooled(abs(y - trials[best]), w), rel=tolerance)
        assert report["residual"][t] < 1e-8
        np.testing.assert_allclose(cv.iloc[:, t], trials[best], rtol=0, atol=tolerance)
        np.testing.assert_allclose(fitted.iloc[:, t], whole, rtol=0, atol=tolerance)


def sample(n, targets=1, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (n, 2))
    noise = np.geomspace(0.05, 1, targets) * rng.standard_normal((n, targets))
    return rng, x, np.sin(2 * x[:, :1]) + x[:, 1:] + 1 + noise


def write_xy(mercer, x, y):
    return mercer.write("d.csv", np.column_stack([x, y]))


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_known_leave_one_out(mercer, ranks):
    mercer.write("t.csv", "x,y\n0,1\n1,2\n2,4\n")
    run = mercer(
        "krr", "t.csv", "--kernel", "rbf(l=1)", "--lambda", 0.1, "--cv-out", "-", ranks=ranks
    )
    np.testing.assert_allclose(run.table[:, 0], [0.3493026415, 2.4549232421, 1.1295138381], 1e-9)


@pytest.mark.parametrize(
    ("lambdas", "groups", "intercept", "ranks", "shape"),
    [
        ([0.03], 0, True, 3, ("--block", 5)),
        ([0.03], 4, True, 4, ("--block", 7)),
        ([1, 0.01, 0.1], 0, False, 2, ("--grid", "2x1", "--block", 4)),
        ([1, 0.01, 0.1], 17, False, 1, ()),
        (LIST, 0, True, 4, ("--block", 6)),
        (LIST, 0, False, 1, ()),
        (LIST, 3, True, 3, ("--grid", "3x1", "--block", 5)),
        (LIST, 11, False, 2, ()),
    ],
)
def test_weights_and_missing_targets(mercer, lambdas, groups, intercept, ranks, shape):
    rng, x, ys = sample(43, targets=3)
    w = rng.uniform(0.2, 3, len(x))
    folds = rng.integers(groups, size=len(x)) if groups else np.arange(len(x))
    ys[rng.random(len(x)) < 0.25, 1] = np.nan
    mercer.write("d.csv", np.column_stack([x, ys, w, folds]), "a,b,y1,y2,y3,w,g")
    run = mercer(
        *("krr", "d.csv", "--kernel", "rbf(l=1)", "--target", "y1,y2,y3", "--weights", "w"),
        *("--missing", "drop", "--lambda", joined(lambdas), *OUTPUTS, *shape),
        *("--fold-column" if groups else "--drop", "g"),
        "--intercept" if intercept else "--no-intercept",
        ranks=ranks,
    )
    assert run.report["solver"] == ("eigen" if lambdas is LIST else "cholesky")
    check_against_refits(mercer, run, rbf(x, x), ys, w, lambdas, intercept, folds)


@pytest.mark.parametrize(("lambdas", "ranks"), [([0.1], 3), (LIST, 2)])
def test_large_and_small_folds_together(mercer, lambdas, ranks):
    rng, x, y = sample(540)
    folds = rng.permutation(np.repeat([0, 1, 2, 3, 4], [3, 260, 146, 1, 130]))
    mercer.write("d.csv", np.column_stack([x, folds, y]), "a,b,g,y")
    run = mercer(
        *("krr", "d.csv", "--kernel", "rbf(l=1)", "--fold-column", "g", "--intercept"),
        *("--lambda", joined(lambdas), *OUTPUTS),
        ranks=ranks,
    )
    check_against_refits(mercer, run, rbf(x, x), y, np.ones(540), lambdas, True, folds, 1e-8)


@pytest.mark.parametrize("ranks", [1, 4])
def test_more_targets_than_rows(mercer, ranks):
    _, x, ys = sample(5, targets=8, seed=3)
    run = mercer(
        *("krr", write_xy(mercer, x, ys), "--kernel", "rbf(l=2)", "--target", "3-10"),
        *("--no-intercept", "--lambda", joined(LIST), *OUTPUTS),
        ranks=ranks,
    )
    assert len(set(run.report["lambda"])) > 1
    check_against_refits(mercer, run, rbf(x, x, 2), ys, np.ones(5), LIST, False, np.arange(5))


def test_auto_finds_the_best_round_number(mercer):
    _, x, ys = sample(40, targets=2)
    command = ("krr", write_xy(mercer, x, ys), "--kernel", "rbf(l=1)", "--target", "3-4")
    command += ("--no-intercept",)
    run = mercer(*command, "--lambda", "auto", *OUTPUTS, "--plot", "e.svg", ranks=2)
    lattice = [float(f"{digit}e{power}") for digit in (1, 2, 5) for power in range(-6, 4)]
    check_against_refits(mercer, run, rbf(x, x), ys, np.ones(40), lattice, False, np.arange(40))
    assert "error against lambda" in "".join(ET.parse(mercer.path("e.svg")).getroot().itertext())

    default = mercer(*command, "--solver", "cg", "--report", "r.json", "--plot", "e.svg")
    assert default.report["lambda"] == run.report["lambda"]
    assert default.report["solver"] == "cg"
    assert "against lambda" not in mercer.path("e.svg").read_text()


def test_default_lambda_comes_from_a_sample(mercer):
    _, x, y = sample(2300)
    command = ("krr", write_xy(mercer, x, y), "--kernel", "rbf(l=1)", "--report", "r.json")
    run = mercer(*command, "--no-intercept", "--cv-out", "cv.csv", ranks=2)
    assert "sample of 2000 rows" in run.stderr
    assert f"lambda: {run.report['lambda']:g}" in run.stderr
    inverse = np.linalg.inv(rbf(x, x) + run.report["lambda"] * np.eye(len(x)))
    expected = y - inverse @ y / np.diag(inverse)[:, None]
    np.testing.assert_allclose(mercer.read("cv.csv"), expected, rtol=0, atol=1e-7)
    assert run.report["cv_rmse"] < 0.053  # the noise is 0.05


@pytest.mark.parametrize(("rows", "words"), [(10, "rare has values on no"), (150, "only one row")])
def test_a_target_too_rare_for_the_sample(mercer, rows, words):
    _, x, y = sample(300)
    rare = np.where(np.arange(300) < 2, y[:, 0], np.nan)
    data = mercer.write("d.csv", np.c_[x[:, 0], y[:, 0], rare], "x,y,rare")
    command = ("krr", data, "--target", "y,rare", "--missing", "drop")
    error = mercer(*command, "--tune-rows", rows, "--optimize", ranks=3, status=3).error
    assert f"sample of {rows} rows" in error
    assert words in error
    assert "--lambda auto" in error
    mercer(*command, "--lambda", "auto")


def test_classes_share_a_lambda(mercer):
    _, x, y = sample(36)
    labels = np.digitize(y[:, 0], [0, 2])
    run = mercer(
        *("krr", write_xy(mercer, x, labels), "--kernel", "rbf(l=1)", "--classify"),
        *("--intercept", "--lambda", joined(LIST), *OUTPUTS),
        ranks=3,
    )
    signs = np.where(labels == np.arange(3)[:, None], 1.0, -1.0)
    k, w, folds = rbf(x, x), np.ones(36), np.arange(36)
    trials = {lam: np.array([held_out(k, s, w, lam, True, folds) for s in signs]) for lam in LIST}
    best = min(LIST, key=lambda lam: ((trials[lam] - signs) ** 2).sum())
    winners = trials[best].argmax(axis=0)
    assert run.report["lambda"] == best
    assert run.report["cv_rmse"] == pytest.approx(np.sqrt(((trials[best] - signs) ** 2).mean()))
    assert run.report["cv_accuracy"] == pytest.approx((winners == labels).mean())
    np.testing.assert_array_equal(mercer.read("cv.csv")[:, 0], winners)


def test_seeded_folds_are_even_and_the_same_on_any_ranks(mercer):
    """With K = I, a held-out prediction is the mean of the other folds, which names the fold."""
    y = np.random.default_rng(1).standard_normal(23)
    command = ("krr", write_xy(mercer, 100 * np.arange(23), y), "--kernel", "rbf(l=1)")
    command += ("--intercept", "--lambda", 1, "--folds", 4, "--cv-out", "-")
    one = mercer(*command).table[:, 0]
    _, folds, sizes = np.unique(one.round(10), return_inverse=True, return_counts=True)
    assert sorted(sizes) == [5, 6, 6, 6]
    np.testing.assert_allclose(one, [y[folds != fold].mean() for fold in folds], atol=1e-12)
    np.testing.assert_allclose(mercer(*command, ranks=3).table[:, 0], one, atol=1e-12)
    assert not np.allclose(mercer(*command, "--seed", 1).table[:, 0], one)


def test_folds_are_stratified(mercer):
    """With K = I and ten rows of each class, even folds leave every held-out value at 0."""
    run = mercer(
        *("krr", write_xy(mercer, 100 * np.arange(20), np.arange(20) // 10), "--classify"),
        *("--kernel", "rbf(l=1)", "--intercept", "--lambda", 1, "--folds", 5, "--report", "r.json"),
        ranks=3,
    )
    assert run.report["cv_rmse"] == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("lambdas", [[0.1, 7, 1], LIST])
def test_constant_target_ties_to_the_largest_lambda(mercer, lambdas):
    _, x, _ = sample(21)
    data = write_xy(mercer, x, np.full(21, 0.1))
    run = mercer("krr", data, "--intercept", "--lambda", joined(lambdas), *OUTPUTS, ranks=2)
    assert (run.report["lambda"], run.report["cv_rmse"]) == (max(lambdas), 0)
    np.testing.assert_array_equal(mercer.read("p.csv"), 0.1)


def test_indefinite_lambdas_are_skipped(mercer):
    k = np.array([[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]])  # its least eigenvalue is -0.8
    y = np.array([[1.0], [2], [4]])
    command = ("krr", mercer.write("k.csv", k), "--kernel", "precomputed")
    command += ("--target-file", mercer.write("y.csv", y), *OUTPUTS, "--no-intercept", "--lambda")
    for lambdas in ([0.5, 1, 3], LIST):
        run = mercer(*command, joined(lambdas), ranks=2)
        assert "not positive definite" in run.stderr
        usable = [lam for lam in lambdas if lam > 0.8]
        check_against_refits(mercer, run, k, y, np.ones(3), usable, False, np.arange(3))
    assert mercer(*command, "auto").report["lambda"] > 0.8
    for lambdas in ([0.1, 0.5], LIST[:15]):
        assert "positive definite" in mercer(*command, joined(lambdas), status=4).error


def test_a_missed_tolerance_is_solved_again(mercer):
    _, x, y = sample(30)
    run = mercer("krr", write_xy(mercer, x, y), "--tolerance", 1e-18, status=4)
    assert "solver: cholesky" in run.stderr
    assert "--tolerance" in run.error


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (("--target", "y", "--folds", 1), 2, "at least 2"),
        (("--target", "y", "--folds", 5), 2, "only 4"),
        (("--target", "y", "--fold-column", "one"), 3, "one value"),
        (("--target", "y,rare", "--fold-column", "g", "--missing", "drop"), 3, "without fold 1"),
        (("--target=y,rare", "--fold-column=g", "--missing", "drop", "--tune-once"), 3, "one fold"),
        (("--target", "y", "--tune-rows", 3), 2, "--optimize"),
    ],
)
def test_refusals(mercer, options, status, words):
    rare = ["1", "2", "", ""] if "--missing" in options else "1234"
    rows = [f"{i},{i * i},7,{i // 2},{rare[i]}\n" for i in range(4)]
    mercer.write("d.csv", "x,y,one,g,rare\n" + "".join(rows))
    assert words in mercer("krr", "d.csv", *options, status=status, ranks=2).error


def test_one_row_needs_no_lambda(mercer):
    run = mercer("krr", mercer.write("d.csv", "x,y\n1,4\n"), "--out", "-", ranks=2)
    assert run.table[0, 0] == pytest.approx(4)
    assert "give --lambda" in run.stderr


def leave_one_out_error(x, y, length, lam):
    inverse = np.linalg.inv(rbf(x, x, length) + lam * np.eye(len(x)))
    return np.sqrt(np.mean((inverse @ y / np.diag(inverse)) ** 2))


def length_in(run):
    return float(run.report["kernel"].removeprefix("rbf(l=").removesuffix(")"))


def test_tuning_reaches_the_best_of_a_grid(mercer):
    _, x, y = sample(60)
    command = ("krr", write_xy(mercer, x, y), "--kernel", "rbf(l=0.3)", "--report", "r.json")
    command += ("--no-intercept",)
    run = mercer(*command, "--optimize", ranks=2)
    reached = leave_one_out_error(x, y[:, 0], length_in(run), run.report["lambda"])
    grid = [(length, lam) for length in np.geomspace(0.3, 3, 15) for lam in np.logspace(-6, 0, 15)]
    assert run.report["cv_rmse"] == pytest.approx(reached, rel=1e-7)
    assert reached <= 1.001 * min(leave_one_out_error(x, y[:, 0], *point) for point in grid)

    fixed = mercer(*command, "--optimize", "--lambda", "fixed(0.3)", "--tune-steps", 6)
    assert fixed.report["lambda"] == 0.3
    assert fixed.report["evaluations"] <= 6
    assert fixed.report["cv_rmse"] < leave_one_out_error(x, y[:, 0], 0.3, 0.3)


def lengths_in(report):
    return np.array(re.findall(r"[\d.]+(?:e.\d+)?", report["kernel"]), dtype=float)


def test_lengths_for_each_feature_end_at_one_minimum_on_any_ranks(mercer):
    _, x, y = sample(60)
    command = ("krr", write_xy(mercer, x, y), "--kernel", "rbf(l=ard)", "--report", "r.json")
    command += ("--no-intercept",)
    runs = [mercer(*command, "--optimize", ranks=ranks).report for ranks in (1, 3)]
    best = minimize(
        lambda p: np.log(leave_one_out_error(x / np.exp(p[:2]), y[:, 0], 1, np.exp(p[2]))),
        np.log([*lengths_in(runs[0]), runs[0]["lambda"]]),
        method="Nelder-Mead",
        options={"xatol": 1e-5, "fatol": 1e-10},
    )
    for run in runs:
        assert run["evaluations"] < 60
        assert run["cv_rmse"] == pytest.approx(np.exp(best.fun), rel=1e-6)
        np.testing.assert_allclose([*lengths_in(run), run["lambda"]], np.exp(best.x), 0.01)


def test_lengths_for_several_targets_end_where_their_best_lambdas_leave_no_slope(mercer):
    _, x, ys = sample(60, targets=2)
    command = ("krr", write_xy(mercer, x, ys), "--target", "3-4", "--kernel", "rbf(l=ard)")
    run = mercer(*command, "--no-intercept", "--optimize", "--report", "r.json", ranks=2)

    def error(lengths):
        pairs = zip(ys.T, run.report["lambda"], strict=True)
        return np.prod([leave_one_out_error(x / lengths, y, 1, lam) for y, lam in pairs])

    for change in [1.01, 1], [0.99, 1], [1, 1.01], [1, 0.99]:
        assert error(lengths_in(run.report)) < error(lengths_in(run.report) * change)


def test_tuning_on_a_sample_with_several_targets(mercer):
    _, x, ys = sample(150, targets=2)
    run = mercer(
        *("krr", write_xy(mercer, x, ys), "--target", "3-4", "--kernel", "rbf(l=0.1)"),
        *("--no-intercept", "--optimize", "--tune-rows", 70, *OUTPUTS),
        ranks=3,
    )
    assert "tuned on 70 rows" in run.stderr
    assert 0.5 < length_in(run) < 4
    assert run.report["lambda"][0] < run.report["lambda"][1]
    for y, lam, error in zip(ys.T, run.report["lambda"], run.report["cv_rmse"], strict=True):
        assert error == pytest.approx(leave_one_out_error(x, y, length_in(run), lam), rel=1e-7)


def test_centres_choose_on_held_out_rows(mercer):
    _, x, y = sample(200, targets=2)
    y = y[:, 1]
    command = ("krr", write_xy(mercer, x, y), "--kernel", "rbf(l=0.7)", "--centers", 25)
    command += ("--no-intercept", "--tolerance", 1e-9, *OUTPUTS, "--model", "m.h5")
    run = mercer(*command, "--lambda", "auto", ranks=3)
    mercer("info", "m.h5", "--coefficients", "c.csv")
    centres = mercer.read("c.csv")[:, :2]
    cross, own = rbf(x, centres, 0.7), rbf(centres, centres, 0.7)

    def predict(held, lam):
        kept = cross[~held]
        return cross[held] @ np.linalg.solve(kept.T @ kept + lam * own, kept.T @ y[~held])

    cv = mercer.read("cv.csv")[:, 0]
    held = ~np.isnan(cv)
    lattice = [float(f"{digit}e{power}") for digit in (1, 2, 5) for power in range(-4, 2)]
    errors = {lam: np.sqrt(np.mean((predict(held, lam) - y[held]) ** 2)) for lam in lattice}
    assert held.sum() == 40
    assert run.report["cv_rmse"] == pytest.approx(min(errors.values()), rel=1e-3)
    np.testing.assert_allclose(cv[held], predict(held, run.report["lambda"]), atol=1e-6)

    folds = np.arange(200) % 3
    mercer.write("d.csv", np.column_stack([x, folds, y]))
    run = mercer(*command, "--lambda", "0.1,1", "--fold-column", 3, ranks=2)
    for fold in range(3):
        expected = predict(folds == fold, run.report["lambda"])
        np.testing.assert_allclose(mercer.read("cv.csv")[folds == fold, 0], expected, atol=1e-6)


@pytest.mark.parametrize("ranks", [1, 3])
def test_centres_keep_the_larger_lambda_where_the_error_has_levelled_off(mercer, ranks):
    """The two folds hold the same rows, so the held-out error falls with lambda for ever."""
    _, x, y = sample(100)
    rows = [np.column_stack([x, np.full(100, fold), y]) for fold in (0, 1)]
    mercer.write("d.csv", np.vstack(rows))
    command = ("krr", "d.csv", "--kernel", "rbf(l=1)", "--centers", 6, "--no-intercept")
    command += ("--fold-column", 3, "--tolerance", 1e-10, *OUTPUTS, "--model", "m.h5")
    run = mercer(*command, "--lambda", "1,1e-3,1e-6", ranks=ranks)
    mercer("info", "m.h5", "--coefficients", "c.csv")
    centres = mercer.read("c.csv")[:, :2]
    cross, own = rbf(x, centres), rbf(centres, centres)

    def error(lam):
        fitted = cross @ np.linalg.solve(cross.T @ cross + lam * own, cross.T @ y)
        return np.sqrt(np.mean((fitted - y) ** 2))

    assert 1e-10 < error(1e-3) / error(1e-6) - 1 < 1e-5
    assert run.report["lambda"] == 1e-3
    assert run.report["cv_rmse"] == pytest.approx(error(1e-3), rel=1e-9)


def test_wheat_traits_with_gaps(mercer, shared_data):
    import pandas as pd

    table = pd.read_csv(shared_data / "wheat_Y.csv")
    traits = ["env1", "env2", "env4", "env5"]
    gaps = np.random.default_rng(0).random((len(table), 4)) < 0.15
    gaps[gaps.all(axis=1), 0] = False
    table[traits] = table[traits].mask(gaps)
    table.to_csv(mercer.path("y.csv"), index=False)
    run = mercer(
        *("krr", shared_data / "wheat_A.csv", "--kernel", "precomputed", "--target-file", "y.csv"),
        *("--target", joined(traits), "--id", "line", "--fold-column", "fold", "--missing", "drop"),
        *("--join", "none", "--intercept", "--lambda", "1,2,5", *OUTPUTS),
        ranks=2,
    )
    assert list(mercer.frame("cv.csv")["line"]) == list(table["line"])
    k = np.loadtxt(shared_data / "wheat_A.csv", delimiter=",", skiprows=1)
    ys, w, folds = table[traits].to_numpy(), np.ones(len(k)), table["fold"].to_numpy()
    check_against_refits(mercer, run, k, ys, w, [1, 2, 5], True, folds, 1e-8)


def test_qm7_laplacian_takes_its_length_from_l1_distances(mercer, shared_data):
    run = mercer(
        *("krr", shared_data / "qm7_coulomb.csv.gz", "--target", "energy"),
        *(
            "--kernel",
            "laplacian(l=median)",
            "--lambda",
            1e-8,
            "--train-rows",
            1000,
            "--holdout",
            0.2,
            "--report",
            "r.json",
        ),
    )
    assert 13 < run.report["test"]["mae"] < 19


def test_tuning_an_indefinite_kernel_keeps_clear_of_its_pole(mercer):
    _, x, y = sample(50)
    run = mercer(
        "krr",
        write_xy(mercer, x, y),
        "--kernel",
        "sigmoid",
        "--optimize",
        "--report",
        "-",
        "--no-standardize",
        "--no-intercept",
    )
    gamma, coef0 = map(float, re.findall(r"=([^,)]+)", run.report["kernel"]))
    least = np.linalg.eigvalsh(np.tanh(gamma * x @ x.T + coef0))[0]
    assert run.report["lambda"] >= -1.99 * least > 0
