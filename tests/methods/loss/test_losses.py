"""`logistic` and `huber`, against scikit-learn, a general optimiser and their own optimality."""

import h5py
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel

RBF = ("--kernel", "rbf(gamma=0.5)")
WRITTEN = ("--lambda", 1, "--delta", 1)


def blobs(rows, classes, seed=0, gap=1.0):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    return rng.normal(size=(rows, 3)) + gap * rng.normal(size=(classes, 3))[y], y


def coefficients(mercer, name="m.h5"):
    with h5py.File(mercer.path(name)) as file:
        alpha = file["coefficients"][:]
    return alpha.reshape(len(alpha), -1)


@pytest.mark.parametrize(("classes", "ranks"), [(2, 1), (2, 3), (3, 2), (6, 4)])
def test_linear_logistic_is_scikit_learns(mercer, classes, ranks):
    x, y = blobs(151, classes)
    weights = np.random.default_rng(1).integers(0, 4, len(y))
    mercer.write("d.csv", np.c_[x, weights, y], header="a,b,c,w,y")
    options = "--kernel linear --lambda 0.3 --weights w --block 16 --out - --report r.json"
    run = mercer("logistic", "d.csv", *options.split(), ranks=ranks)
    peer = LogisticRegression(C=1 / 0.6, solver="newton-cg", tol=1e-8).fit(x, y, weights)
    assert list(run.frame) == ["prediction"] + [f"probability_{c}" for c in range(classes)]
    np.testing.assert_allclose(run.table[:, 1:], peer.predict_proba(x), atol=1e-6)
    np.testing.assert_array_equal(run.table[:, 0], peer.predict(x))
    loss = -weights @ peer.predict_log_proba(x)[np.arange(len(y)), y]
    assert run.report["objective"] == pytest.approx(loss + 0.3 * np.sum(peer.coef_**2), rel=1e-9)
    assert run.report["residual"] <= 1e-8
    assert run.report["iterations"] <= 10


@pytest.mark.parametrize(
    ("rows", "classes", "ridge", "gap", "ranks", "solver"),
    [
        (300, 2, 0.01, 1, 2, "cg"),
        (300, 2, 0.01, 1, 3, "mixed"),
        (60, 2, 1e-9, 20, 1, "auto"),  # separable: the curvature nearly vanishes
        (60, 3, 1e-9, 20, 2, "auto"),
        (300, 12, 0.01, 1, 3, "cg"),  # more rows than the preconditioner's rank
        (2, 2, 0.1, 1, 4, "cholesky"),
        (3, 3, 0.1, 1, 4, "auto"),
    ],
)
def test_logistic_is_optimal(mercer, rows, classes, ridge, gap, ranks, solver):
    x, y = blobs(rows, classes, gap=gap)
    mercer.write("d.npy", np.c_[x, y])
    options = f"--lambda {ridge} --solver {solver} --model m.h5 --out - --report r.json"
    run = mercer("logistic", "d.npy", *RBF, *options.split(), ranks=ranks)
    alpha = coefficients(mercer)
    values = rbf_kernel(x, gamma=0.5) @ alpha + run.report["intercept"]
    p = softmax(np.c_[np.zeros(rows), values] if classes == 2 else values, axis=1)
    np.testing.assert_allclose(run.table[:, 1:], p, rtol=1e-8)
    slopes = (p - np.eye(classes)[y])[:, -alpha.shape[1] :]
    assert np.linalg.norm(slopes + 2 * ridge * alpha) <= 2e-6 * np.linalg.norm(slopes)
    assert np.abs(alpha.sum(axis=0)).max() <= 1e-8 * np.abs(alpha).sum()


def test_logistic_model_is_saved_and_far_rows_stay_finite(mercer):
    iris = mercer.root / "examples" / "iris.csv"
    fitted = mercer("logistic", iris, "--kernel", "linear", "--model", "m.h5", "--out", "-")
    again = mercer("predict", "m.h5", iris, ranks=3)
    assert "accuracy" in again.stderr
    assert list(again.frame["prediction"]) == list(fitted.frame["prediction"])
    np.testing.assert_allclose(again.frame.iloc[:, 1:], fitted.frame.iloc[:, 1:], rtol=1e-8)
    mercer.write("far.npy", np.array([[0, 0, 1e6, 1e6]]))
    assert list(mercer("predict", "m.h5", "far.npy").frame.iloc[0]) == ["virginica", 0, 0, 1]


def test_precomputed_and_sparse_inputs_give_the_same_fit(mercer):
    x, y = blobs(40, 3)
    mercer.write("d.npy", np.c_[x, y])
    mercer.write("k.npy", rbf_kernel(x, gamma=0.5))
    mercer.write("y.npy", y[:, None].astype(float))
    lines = (
        f"{t} 1:{a!r} 700:{b!r} 90000:{c!r}\n" for t, (a, b, c) in zip(y, x.tolist(), strict=True)
    )
    mercer.write("d.svm", "".join(lines))
    for command in ("logistic", "huber"):
        expected = mercer(command, "d.npy", *RBF, "--out", "-").table
        for data in (("d.svm", *RBF), ("k.npy", "--kernel", "precomputed", "--target-file=y.npy")):
            run = mercer(command, *data, "--out", "-", ranks=2)
            np.testing.assert_allclose(run.table, expected, atol=1e-7)


def huber_by_optimiser(kernel, y, weights, ridge, delta):
    """Minimises over the coordinates of f in an orthonormal basis."""
    values, vectors = np.linalg.eigh(kernel)
    features = np.c_[vectors * np.sqrt(values.clip(0)), np.ones(len(y))]

    def objective(c):
        error = features @ c - y
        clipped = error.clip(-delta, delta)
        penalised = np.r_[c[:-1], 0]
        total = weights @ (clipped * (2 * error - clipped)) + ridge * penalised @ penalised
        return total, 2 * features.T @ (weights * clipped) + 2 * ridge * penalised

    best = minimize(objective, np.zeros(len(y) + 1), jac=True, options={"gtol": 1e-10})
    return features @ best.x, best.fun


def outliers(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-3, 3, (rows, 1))
    y = np.sin(x[:, 0]) + 0.1 * rng.normal(size=rows) + 30 * (rng.random(rows) < 0.1)
    return x, y, rng.uniform(0.5, 2, rows)


@pytest.mark.parametrize(
    ("delta", "ridge", "ranks", "solver"),
    [(0.2, 0.1, 1, "auto"), (1e-3, 1e-3, 3, "cg"), (0.05, 1, 4, "mixed"), (1e3, 0.1, 2, "auto")],
)
def test_huber_is_a_general_optimisers(mercer, delta, ridge, ranks, solver):
    x, y, weights = outliers(70)
    mercer.write("d.csv", np.c_[x, weights, y], header="x,w,y")
    options = f"--lambda {ridge} --delta {delta} --solver {solver} --weights w --report r.json"
    run = mercer("huber", "d.csv", *RBF, *options.split(), "--out", "-", ranks=ranks)
    expected, objective = huber_by_optimiser(rbf_kernel(x, gamma=0.5), y, weights, ridge, delta)
    np.testing.assert_allclose(run.table[:, 0], expected, atol=1e-5)
    assert run.report["objective"] == pytest.approx(objective, rel=1e-9)
    assert run.report["iterations"] <= 20


def test_huber_with_every_row_on_the_linear_part(mercer):
    mercer.write("d.csv", "x,y\n0,-100\n1,100\n2,-100\n3,100\n")
    mercer("huber", "d.csv", *RBF, *WRITTEN, "--model", "m.h5", ranks=2)
    np.testing.assert_allclose(coefficients(mercer)[:, 0], [-1, 1, -1, 1], rtol=1e-8)


def test_huber_fits_each_target_alone_at_any_level(mercer):
    x, y, _ = outliers(31)
    holed = np.where(np.arange(31) < 4, np.nan, y)
    mercer.write("d.csv", np.c_[x, y, y + 1e9, holed, 0 * y + 7], header="x,a,b,c,d")
    mercer.write("short.csv", np.c_[x, y][4:], header="x,c")
    options = ("--target", "a,b,c,d", "--missing", "drop", "--model", "m.h5", "--report", "r.json")
    run = mercer("huber", "d.csv", *RBF, *WRITTEN, *options, ranks=2)
    assert max(run.report["residual"]) <= 1e-8
    all_four = mercer("predict", "m.h5", "d.csv", ranks=3).table
    np.testing.assert_allclose(all_four[:, 1] - 1e9, all_four[:, 0], atol=1e-6)
    alone = mercer("huber", "short.csv", *RBF, *WRITTEN, "--out", "-").table[:, 0]
    np.testing.assert_allclose(all_four[4:, 2], alone, atol=1e-7)
    np.testing.assert_array_equal(all_four[:, 3], 7)


@pytest.mark.parametrize(
    ("classes", "options", "status", "words"),
    [
        (2, "--max-iterations 1", 4, "more --max-iterations"),
        (3, "--max-iterations 1", 4, "more --max-iterations"),
        (3, "--solver cholesky", 2, "two classes only"),
        (3, "--solver cg --tolerance 1e-30", 4, "stalled"),
        (2, "--kernel sigmoid(gamma=2,coef0=-1) --lambda 1e-3", 4, "positive definite"),
        (3, "--kernel sigmoid(gamma=2,coef0=-1) --lambda 1e-3", 4, "mercer psd"),
    ],
)
def test_logistic_says_why_it_stops(mercer, classes, options, status, words):
    mercer.write("d.npy", np.c_[blobs(50, classes)])
    assert words in mercer("logistic", "d.npy", *options.split(), ranks=2, status=status).error
