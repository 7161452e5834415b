"""No held-out row is scored by a fit, or by parameters, that have seen it or its twin."""

import numpy as np
import pandas as pd
import pytest
from support.ridge_reference import rbf, smooth_table, solve_ridge

RBF = ("--kernel", "rbf(l=1)")
CV = ("--cv-out", "cv.csv", "--report", "r.json")
LAMBDAS = [0.001, 0.03, 1, 30]
LISTED = ("--lambda", ",".join(map(str, LAMBDAS)))


def repeated_table(seed=0):
    """Forty rows of noise, of which some are there up to four times. `source` says which."""
    rng = np.random.default_rng(seed)
    distinct = pd.DataFrame(rng.normal(size=(40, 3)), columns=["a", "b", "y"])
    source = rng.permutation(np.repeat(np.arange(40), rng.integers(1, 5, 40)))
    return distinct.iloc[source].reset_index(drop=True), source


def held_rows(mercer, *words, ranks=1):
    mercer(*words, "--holdout", 0.3, "--holdout-out", "h.csv", ranks=ranks)
    return mercer.frame("h.csv").row.to_numpy() - 1


def assert_whole(held, groups):
    assert 0 < len(held) < len(groups)
    assert set(groups[held]).isdisjoint(np.delete(groups, held))


def refits(k, y, penalty, folds, among=None):
    """Each fold's predictions from a ridge fit with an intercept to the others `among` the rows."""
    among = np.ones(len(y), bool) if among is None else among
    result = np.full(len(y), np.nan)
    for fold in np.unique(folds[among]):
        fit, held = among & (folds != fold), among & (folds == fold)
        alpha, b = solve_ridge(k[np.ix_(fit, fit)], y[fit, None], penalty, intercept=True)
        result[held] = (k[np.ix_(held, fit)] @ alpha + b)[:, 0]
    return result


def best_lambda(k, y, folds, among=None):
    return min(LAMBDAS, key=lambda v: np.nanmean((refits(k, y, v, folds, among) - y) ** 2))


@pytest.mark.parametrize(
    "form", ["csv", "npy", "libsvm", "classes", "target file", "matrix", "term"]
)
def test_holdout_keeps_identical_rows_together(mercer, form):
    table, source = repeated_table()
    words = ["krr", "d.csv", "--lambda", 1]
    if form == "classes":
        table["y"], words = np.where(table.y > 0, "up", "down"), ["svc", "d.csv"]
    if form == "npy":
        words[1] = mercer.write("d.npy", table.to_numpy())
    if form == "libsvm":
        rows = [f"{y} 1:{a} 900:{b}\n" for a, b, y in table.to_numpy()]
        words[1] = mercer.write("d.svm", "".join(rows))
    if form in ("matrix", "term"):
        x = table[["a", "b"]].to_numpy()
        mercer.write("k.npy", x @ x.T + 1)
    if form == "matrix":
        words = ["krr", "k.npy", "--kernel", "precomputed"]
    if form == "term":
        words += ["--kernel", "precomputed(file=k.npy)"]
    if form in ("target file", "matrix"):
        words += ["--target-file", mercer.write("y.csv", table.pop("y").to_csv(index=False))]
    mercer.write("d.csv", table.to_csv(index=False))
    held = held_rows(mercer, *words)
    assert_whole(held, source)
    assert abs(len(held) - 0.3 * len(table)) <= 2.5  # half a group
    assert list(held_rows(mercer, *words, ranks=3)) == list(held)


def test_ids_do_not_tell_identical_rows_apart_and_split_rows_does(mercer):
    table, source = repeated_table()
    mercer.write("d.csv", table.rename(index=lambda i: f"r{i}").to_csv())
    assert_whole(held_rows(mercer, "krr", "d.csv"), source)
    held = held_rows(mercer, "krr", "d.csv", "--split", "rows")
    assert len(held) == round(0.3 * len(table))
    assert set(source[held]) & set(np.delete(source, held))


def test_a_point_with_identical_rows_is_not_split_by_its_targets(mercer):
    rng = np.random.default_rng(1)
    cell = rng.integers(30, size=400)
    mercer.write("d.csv", np.c_[cell % 5, cell // 5, rng.random(400) < 0.5], "a,b,y")
    assert_whole(held_rows(mercer, "svc", "d.csv", ranks=2), cell)


@pytest.mark.parametrize("ranks", [1, 3])
def test_holdout_keeps_the_groups_of_the_fold_column_together(mercer, ranks):
    rng = np.random.default_rng(2)
    patient = rng.integers(20, size=120)
    table = pd.DataFrame(rng.normal(size=(120, 2)), columns=["a", "y"])
    table.insert(0, "patient", [f"p{k}" for k in patient])
    mercer.write("d.csv", table.to_csv(index=False))
    held = held_rows(mercer, "krr", "d.csv", "--fold-column", "patient", "--lambda", 1, ranks=ranks)
    assert_whole(held, patient)


@pytest.mark.parametrize(
    ("words", "status"),
    [(("--holdout", 0.3, "--fold-column", "g"), 3), (("--drop", "g", "--folds", 5), 2)],
)
def test_too_few_groups_are_refused_and_split_rows_gets_past(mercer, words, status):
    mercer.write("d.csv", "x,g,y\n" + "0,a,1\n1,b,2\n3,b,0\n" * 10)
    command = ("krr", "d.csv", "--lambda", 1, *words)
    assert "--split rows" in mercer(*command, status=status, ranks=2).error
    mercer(*command, "--split", "rows")


@pytest.mark.parametrize(("lambdas", "ranks"), [(("--lambda", 0.03), 3), (LISTED, 1), ((), 2)])
def test_leave_one_out_leaves_out_every_copy(mercer, lambdas, ranks):
    table, source = repeated_table()
    mercer.write("d.csv", table.to_csv(index=False))
    run = mercer("krr", "d.csv", *RBF, "--intercept", *lambdas, *CV, ranks=ranks)
    x, y = table[["a", "b"]].to_numpy(), table.y.to_numpy()
    expected = refits(rbf(x, x), y, run.report["lambda"], source)
    np.testing.assert_allclose(mercer.read("cv.csv")[:, 0], expected, atol=1e-8)
    assert run.report["cv_rmse"] == pytest.approx(np.sqrt(np.mean((expected - y) ** 2)))
    if lambdas is LISTED:
        assert run.report["lambda"] == best_lambda(rbf(x, x), y, source)


def test_a_few_distinct_rows_still_choose_a_lambda_that_fits(mercer):
    mercer.write("d.csv", "a,b,y\n" + "0,0,0\n0,1,1\n1,0,1\n1,1,0\n" * 10)
    predictions = mercer("krr", "d.csv", "--intercept", "--out", "-").table[:4, 0]
    np.testing.assert_allclose(predictions, [0, 1, 1, 0], atol=0.01)


@pytest.mark.parametrize(
    "words", [("krr", "--lambda", 1e-6), ("gp", "--noise", 1e-6), ("svr", "--cost", 1000)]
)
def test_folds_keep_identical_rows_together(mercer, words):
    table, source = repeated_table()
    mercer.write("d.csv", table.to_csv(index=False))
    command = (words[0], "d.csv", "--kernel", "rbf(l=0.1)", *words[1:], "--folds", 4, *CV)
    honest = mercer(*command, ranks=3).report["cv_rmse"]
    assert mercer.frame("cv.csv").prediction.groupby(source).std().max() < 1e-6
    assert honest > 0.9 * table.y.std()
    assert mercer(*command).report["cv_rmse"] == pytest.approx(honest, rel=1e-3)
    assert mercer(*command, "--split", "rows").report["cv_rmse"] < 0.7 * honest


@pytest.mark.parametrize(("groups", "ranks"), [(4, 1), (5, 3), (23, 2)])
def test_ridge_chooses_lambda_again_without_each_fold(mercer, groups, ranks):
    x, y = smooth_table(70, seed=4)
    y = y[:, 0] + np.random.default_rng(0).normal(size=70) * 0.3
    folds = np.arange(70) * 3 % groups
    mercer.write("d.csv", np.c_[x, folds, y], "a,b,c,g,y")
    command = ("krr", "d.csv", *RBF, "--intercept", *LISTED, "--fold-column", "g", *CV)
    run = mercer(*command, ranks=ranks)
    k, expected, chosen = rbf(x, x), np.empty(70), set()
    for round_ in range(min(groups, 10)):
        unseen = folds % 10 == round_
        penalty = best_lambda(k, y, folds, ~unseen)
        expected[unseen] = refits(k, y, penalty, folds)[unseen]
        chosen.add(penalty)
    assert len(chosen) > 1, "the test needs folds that disagree"
    np.testing.assert_allclose(mercer.read("cv.csv")[:, 0], expected, atol=1e-9)
    assert run.report["cv_mae"] == pytest.approx(np.mean(abs(expected - y)))
    assert run.report["lambda"] == best_lambda(k, y, folds)


SEARCH = ("--optimize", "--tune-steps", 12)
TIGHT = ("--tolerance", 1e-9)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("krr", ("--intercept", *SEARCH)),
        ("krr", ("--classify", "--lambda", "auto")),
        ("gp", ("--mean", "constant")),
        ("gp", ("--mean", "constant", *SEARCH)),
        ("huber", (*LISTED, *TIGHT)),
        ("logistic", (*LISTED, *TIGHT)),
        ("fisher", LISTED),
    ],
)
def test_a_folds_predictions_are_those_of_a_run_without_it(mercer, command, words):
    x, y = smooth_table(60, seed=5)
    classes = command in ("logistic", "fisher") or "--classify" in words
    table = pd.DataFrame(x, columns=list("abc"))
    table["g"] = np.arange(60) * 7 % 3
    table["y"] = np.digitize(y[:, 0], [-0.4, 0.4]) if classes else y[:, 0]
    options = (*RBF, *words, "--fold-column", "g")
    mercer(command, mercer.write("d.csv", table.to_csv(index=False)), *options, *CV, ranks=2)
    mercer.write("rest.csv", table[table.g != 1].to_csv(index=False))
    mercer.write("fold.csv", table[table.g == 1].to_csv(index=False))
    alone = mercer(command, "rest.csv", *options, "--test", "fold.csv", "--out", "-").frame
    nested = mercer.frame("cv.csv")[table.g == 1].reset_index(drop=True)
    shared = [name for name in nested if not name.startswith("component")]
    np.testing.assert_allclose(nested[shared], alone[shared], atol=1e-4)


@pytest.mark.parametrize(
    "words",
    [
        ("krr", "--intercept", "--folds", 5),
        ("krr", "--intercept"),
        ("gp", "--folds", 5),
        ("gp",),
    ],
)
def test_tuning_finds_no_skill_in_noise(mercer, words):
    table = np.random.default_rng(3).normal(size=(60, 21))
    mercer.write("d.csv", table)
    kernel = f"rbf(l={[6] * 20})"  # from this start, tuning fits the noise well
    command = (words[0], "d.csv", "--kernel", kernel, "--optimize", *words[1:], *CV)

    def correlation(*more):
        run = mercer(*command, *more)
        assert "upper bound" not in run.stderr
        return np.corrcoef(mercer.read("cv.csv")[:, 0], table[:, -1])[0, 1]

    assert correlation() < 0.25 < 0.4 < correlation("--tune-once")


@pytest.mark.parametrize("command", ["krr", "svr", "logistic"])
def test_the_report_says_whether_a_search_converged(mercer, command):
    x, y = smooth_table(40)
    mercer.write("d.csv", np.c_[x, y > 0])
    assert mercer(command, "d.csv", "--report", "-").report["converged"] is True
    cut = mercer(command, "d.csv", "--optimize", "--tune-steps", 2, "--report", "-")
    assert cut.report["converged"] is False


NEARBY = ("gp", "--neighbors", 4, "--trend", "a")


@pytest.mark.parametrize(
    ("words", "ranks"),
    [
        ((*NEARBY, "--noise", 0.1), 3),
        ((*NEARBY, "--exact-mean"), 1),
        ((*NEARBY, "--optimize"), 1),
        (("svr", "--kernel", "linear", "--optimize", "--tune-steps", 8), 1),
    ],
)
def test_a_folds_targets_do_not_move_its_predictions(mercer, words, ranks):
    x, y = smooth_table(80, features=2)
    held = x[:, 0] > 0
    found = []
    for targets in (y[:, 0], np.where(held, 50 * y[::-1, 0], y[:, 0])):
        mercer.write("d.csv", np.c_[x, held, targets], header="a,b,g,y")
        mercer(words[0], "d.csv", *words[1:], "--fold-column", "g", *CV, ranks=ranks)
        found.append(mercer.frame("cv.csv")[held])
    np.testing.assert_allclose(*found, atol=1e-9)


@pytest.mark.parametrize("words", ["krr", "huber --lambda auto"])
def test_one_row_outside_a_fold_is_refused_with_advice_that_works(mercer, words):
    job = (*words.split(), mercer.write("d.npy", np.hstack(smooth_table(3))), "--folds", 2)
    assert "--tune-once" in mercer(*job, ranks=3, status=3).error
    mercer(*job, "--tune-once")


def test_a_kernel_of_no_variance_leaves_held_out_deviations_of_zero(mercer):
    rng = np.random.default_rng(0)
    mercer.write("d.csv", np.c_[rng.normal(size=(40, 2)), rng.uniform(0.3, 2, 40)], "x,y,w")
    fit = ("--weights", "w", "--kernel", "fixed(0)*linear", "--noise", 0.3, "--folds", 3)
    fit += ("--mean", "average")
    mercer("gp", "d.csv", *fit, *CV)
    np.testing.assert_allclose(mercer.frame("cv.csv")["std"], 0, atol=1e-7)
