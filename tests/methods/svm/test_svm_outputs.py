"""oneclass, balanced classes and probabilities, against LIBSVM (through scikit-learn) and NumPy."""

import itertools

import numpy as np
import pytest
from scipy import special
from sklearn.metrics import log_loss
from sklearn.svm import SVC, OneClassSVM
from test_svm import OUT, RBF, TIGHT, UNIT_COST, blobs, expansion, table


@pytest.mark.parametrize(("ranks", "nu", "rows"), [(1, 0.5, 100), (3, 0.13, 700)])
def test_oneclass_matches_libsvm(mercer, ranks, nu, rows):
    x, _ = blobs(rows, 2)
    w = np.random.default_rng(1).uniform(0.2, 2, rows) if ranks > 1 else np.ones(rows)
    data = table(mercer, "d.csv", w, x)
    options = ("--nu", nu, "--weights", 1, "--model", "m.h5")
    run = mercer("oneclass", data, *RBF, *TIGHT, *OUT, *options, ranks=ranks)
    peer = OneClassSVM(nu=nu, gamma=0.5, tol=1e-8).fit(x, sample_weight=w)
    expected = peer.decision_function(x)
    np.testing.assert_allclose(run.table[:, 1], expected, atol=1e-4)
    np.testing.assert_array_equal(run.table[:, 0], np.where(run.table[:, 1] > 0, 1, -1))
    np.testing.assert_array_equal(expansion(mercer)[0], x[peer.support_])
    assert expansion(mercer)[1].sum() == pytest.approx(nu * w.sum(), rel=1e-12)
    assert run.report["outliers"] == (peer.dual_coef_[0] == w[peer.support_]).sum()
    np.testing.assert_allclose(mercer("predict", "m.h5", data).table[:, 1], expected, atol=1e-4)


def test_oneclass_at_the_ends_of_nu(mercer):
    data = mercer.write("d.csv", "x\n0\n1\n")
    run = mercer("oneclass", data, "--kernel", "linear", "--nu", 1, *OUT, ranks=3)
    np.testing.assert_array_equal(run.table, [[-1, -1], [-1, 0]])
    assert "at most 1" in mercer("oneclass", data, "--nu", 1.5, status=2).error


def test_balanced_weights_count_the_rows_of_each_fit(mercer):
    x, y = blobs(300, 5)
    y = np.minimum(y, 2)
    groups = (np.arange(300) % np.where(y == 0, 5, 2) == 0).astype(int)
    options = ("--class-weight", "balanced", *UNIT_COST, "--fold-column", 1, "--cv-out", "cv.csv")
    run = mercer("svc", table(mercer, "d.csv", groups, x, y), *RBF, *TIGHT, *OUT, *options, ranks=2)
    peer = SVC(gamma=0.5, tol=1e-8, class_weight="balanced")
    np.testing.assert_array_equal(run.table[:, 0], peer.fit(x, y).predict(x))
    np.testing.assert_allclose(run.report["class_weights"], peer.class_weight_)
    held_out = mercer.frame("cv.csv").prediction
    for out in groups == 0, groups == 1:
        np.testing.assert_array_equal(held_out[out], peer.fit(x[~out], y[~out]).predict(x[out]))


def test_the_sigmoid_is_the_likeliest_for_held_out_decisions(mercer):
    """Five seeded folds are the same for --cv-out as for calibrating."""
    x, y = blobs(600, 2)
    w = np.random.default_rng(1).uniform(0.2, 2, len(y))
    arguments = ("svc", table(mercer, "d.csv", w, x, y), *RBF, *TIGHT, *UNIT_COST, "--weights", 1)
    held_out = mercer(*arguments, "--cv-out", "-").table[:, 1]
    run = mercer(*arguments, "--probability", *OUT, ranks=3)
    slope, offset = run.report["platt_slope"], run.report["platt_offset"]
    labels = np.where(y == 1, 301 / 302, 1 / 302)
    errors = special.expit(slope * held_out + offset) - labels
    np.testing.assert_allclose([w @ errors, w @ (errors * held_out)], 0, atol=1e-4)
    later = special.expit(slope * run.table[:, 1] + offset)
    np.testing.assert_allclose(run.table[:, 2:], np.column_stack([1 - later, later]), atol=1e-12)


def test_many_classes_couple_their_pairs(mercer):
    x, y = blobs(700, 4)
    train, test = table(mercer, "d.csv", x[:400], y[:400]), table(mercer, "t.csv", x[400:], y[400:])
    options = ("--probability", *UNIT_COST, "--model", "m.h5", "--test", test)
    run = mercer("svc", train, *RBF, *TIGHT, *OUT, *options, "--cv-out", "cv.csv", ranks=3)
    peer = SVC(gamma=0.5, tol=1e-8, probability=True, decision_function_shape="ovo", random_state=0)
    decisions = -peer.fit(x[:400], y[:400]).decision_function(x[400:])
    later = special.expit(run.report["platt_slope"] * decisions + run.report["platt_offset"])
    for found, pairs in zip(run.table[:20, 1:], later[:20], strict=True):
        misfit = np.zeros((6, 4))
        for pair, (a, b) in enumerate(itertools.combinations(range(4), 2)):
            misfit[pair, [a, b]] = pairs[pair], pairs[pair] - 1
        system = np.block([[misfit.T @ misfit, np.ones((4, 1))], [np.ones((1, 4)), 0]])
        np.testing.assert_allclose(found, np.linalg.solve(system, np.eye(5)[4])[:4], atol=1e-4)
    loss = log_loss(y[400:], peer.predict_proba(x[400:]))
    assert log_loss(y[400:], run.table[:, 1:]) == pytest.approx(loss, rel=0.03)
    held_out = mercer.frame("cv.csv")
    assert list(held_out) == ["prediction", *(f"probability_{c}" for c in range(4))]
    assert log_loss(y[:400], held_out.iloc[:, 1:]) == pytest.approx(loss, rel=0.25)
    np.testing.assert_allclose(mercer("predict", "m.h5", test).table, run.table, atol=1e-12)
    alone = mercer("svc", train, *RBF, *TIGHT, *OUT, *options)
    np.testing.assert_allclose(alone.table, run.table, atol=1e-6)


@pytest.mark.parametrize("text", ["0,0\n1,1\n", "0,0\n0,1\n0,2\n0,2\n"])
def test_probabilities_from_next_to_nothing(mercer, text):
    data = mercer.write("d.csv", "x,y\n" + text)
    found = mercer("svc", data, *RBF, "--probability", *OUT, ranks=3).table
    probabilities = found[:, 2:] if len(found) == 2 else found[:, 1:]
    assert (probabilities > 0).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("ranks", [1, 3])
def test_calibration_keeps_groups_whole(mercer, ranks):
    """Each subject has five like rows and a random class, so nothing beats a coin."""
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(80), 5)
    x = rng.normal(size=(80, 4))[subjects] + 0.01 * rng.normal(size=(400, 4))
    y = rng.integers(2, size=80)[subjects]
    data = mercer.write("d.npy", np.c_[subjects % 8, x, y])
    options = ("--cost", 100, "--fold-column", 1, "--probability", "--cv-out", "cv.csv")
    mercer("svc", data, *RBF, *options, ranks=ranks)
    assert log_loss(y, mercer.read("cv.csv")[:, -2:]) < 0.8


def test_a_fit_lost_to_the_largest_class_is_told_to_balance(mercer):
    rng = np.random.default_rng(0)
    y = np.arange(600) % 12 == 0
    data = mercer.write("d.npy", np.c_[rng.normal(size=(600, 2)) + 0.6 * y[:, None], y])
    assert "use --class-weight balanced" in mercer("svc", data).stderr
    assert "warning" not in mercer("svc", data, "--class-weight", "balanced").stderr
    assert "--class-weight" not in mercer("logistic", data, "--lambda", 1000).stderr


@pytest.mark.parametrize("sites", [1, 2])
def test_a_class_within_few_groups_is_still_calibrated(mercer, sites):
    y = np.arange(120) % 3
    x = 2.0 * np.eye(3)[y] + 0.3 * np.random.default_rng(0).normal(size=(120, 3))
    data = mercer.write("d.npy", np.c_[y + 3 * (np.arange(120) // 3 % sites), x, y])
    options = ("--fold-column", 1, "--probability", "--cv-out", "cv.csv")
    assert log_loss(y, mercer("svc", data, *RBF, *options, *OUT, ranks=2).table[:, -3:]) < 0.2
    if sites > 1:
        assert log_loss(y, mercer.read("cv.csv")[:, -3:]) < 0.2


@pytest.mark.parametrize("command", ["svc", "svr", "quantile", "oneclass"])
def test_a_checkpoint_is_taken_without_complaint(mercer, command):
    data = mercer.write("d.npy", np.c_[blobs(30, 2)])
    assert "cannot checkpoint" not in mercer(command, data, "--checkpoint", "ck").stderr
