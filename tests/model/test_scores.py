"""The scores of test and held-out rows, --holdout-out, and the warning for a useless fit."""

import csv

import numpy as np
import pytest

USELESS = "better than a constant"


def records(mercer, name):
    with mercer.path(name).open(newline="") as file:
        return list(csv.DictReader(file))


def column(rows, name):
    return np.array([row[name] for row in rows], dtype=float)


def write_classes(mercer, classes, rows=150):
    rng = np.random.default_rng(0)
    y = rng.integers(0, classes, rows)
    x = (y + rng.normal(size=rows)).round(0)  # few values, so that scores tie
    lines = (f'"id, {i}",{x[i]},{"abc"[y[i]]}\n' for i in range(rows))
    mercer.write("d.csv", "name,x,kind\n" + "".join(lines))
    return y


@pytest.mark.parametrize(
    ("command", "classes", "ranks"), [("logistic", 2, 3), ("logistic", 3, 1), ("svc", 2, 2)]
)
def test_a_classifiers_scores_are_those_of_its_held_out_rows(mercer, command, classes, ranks):
    y = write_classes(mercer, classes)
    options = "--id name --holdout 0.4 --split rows --holdout-out h.csv --report r.json"
    test = mercer(command, "d.csv", *options.split(), ranks=ranks).report["test"]
    rows = records(mercer, "h.csv")
    assert list(rows[0])[:4] == ["row", "name", "kind", "prediction"]
    numbers = column(rows, "row").astype(int) - 1
    assert len(rows) == test["rows"] == 60
    assert [row["name"] for row in rows] == [f"id, {i}" for i in sorted(numbers)]
    truth = y[numbers]
    assert [row["kind"] for row in rows] == ["abc"[c] for c in truth]

    confusion = np.zeros((classes, classes), dtype=int)
    np.add.at(confusion, (truth, ["abc".index(row["prediction"]) for row in rows]), 1)
    assert test["confusion"] == confusion.tolist()
    assert test["classes"] == list("abc"[:classes])
    assert ("auc" in test, "log_loss" in test) == (classes == 2, command == "logistic")
    if command == "logistic":
        own = [float(row[f"probability_{row['kind']}"]) for row in rows]
        assert test["log_loss"] == pytest.approx(-np.mean(np.log(own)), rel=1e-12)
    if classes == 2:
        value = column(rows, "decision" if command == "svc" else "probability_b")
        wins = np.sign(value[truth == 1, None] - value[truth == 0])
        assert (wins == 0).any()
        assert test["auc"] == pytest.approx((wins.mean() + 1) / 2, rel=1e-12)


def write_wave(mercer, unit=1.0, name="d.npy", seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-3, 3, (120, 1))
    y = unit * (np.sin(x[:, 0]) + 0.2 * rng.normal(size=120))
    return mercer.write(name, np.c_[x, y]), y


def test_a_quantile_is_scored_by_pinball_loss_and_coverage(mercer):
    data, y = write_wave(mercer)
    options = "--tau 0.8 --holdout 0.5 --holdout-out h.npy --model m.h5 --report r.json"
    test = mercer("quantile", data, *options.split(), ranks=2).report["test"]
    row, observed, predicted = mercer.read("h.npy").T
    np.testing.assert_array_equal(observed, y[row.astype(int) - 1])
    excess = observed - predicted
    assert test["pinball"] == pytest.approx(np.mean(np.maximum(0.8 * excess, -0.2 * excess)))
    assert test["coverage"] == np.mean(excess <= 0)
    assert "pinball" in mercer("predict", "m.h5", data).stderr


def test_held_out_rows_need_a_holdout(mercer):
    data, _ = write_wave(mercer)
    assert "goes with --holdout" in mercer("krr", data, "--holdout-out=h.csv", status=2).error


@pytest.mark.parametrize(
    ("command", "written"),
    [("svr", "--cost=1"), ("huber", "--lambda=1e9"), ("quantile", "--lambda=1")],
)
def test_a_constant_fit_names_its_cure(mercer, command, written):
    data = write_wave(mercer, 1e5)[0]
    stderr = mercer(command, data, "--kernel=rbf(l=median)", written, "--quiet", ranks=2).stderr
    assert stderr.count(USELESS) == 1
    assert f"leave out --kernel and {written.split('=')[0]} " in stderr
    assert USELESS not in mercer(command, data).stderr


def test_a_classifier_that_always_answers_alike_is_warned_of(mercer):
    write_classes(mercer, 3)
    assert USELESS not in mercer("logistic", "d.csv", "--id=name").stderr
    assert USELESS in mercer("logistic", "d.csv", "--id=name", "--lambda=1e6").stderr


def test_a_fit_that_only_remembers_its_rows_is_warned_of(mercer):
    data, test = write_wave(mercer)[0], write_wave(mercer, name="t.npy", seed=1)[0]
    run = mercer("krr", data, "--kernel=rbf(l=1e-6)", "--lambda=1e-3", "--test", test)
    assert f"hardly {USELESS} on the test rows" in run.stderr
