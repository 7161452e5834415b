"""Searches that end on the highest peak, in any unit of the target."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from support.kriging_reference import restricted

OUTPUT = ("--out", "-", "--report", "r.json")
LIKELIHOOD = "log_marginal_likelihood"


def two_scales(seed, rows=100, frequency=1.1):
    rng = np.random.default_rng(seed)
    t = rng.uniform(0, 80, rows)
    y = np.sin(t / 12) + 0.3 * np.sin(frequency * t) + 0.05 * rng.normal(size=rows)
    return t[:, None], y


def far_clusters():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1000, (140, 2))
    y = np.sin(x[:, 0] / 100) + np.cos(x[:, 1] / 150) + 0.2 * rng.normal(size=140)
    return x + 1e7 * (np.arange(140) % 2)[:, None], y


def matern(x, length):
    r = np.minimum(3**0.5 * cdist(x, x) / length, 200)
    return (1 + r) * np.exp(-r)


def peak_near(x, y, length):
    """The restricted likelihood of a Matern kernel and noise, at the peak by this length."""
    identity, ones = np.eye(len(y)), np.ones((len(y), 1))

    def loss(logarithms):
        amplitude, scale, noise = np.exp(logarithms)
        return -restricted(amplitude * matern(x, scale) + noise * identity, ones, y)

    start = np.log([0.5, length, 0.02])
    return -minimize(loss, start, bounds=np.c_[start - 4, start + 3]).fun


def lengths(kernel):
    return [float(word) for word in re.findall(r"l=([-+.e\d]+)", kernel)]


@pytest.mark.parametrize("ranks", [1, 3])
def test_an_open_length_finds_the_higher_peak_and_a_written_one_the_nearer(mercer, ranks):
    x, y = two_scales(0)
    mercer.write("d.npy", np.c_[x, y])
    short, long = peak_near(x, y, 3), peak_near(x, y, 30)
    assert short > long + 10
    fit = ("gp", "d.npy", "--optimize", *OUTPUT, "--kernel")
    assert mercer(*fit, "matern", ranks=ranks).report[LIKELIHOOD] == pytest.approx(short, abs=1e-3)
    assert mercer(*fit, "matern(l=30)").report[LIKELIHOOD] == pytest.approx(long, abs=1e-3)


@pytest.mark.parametrize(("options", "slack"), [((), 1e-3), (("--neighbors", 20), 2)])
def test_far_clusters_are_fitted_within_each(mercer, options, slack):
    x, y = far_clusters()
    mercer.write("d.npy", np.c_[x, y])
    fit = ("gp", "d.npy", "--kernel", "matern", "--no-standardize", "--optimize", *options)
    run = mercer(*fit, *OUTPUT, ranks=3)
    assert run.report[LIKELIHOOD] == pytest.approx(peak_near(x, y, 200), abs=slack)
    assert "warning" not in run.stderr


@pytest.mark.parametrize(
    ("rows", "frequency", "options"), [(900, 8, ()), (6000, 100, ("--neighbors", 8))]
)
def test_a_wave_too_quick_for_a_sample_is_found_on_all_rows(mercer, rows, frequency, options):
    mercer.write("d.npy", np.column_stack(two_scales(0, rows, frequency)))
    run = mercer("gp", "d.npy", "--kernel", "rbf", "--optimize", *options, "--report", "r.json")
    assert run.report["noise"] == pytest.approx(0.05**2, rel=0.2)


@pytest.mark.parametrize("command", ["gp", "krr"])
def test_two_terms_of_one_family_take_a_scale_each(mercer, command):
    mercer.write("d.npy", np.column_stack(two_scales(1)))
    fit = (command, "d.npy", "--no-standardize", "--optimize", *OUTPUT, "--kernel")
    run = mercer(*fit, "rbf + rbf", ranks=3)
    short, long = sorted(lengths(run.report["kernel"]))
    assert short < 5 < 2 * short + 5 < long
    if command == "gp":
        by_hand = mercer(*fit, "1*rbf(l=20) + 0.1*rbf(l=2)").report[LIKELIHOOD]
        assert run.report[LIKELIHOOD] == pytest.approx(by_hand, abs=1e-3)


def test_each_target_finds_its_own_peak_with_a_length_for_each_feature(mercer):
    x, y = two_scales(0)
    rng = np.random.default_rng(5)
    slow = 1e3 * (np.sin(x[:, 0] / 12) + 0.2 * rng.normal(size=100))
    mercer.write("d.csv", np.c_[x, rng.normal(size=100), y, slow], header="t,idle,u,v")
    fit = ("gp", "d.csv", "--target", "u,v", "--kernel", "matern(l=ard)", "--optimize", *OUTPUT)
    one, three = mercer(*fit), mercer(*fit, ranks=3)
    assert_allclose(one.report["noise"], [0.05**2, 200**2], rtol=0.5)
    assert_allclose(three.table, one.table, rtol=1e-5)


@pytest.mark.parametrize("steps", [1, 2, 7, 12])
def test_tune_steps_bounds_all_the_starts_together(mercer, steps):
    mercer.write("d.npy", np.column_stack(two_scales(0, 800)))
    fit = ("gp", "d.npy", "--kernel", "rbf", "--optimize", "--tune-steps", steps)
    assert mercer(*fit, "--report", "r.json").report["evaluations"] <= steps


def test_krr_reaches_the_least_error_of_a_grid(mercer):
    x, y = two_scales(0)
    mercer.write("d.npy", np.c_[x, y])
    bordered = np.ones((101, 101))
    bordered[100, 100] = 0

    def held_out_rmse(length, penalty):
        bordered[:100, :100] = matern(x, length) + penalty * np.eye(100)
        inverse = np.linalg.inv(bordered)[:100, :100]
        return np.sqrt(np.mean((inverse @ y / np.diag(inverse)) ** 2))

    grid = [(a, b) for a in np.geomspace(0.5, 100, 12) for b in np.geomspace(1e-6, 1, 10)]
    report = mercer("krr", "d.npy", "--kernel", "matern", "--optimize", *OUTPUT).report
    found = held_out_rmse(*lengths(report["kernel"]), report["lambda"])
    assert found <= 1.001 * min(held_out_rmse(*point) for point in grid)


@pytest.mark.parametrize(
    "words",
    [
        ("gp",),
        ("gp", "--optimize"),
        ("gp", "--optimize", "--kernel", "1*rbf(l=20) + 1*matern(l=2)"),
        ("gp", "--optimize", "--kernel", "1*rbf(l=20) + matern(l=2)"),
        ("gp", "--optimize", "--kernel", "1*matern(l=2)", "--noise", 0.01),
        ("gp", "--optimize", "--kernel", "rbf + matern", "--neighbors", 10),
        ("krr",),
        ("krr", "--optimize"),
    ],
)
def test_predictions_follow_the_unit_and_origin_of_the_target(mercer, words):
    x, y = two_scales(2, 70)
    predictions = []
    for unit, origin in ((1, 0), (1e-6, 1e-3), (1e6, -1e9)):
        mercer.write("d.npy", np.c_[x, unit * y + origin])
        run = mercer(words[0], "d.npy", *words[1:], *OUTPUT)
        predictions.append((run.table[:, 0] - origin) / unit)
    assert_allclose(predictions[1:], [predictions[0]] * 2, atol=1e-3)


def test_the_default_search_takes_few_factorisations(mercer):
    x, y = two_scales(0, 600)
    mercer.write("d.npy", np.c_[x, y])
    report = mercer("gp", "d.npy", *OUTPUT).report
    assert report["evaluations"] <= 4
    closer = mercer("gp", "d.npy", "--kernel", report["kernel"], "--fit-amplitude", *OUTPUT).report
    assert report[LIKELIHOOD] == pytest.approx(closer[LIKELIHOOD], abs=0.05)


def test_a_long_written_length_finds_the_amplitude_that_follows_a_wave(mercer):
    rng = np.random.default_rng(0)
    t = rng.uniform(0, 100, 200)
    mercer.write("d.npy", np.c_[t, np.sin(t) + 0.1 * rng.normal(size=200)])
    run = mercer("gp", "d.npy", "--kernel", "rbf(l=3.7)", *OUTPUT)
    assert run.report["noise"] == pytest.approx(0.01, rel=0.3)


@pytest.mark.parametrize("options", [(), ("--neighbors", 44)])
def test_a_weak_signal_that_fits_the_mean_does_not_hide_a_strong_one(mercer, options):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(45, 2)) * [1, 300]
    y = 1.3 + 0.7 * x[:, 0] + 0.45 * rng.normal(size=45)
    mercer.write("d.npy", np.c_[x, y])
    run = mercer("gp", "d.npy", "--kernel", "rbf(l=4000)", "--mean", "zero", *options, *OUTPUT)
    values, vectors = np.linalg.eigh(np.exp(-cdist(x, x, "sqeuclidean") / (2 * 4000**2)))
    amplitudes, noises = np.meshgrid(np.logspace(-2, 9, 45), np.logspace(-2, 1, 31))
    variances = amplitudes[..., None] * np.maximum(values, 0) + noises[..., None]
    grid = -0.5 * np.sum((y @ vectors) ** 2 / variances + np.log(2 * np.pi * variances), axis=-1)
    assert grid.max() - 1e-3 < run.report[LIKELIHOOD] < grid.max() + 0.2
