"""Cross-validation and tuning of `logistic`, `huber` and `fisher`, against refits in NumPy."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

RBF = ("--kernel", "rbf(gamma=0.5)")
FOLDS = ("--fold-column", "fold", "--weights", "w", "--cv-out", "cv.csv", "--report", "r.json")
FOLDS += ("--tune-once",)  # test_leaks.py has the scores without it


def features(x):
    """Coordinates in which the kernel is a dot product."""
    values, vectors = np.linalg.eigh(np.exp(-0.5 * ((x[:, None] - x) ** 2).sum(axis=2)))
    return vectors * np.sqrt(values.clip(0))


def minimise(phi, loss, width, ridge):
    """The values at all rows of the functions that minimise loss + ridge |f|^2."""
    design = np.c_[phi, np.ones(len(phi))]

    def objective(flat):
        c = flat.reshape(-1, width)
        penalised = np.r_[c[:-1], np.zeros((1, width))]
        total, slopes = loss(design @ c)
        gradient = design.T @ slopes + 2 * ridge * penalised
        return total + ridge * np.sum(penalised**2), gradient.ravel()

    options = {"gtol": 1e-10, "ftol": 0, "maxiter": 5000}
    start = np.zeros(design.shape[1] * width)
    best = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    return design @ best.x.reshape(-1, width)


def table(mercer, classes, rows=47, seed=0):
    rng = np.random.default_rng(seed)
    x, w, fold = rng.normal(size=(rows, 2)), rng.uniform(0.5, 2, rows), rng.integers(0, 3, rows)
    if classes:
        y = np.arange(rows) % classes
        x += 1.2 * np.c_[np.cos(2 * y), np.sin(2 * y)]
    else:
        y = np.sin(2 * x[:, 0]) + 0.1 * rng.normal(size=rows) + 9 * (rng.random(rows) < 0.1)
    mercer.write("d.csv", np.c_[x, w, fold, y], header="a,b,w,fold,y")
    return x, y, w, fold


def held_out_log_probabilities(x, y, w, fold, ridge):
    classes = y.max() + 1
    result = np.empty((len(y), classes))

    def widen(values):
        return np.c_[np.zeros(len(y)), values] if classes == 2 else values

    for k in set(fold):
        weights = w * (fold != k)

        def loss(values, weights=weights):
            log_p = log_softmax(widen(values), axis=1)
            slopes = weights[:, None] * (np.exp(log_p) - np.eye(classes)[y])
            return -weights @ log_p[np.arange(len(y)), y], slopes[:, -values.shape[1] :]

        values = minimise(features(x), loss, 1 if classes == 2 else classes, ridge)
        result[fold == k] = log_softmax(widen(values), axis=1)[fold == k]
    return result


@pytest.mark.parametrize(("classes", "ranks"), [(2, 3), (4, 2)])
def test_logistic_takes_the_lambda_with_the_least_held_out_log_loss(mercer, classes, ranks):
    x, y, w, fold = table(mercer, classes)
    run = mercer("logistic", "d.csv", *RBF, *FOLDS, "--lambda=0.002,20,0.2", ranks=ranks)
    log_p = {ridge: held_out_log_probabilities(x, y, w, fold, ridge) for ridge in (0.002, 0.2, 20)}
    losses = {r: -np.average(p[np.arange(len(y)), y], weights=w) for r, p in log_p.items()}
    assert run.report["lambda"] == min(losses, key=losses.get) == 0.2
    assert run.report["cv_log_loss"] == pytest.approx(losses[0.2], rel=1e-6)
    written = mercer.read("cv.csv")
    np.testing.assert_allclose(written[:, 1:], np.exp(log_p[0.2]), atol=1e-6)
    assert run.report["cv_accuracy"] == pytest.approx(np.average(written[:, 0] == y, weights=w))
    assert "bound" not in run.stderr


def test_huber_holds_out_folds_by_its_own_loss(mercer):
    x, y, w, fold = table(mercer, 0)
    run = mercer("huber", "d.csv", *RBF, *FOLDS, "--lambda=30,0.1", "--delta=0.3", ranks=4)

    def huber(values, weights):
        error = values[:, 0] - y
        clipped = error.clip(-0.3, 0.3)
        return weights @ (clipped * (2 * error - clipped)), 2 * (weights * clipped)[:, None]

    expected = np.empty((len(y), 1))
    for k in range(3):
        values = minimise(features(x), lambda v, k=k: huber(v, w * (fold != k)), 1, 0.1)
        expected[fold == k] = values[fold == k]
    np.testing.assert_allclose(mercer.read("cv.csv"), expected, atol=1e-5)
    assert run.report["cv_loss"] == pytest.approx(huber(expected, w)[0] / w.sum(), rel=1e-6)
    assert "lambda ended on its lower bound, 0.1" in run.stderr


def test_fisher_holds_out_folds_as_real_fits_do(mercer):
    x, y, w, fold = table(mercer, 3)
    mercer("fisher", "d.csv", *RBF, *FOLDS, "--lambda=0.1", ranks=3)
    mercer.write("rest.csv", np.c_[x, w, y][fold != 1], header="a,b,w,y")
    mercer.write("held.csv", x[fold == 1], header="a,b")
    alone = mercer("fisher", "rest.csv", *RBF, "--weights=w", "--lambda=0.1", "--test=held.csv",
                   "--out=-")  # fmt: skip
    np.testing.assert_allclose(mercer.read("cv.csv")[fold == 1], alone.table, atol=1e-8)


@pytest.mark.parametrize("command", ["logistic", "fisher"])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_class_that_is_held_out_whole_is_missed(mercer, command, classes):
    x, y, w, _ = table(mercer, classes)
    fold = np.where(y == 0, 0, np.arange(len(y)) // classes % 2)
    mercer.write("d.csv", np.c_[x, w, fold, y], header="a,b,w,fold,y")
    mercer(command, "d.csv", *RBF, *FOLDS, "--lambda=0.1")
    written = mercer.read("cv.csv")
    assert np.isfinite(written).all()
    assert (written[y == 0, 0] != 0).all()
    assert np.mean(written[fold == 1, 0] == y[fold == 1]) > 0.6


def test_huber_is_tuned_alike_in_any_units(mercer):
    x, y, _, _ = table(mercer, 0, rows=80)
    reports = []
    for unit in (1e-6, 1e6):
        mercer.write("d.npy", np.c_[x, unit * y])
        reports.append(mercer("huber", "d.npy", "--optimize", "--folds=3",
                              "--report", "-").report)  # fmt: skip
    small, large = reports
    assert large["delta"] == pytest.approx(1e12 * small["delta"], rel=0.3)
    assert large["cv_mae"] == pytest.approx(1e12 * small["cv_mae"], rel=0.01)
    assert large["cv_mae"] < 0.75e6 * np.mean(abs(y - np.median(y)))


def test_fixed_values_stay_and_auto_beats_its_neighbours(mercer):
    table(mercer, 0)
    common = ("huber", "d.csv", *RBF, *FOLDS)
    tuned = mercer(*common, "--lambda=fixed(0.5)", "--delta=fixed(2)", "--optimize").report
    assert (tuned["lambda"], tuned["delta"]) == (0.5, 2)
    assert tuned["kernel"] != "rbf(gamma=0.5)"
    auto = mercer(*common, "--lambda=auto").report
    for factor in (0.1, 10):
        assert (
            mercer(*common, "--lambda", factor * auto["lambda"]).report["cv_loss"] > auto["cv_loss"]
        )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--lambda 0,1", "above 0"),
        ("--lambda auto --folds 1", "at least 2"),
        ("--kernel linear --lambda fixed(1) --optimize", "nothing to move"),
    ],
)
def test_bad_requests_are_refused(mercer, options, words):
    table(mercer, 2)
    assert words in mercer("logistic", "d.csv", *options.split(), status=2).error
