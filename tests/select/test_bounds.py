"""bounded(V, LOW, HIGH) in every kind of search, against SciPy's optimum within the same bounds."""

import re
import shlex

import numpy as np
import pytest
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize, minimize_scalar

RNG = np.random.default_rng(5)
X = RNG.uniform(-2, 2, (60, 2))
Y = 2 * np.sin(2 * X[:, 0]) + 0.5 * X[:, 1] + 0.2 * RNG.standard_normal(60)
NUMBER = r"(?<![\w.])-?\d[\d.]*(?:e[-+]?\d+)?"


@pytest.fixture
def fit(mercer):
    mercer.write("rows.csv", np.column_stack([X, Y]), header="a,b,y")
    return lambda command, *options, **how: mercer(
        command, "rows.csv", "--report", "r.json", *options, **how
    )


def rbf(lengths, points=X):
    return np.exp(-0.5 * (((points[:, None] - points[None]) / lengths) ** 2).sum(axis=2))


def values_of(kernel):
    return [float(text) for text in re.findall(NUMBER, kernel)]


def endings(report):
    return {entry["parameter"]: entry["bound"] for entry in report.get("on_bounds", [])}


def negative_log_likelihood(covariance):
    factor = cho_factor(covariance)
    half_log_determinant = np.log(np.diag(factor[0])).sum()
    return Y @ cho_solve(factor, Y) / 2 + half_log_determinant + len(Y) * np.log(2 * np.pi) / 2


def bounded_minimum(objective, limits):
    """Each of `limits` is a start and two bounds. Returns the least value, and where it lies."""
    logs = np.log(limits)
    found = minimize(
        lambda u: objective(*np.exp(u)),
        logs[:, 0],
        method="L-BFGS-B",
        bounds=logs[:, 1:],
        options={"ftol": 1e-14},
    )
    return found.fun, np.exp(found.x)


def spell(limit):
    return "bounded({}, {}, {})".format(*limit)


def assert_within(values, limits):
    for value, (_, lower, upper) in zip(values, limits, strict=True):
        assert lower <= value <= upper


@pytest.mark.parametrize(
    ("limits", "expected", "ranks"),
    [
        ([(1, 0.01, 100), (1, 0.1, 50), (1, 0.1, 50), (0.1, 1e-3, 1)], {}, 1),
        (
            [(1, 0.01, 100), (0.3, 0.1, 0.6), (1, 0.1, 50), (0.1, 1e-3, 1)],
            {"l of rbf for a": "upper"},
            3,
        ),
        (
            [(40, 30, 90), (1, 0.1, 50), (2, 0.1, 2), (0.005, 1e-3, 0.01)],
            {"amplitude 1": "lower", "l of rbf for b": "upper", "the noise": "upper"},
            1,
        ),
        (
            [(0.1, 0.01, 0.5), (0.1, 0.1, 50), (1, 0.1, 50), (0.5, 0.2, 1)],
            {"amplitude 1": "upper", "the noise": "lower"},
            3,
        ),
    ],
)
def test_gp_finds_the_bounded_optimum(fit, limits, expected, ranks):
    amplitude, first, second, noise = map(spell, limits)
    options = "--kernel", f"{amplitude}*rbf(l=[{first},{second}])", "--noise", noise
    report = fit("gp", *options, "--mean", "zero", "--optimize", ranks=ranks).report
    least, best = bounded_minimum(
        lambda c, a, b, v: negative_log_likelihood(c * rbf([a, b]) + v * np.eye(len(Y))), limits
    )
    found = [*values_of(report["kernel"]), report["noise"]]
    assert_within(found, limits)
    assert -report["log_marginal_likelihood"] == pytest.approx(least, abs=1e-4)
    np.testing.assert_allclose(found, best, rtol=0.01)
    assert endings(report) == expected


@pytest.mark.parametrize(
    ("limits", "expected", "ranks"),
    [
        ([(1, 0.1, 10), (1, 0.5, 2), (0.1, 1e-3, 1)], {"amplitude 2": "lower"}, 3),
        (
            [(0.2, 0.1, 0.3), (1, 1e-3, 9), (0.8, 0.7, 1)],
            {"amplitude 1": "upper", "the noise": "lower"},
            1,
        ),
    ],
)
def test_scoring_finds_the_bounded_variances(fit, limits, expected, ranks):
    first, second, noise = map(spell, limits)
    options = "--kernel", f"{first}*rbf(l=1) + {second}*linear", "--noise", noise
    report = fit("gp", *options, "--mean", "zero", "--fit-amplitude", ranks=ranks).report
    least, best = bounded_minimum(
        lambda c, d, v: negative_log_likelihood(c * rbf(1) + d * X @ X.T + v * np.eye(len(Y))),
        limits,
    )
    found = [component["variance"] for component in report["variance_components"]]
    assert_within(found, limits)
    assert -report["log_marginal_likelihood"] == pytest.approx(least, abs=1e-6)
    np.testing.assert_allclose(found, best, rtol=1e-3)
    assert endings(report) == expected


def leave_one_out_error(lengths, penalty):
    inverse = np.linalg.inv(rbf(lengths) + penalty * np.eye(len(Y)))
    return np.sqrt(np.mean((inverse @ Y / np.diag(inverse)) ** 2))


@pytest.mark.parametrize(
    ("limits", "expected", "ranks"),
    [
        ([(0.4, 0.2, 0.7)], {"l of rbf": "upper"}, 1),
        ([(3, 2, 9)], {"l of rbf": "lower"}, 3),
        ([(0.5, 0.5, 9), (1, 0.5, 2)], {"l of rbf for b": "upper"}, 3),
        ([(2, 1.5, 9), (3, 1, 50)], {"l of rbf for a": "lower"}, 1),
    ],
)
def test_krr_finds_the_bounded_optimum(fit, limits, expected, ranks):
    lengths = ",".join(map(spell, limits))
    kernel = f"rbf(l=[{lengths}])" if len(limits) > 1 else f"rbf(l={lengths})"
    options = "--kernel", kernel, "--lambda", "fixed(0.01)", "--no-intercept", "--tune-once"
    run = fit("krr", *options, "--optimize", ranks=ranks)
    least, best = bounded_minimum(lambda *own: leave_one_out_error(own, 0.01), limits)
    found = values_of(run.report["kernel"])
    assert_within(found, limits)
    assert leave_one_out_error(found, 0.01) == pytest.approx(least, rel=1e-6)
    np.testing.assert_allclose(found, best, rtol=0.01)
    assert endings(run.report) == expected
    ((name, side),) = expected.items()
    assert f"{name} ended on its {side} bound" in run.stderr


def test_an_angle_stays_within_its_degrees(fit):
    def objective(degrees):
        cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        turned = X @ [[cosine, -sine], [sine, cosine]]
        return negative_log_likelihood(4 * rbf([4, 1], turned) + 0.5 * np.eye(len(Y)))

    kernel = "fixed(4)*rbf(l=fixed([4,1]),angle=bounded(120,100,130))"
    options = "--kernel", kernel, "--noise", "fixed(0.5)", "--mean", "zero", "--optimize"
    report = fit("gp", *options).report
    best = minimize_scalar(objective, bounds=(100, 130), method="bounded").x
    assert values_of(report["kernel"])[-1] == report["on_bounds"][0]["value"] == round(best) == 100
    assert -report["log_marginal_likelihood"] == pytest.approx(objective(100), abs=1e-8)


@pytest.mark.parametrize(
    ("command", "kernel", "options", "ending"),
    [
        ("gp", "matern(nu=bounded(1,0.6,1.2),l=2)", (), ("nu of matern", 1.2)),
        ("gp", "rbf(l=bounded(ard,0,1.1))", ("--neighbors", 10), ("l of rbf for b", 1.1)),
        ("svr", "rbf(l=bounded(median,3,inf))", ("--cost", "fixed(10)"), ("l of rbf", 3)),
    ],
)
def test_a_model_that_ends_on_a_bound_is_saved_without_it(
    mercer, fit, command, kernel, options, ending
):
    outputs = "--model", "m.h5", "--out", "fitted.csv", "--test", "rows.csv"
    report = fit(command, "--kernel", kernel, "--optimize", *options, *outputs).report
    assert ending in [(entry["parameter"], entry["value"]) for entry in report["on_bounds"]]
    assert ending[1] in values_of(report["kernel"])
    assert b"bounded" not in mercer.path("m.h5").read_bytes()
    predicted = mercer("predict", "m.h5", "rows.csv").frame.iloc[:, 0]
    np.testing.assert_allclose(predicted, mercer.frame("fitted.csv").iloc[:, 0], atol=1e-9)


def test_each_target_is_named_beside_its_bound(mercer):
    rows = np.column_stack([X, Y, np.sin(6 * X[:, 0])])
    mercer.write("rows.csv", rows, header="a,b,slow,quick")
    options = "--target", "slow,quick", "--kernel", "rbf(l=bounded(0.6,0.5,5),cols=[a])"
    options += "--noise", "bounded(0.1,0.01,1)", "--optimize", "--report", "r.json"
    report = mercer("gp", "rows.csv", *options).report
    assert {(e["target"], e["parameter"], e["value"]) for e in report["on_bounds"]} == {
        ("quick", "l of rbf", 0.5),
        ("quick", "the noise", 0.01),
    }


@pytest.mark.parametrize(("targets", "ranks"), [("y", 1), ("y,z", 3)])
def test_the_chosen_line_keeps_the_bounds_of_amplitudes(mercer, targets, ranks):
    mercer.write("rows.csv", np.column_stack([X, Y, 9 * Y[::-1] + 9 * Y]), header="a,b,y,z")
    command = "gp", "rows.csv", "--features", "a,b", "--target", targets, "--fit-amplitude"
    command += "--report", "r.json"
    first = mercer(*command, "--kernel", "bounded(0.1,0.01,0.2)*rbf+bounded(1,0,inf)*linear").report
    again = mercer(*command, *shlex.split(first["chosen"]), ranks=ranks).report
    assert endings(again) == endings(first) == {"amplitude 1": "upper"}
    np.testing.assert_allclose(
        again["log_marginal_likelihood"], first["log_marginal_likelihood"], atol=1e-6
    )


def test_a_variance_returns_from_a_bound_too_small_to_square(fit):
    limits = [(1, 1e-3, 1e3), (50, 1e-300, 100)]
    amplitude, noise = map(spell, limits)
    options = "--kernel", f"{amplitude}*rbf(l=0.5)", "--noise", noise
    report = fit("gp", *options, "--mean", "zero", "--fit-amplitude").report
    least, _ = bounded_minimum(
        lambda c, v: negative_log_likelihood(c * rbf(0.5) + v * np.eye(len(Y))),
        [(1, 1e-3, 1e3), (0.1, 1e-4, 100)],
    )
    assert -report["log_marginal_likelihood"] == pytest.approx(least, abs=1e-6)
    assert endings(report) == {}


@pytest.mark.parametrize("ranks", [1, 3])
def test_neighbors_settle_where_bounds_hold_the_variances_far_too_low(fit, ranks):
    limits = [(1e-4, 1e-5, 4e-4), (1, 0.1, 50), (1, 0.1, 50), (1e-4, 1e-5, 1e-3)]
    amplitude, first, second, noise = map(spell, limits)
    options = "--kernel", f"{amplitude}*rbf(l=[{first},{second}])", "--noise", noise
    options += "--mean", "zero", "--neighbors", len(Y) - 2
    report = fit("gp", *options, "--optimize", ranks=ranks).report
    _, best = bounded_minimum(
        lambda c, a, b, v: negative_log_likelihood(c * rbf([a, b]) + v * np.eye(len(Y))), limits
    )
    np.testing.assert_allclose([*values_of(report["kernel"]), report["noise"]], best, rtol=0.01)


@pytest.mark.parametrize("noise", ["bounded(2,0.1,1)", "bounded(1,2)", "bounded(1,-1,2)"])
def test_bad_bounds_on_the_noise_are_refused(fit, noise):
    assert "bounded(V,LOW,HIGH)" in fit("gp", "--noise", noise, status=2).error
