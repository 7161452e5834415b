"""What svc, svr, quantile, huber, logistic and fisher make of the options that are left out."""

import shlex

import numpy as np
import pytest
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

REGRESSIONS = ["svr", "quantile", "huber"]
CLASSIFIERS = ["svc", "logistic", "fisher"]
PREDICT = ("--test", "t.npy", "--out", "-", "--report", "r.json")


def surface(mercer, rows, noise=0.2, seed=0):
    """Training points, their targets, and the truth at the points that it writes to t.npy.

    The features are in different units."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (rows + 500, 2))
    truth = np.sin(4 * x[:, 0]) + x[:, 1] ** 2
    x *= [1, 300]
    mercer.write("t.npy", x[rows:])
    return x[:rows], truth[:rows] + noise * rng.normal(size=rows), truth[rows:]


def fit(mercer, command, x, y, *options, ranks=1):
    return mercer(command, mercer.write("d.npy", np.c_[x, y]), *PREDICT, *options, ranks=ranks)


def rmse(run, truth):
    return np.sqrt(np.mean((run.table[:, 0] - truth) ** 2))


@pytest.mark.parametrize("command", REGRESSIONS)
@pytest.mark.parametrize("options", [(), ("--optimize",)])
def test_no_prediction_depends_on_the_unit_or_the_origin(mercer, command, options):
    x, y, truth = surface(mercer, 300)
    plain = fit(mercer, command, x, y, *options)
    assert rmse(plain, truth) < 0.1
    for unit, origin, ranks in (1e-6, 0.25, 1), (1e6, -3e9, 3):
        run = fit(mercer, command, x, unit * y + origin, *options, ranks=ranks)
        np.testing.assert_allclose((run.table - origin) / unit, plain.table, atol=1e-3)
        assert "warning" not in run.stderr


@pytest.mark.parametrize("command", REGRESSIONS)
def test_the_unit_need_not_be_a_power_of_ten(mercer, command):
    x, y, _ = surface(mercer, 150)
    celsius, fahrenheit = fit(mercer, command, x, y), fit(mercer, command, x, 1.8 * y + 32)
    np.testing.assert_allclose((fahrenheit.table - 32) / 1.8, celsius.table, atol=1e-3)


@pytest.mark.parametrize("command", CLASSIFIERS)
def test_classes_are_learnt_alike_on_any_ranks(mercer, command):
    x, y, truth = surface(mercer, 300, noise=0.05)
    edges = [-0.2, 0.8]
    alone = fit(mercer, command, x, np.digitize(y, edges))
    grid = {"svc__C": [1, 10, 100, 1000], "svc__gamma": [0.1, 0.3, 1, 3]}
    peer = GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid).fit(x, np.digitize(y, edges))
    best = peer.score(mercer.read("t.npy"), np.digitize(truth, edges))
    assert np.mean(alone.table[:, 0] == np.digitize(truth, edges)) > 0.9 * best
    shared = fit(mercer, command, x, np.digitize(y, edges), ranks=3)
    assert shared.report["chosen"] == alone.report["chosen"]
    np.testing.assert_allclose(shared.table, alone.table, atol=1e-5)


@pytest.mark.parametrize("command", REGRESSIONS + CLASSIFIERS)
@pytest.mark.parametrize("options", [(), ("--optimize", "--tune-steps", 8)])
def test_the_choice_pasted_back_gives_the_same_model(mercer, command, options):
    x, y, _ = surface(mercer, 120, noise=0.02)
    if command in CLASSIFIERS:
        y = y > 0.3
    first = fit(mercer, command, x, y, *options)
    assert f"chosen: {first.report['chosen']}\n" in first.stderr
    pasted = fit(mercer, command, x, y, *shlex.split(first.report["chosen"]))
    np.testing.assert_allclose(pasted.table, first.table, rtol=1e-9, atol=1e-12)
    assert "chosen" not in pasted.report


@pytest.mark.parametrize(
    ("command", "written", "value", "left_out"),
    [
        ("svr", "cost", 3, "epsilon"),
        ("svr", "epsilon", 0, "cost"),
        ("huber", "lambda", 0.02, "delta"),
        ("huber", "delta", 0.001, "lambda"),
    ],
)
def test_what_is_written_stays_and_the_rest_suits_it(mercer, command, written, value, left_out):
    x, y, truth = surface(mercer, 300)
    run = fit(mercer, command, x, y, f"--{written}", value)
    assert run.report[written] == value
    assert f"--{left_out} " in run.report["chosen"]
    assert f"--{written}" not in run.report["chosen"]
    assert rmse(run, truth) < 0.1


@pytest.mark.parametrize("command", ["huber", "quantile"])
@pytest.mark.parametrize("size", [10, 1e6])
def test_gross_outliers_cost_little(mercer, command, size):
    x, y, truth = surface(mercer, 400)
    observed = truth + 0.2 * np.random.default_rng(1).normal(size=len(truth))
    clean = fit(mercer, command, x, y)
    y[::20] += size
    assert rmse(fit(mercer, command, x, y), observed) < 1.1 * rmse(clean, observed)


@pytest.mark.parametrize("command", REGRESSIONS)
def test_a_target_without_noise_is_fitted_closely(mercer, command):
    x, y, truth = surface(mercer, 300, noise=0)
    assert rmse(fit(mercer, command, x, y), truth) < 2e-3


@pytest.mark.parametrize("command", REGRESSIONS)
def test_a_constant_target_is_predicted(mercer, command):
    x, y, _ = surface(mercer, 40)
    np.testing.assert_allclose(fit(mercer, command, x, 0 * y + 7).table, 7)


@pytest.mark.parametrize("tau", [0.05, 0.95])
def test_a_far_quantile_is_smoothed_more_than_the_median(mercer, tau):
    """Under this kernel the median interpolates, and so would any quantile at its lambda."""
    x = np.random.default_rng(0).normal(size=(1300, 6))
    y = np.sin(x[:, 0] * x[:, 1]) + np.cos(x[:, 2] + x[:, 3]) * x[:, 4]
    mercer.write("t.npy", x[300:])
    kernel = ("--kernel", "rbf(l=1.5)")
    as_median = shlex.split(fit(mercer, "quantile", x[:300], y[:300], *kernel).report["chosen"])
    losses = []
    for options in kernel, as_median, (*kernel, "--lambda", "auto"):
        run = fit(mercer, "quantile", x[:300], y[:300], "--tau", tau, *options)
        losses.append(mean_pinball_loss(y[300:], run.table[:, 0], alpha=tau))
    default, at_the_medians_lambda, cross_validated = losses
    assert default < 0.7 * at_the_medians_lambda
    assert default < 1.2 * cross_validated


@pytest.mark.parametrize("options", [(), ("--optimize", "--tune-steps", 8)])
def test_each_target_of_huber_has_its_own_delta(mercer, options):
    x, y, truth = surface(mercer, 200)
    _, exact, _ = surface(mercer, 200, noise=0)
    targets = np.c_[1e-5 * y, 1e5 * (exact + (y - exact) / 4)]
    first = fit(mercer, "huber", x, targets, "--target", "3,4", *options, ranks=3)
    small, large = first.report["delta"]
    assert 2 < 1e10 * small / large < 5
    assert (np.std(first.table / [1e-5, 1e5] - truth[:, None], axis=0) < [0.1, 0.05]).all()
    pasted = fit(mercer, "huber", x, targets, "--target=3,4", *shlex.split(first.report["chosen"]))
    np.testing.assert_allclose(pasted.table, first.table, rtol=1e-5)


def test_huber_refuses_deltas_that_do_not_match_the_targets(mercer):
    x, y, _ = surface(mercer, 20)
    run = mercer("huber", mercer.write("d.npy", np.c_[x, y]), "--delta", "1,2", status=2)
    assert "--delta has 2 values for 1 target;" in run.error


@pytest.mark.parametrize("command", REGRESSIONS + CLASSIFIERS)
def test_only_the_ratios_of_the_weights_count(mercer, command):
    x, y, _ = surface(mercer, 150)
    if command in CLASSIFIERS:
        y = y > 0.3
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    runs = []
    for unit in 1, 1000:
        mercer.write("d.csv", np.c_[x, unit * weights, y], header="a,b,w,y")
        runs.append(mercer(command, "d.csv", "--weights", "w", "--out", "-"))
    np.testing.assert_allclose(runs[1].table[:, 0], runs[0].table[:, 0], atol=2e-3)


def test_only_the_ratios_of_the_classes_weights_count(mercer):
    x, y, _ = surface(mercer, 150)
    light = fit(mercer, "svc", x, y > 0.3, "--class-weight", "1=4")
    heavy = fit(mercer, "svc", x, y > 0.3, "--class-weight", "0=1000,1=4000", ranks=3)
    np.testing.assert_allclose(heavy.table[:, 1], light.table[:, 1], atol=5e-3)


@pytest.mark.parametrize("command", REGRESSIONS)
def test_the_penalty_follows_the_size_of_a_precomputed_kernel(mercer, command):
    x, y, _ = surface(mercer, 150)
    kernel = np.exp(-2 * (((x[:, None] - x) / [1, 300]) ** 2).sum(axis=2))
    options = ("--kernel", "precomputed", "--target-file", mercer.write("y.npy", y[:, None]))
    small, large = (
        mercer(command, mercer.write("k.npy", size * kernel), *options, "--out", "-")
        for size in (1e-6, 1e6)
    )
    np.testing.assert_allclose(small.table, large.table, atol=5e-3)
    assert rmse(small, y) == pytest.approx(0.2, rel=0.25)  # the noise


def test_auto_walks_from_the_default(mercer):
    x, y, _ = surface(mercer, 150)
    default = fit(mercer, "quantile", x, 7 * y).report["lambda"]
    auto = fit(mercer, "quantile", x, 7 * y, "--lambda", "auto").report["lambda"]
    steps = np.outer([1, 3], 10.0 ** np.arange(-2, 3))
    assert np.isclose(auto / default, steps, rtol=1e-5).any()


@pytest.mark.parametrize("command", ["huber", "quantile"])
def test_outliers_are_not_followed_where_the_other_rows_could_be_interpolated(mercer, command):
    x = np.linspace(0, 1, 599)
    y = np.random.default_rng(0).normal(size=599).cumsum()
    spoiled = y[::2].copy()
    spoiled[10::20] += 20 * y.std()
    mercer.write("t.npy", x[1::2, None])
    clean = fit(mercer, command, x[::2], y[::2])
    assert rmse(fit(mercer, command, x[::2], spoiled), y[1::2]) < 1.5 * rmse(clean, y[1::2])
