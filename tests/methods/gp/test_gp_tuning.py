"""How `gp` chooses its noise, amplitude and kernel."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

OUTPUT = ("--out", "-", "--report", "r.json")
LIKELIHOOD = "log_marginal_likelihood"
MAUNA_LOA = (
    "1183.36*rbf(l=41.8) + 10.6929*rbf(l=180)*periodic(l=1.44,period=1)"
    " + 0.198916*rq(l=0.957,alpha=17.7) + 0.038809*rbf(l=0.138)"
)


def numbers(text):
    return [float(word) for word in re.findall(r"\d[\d.]*(?:e[-+]?\d+)?", text)]


def wavy(rows):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (rows, 2))
    return x, 3 * np.sin(2 * x[:, 0]) * np.cos(x[:, 1] / 2) + 0.3 * rng.normal(size=rows)


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_mauna_loa(mercer, ranks):
    data = mercer.root / "examples" / "co2_monthly.csv"
    fit = ("gp", data, "--kernel", MAUNA_LOA, "--noise", 0.0336, "--mean", "average", *OUTPUT)
    assert mercer(*fit, ranks=ranks).report[LIKELIHOOD] == pytest.approx(-83.21465, abs=1e-5)
    if ranks == 1:
        assert mercer(*fit, "--optimize").report[LIKELIHOOD] > -83


def test_a_free_period_does_not_stall_the_search(mercer):
    data = mercer.root / "examples" / "co2_monthly.csv"
    kernel = "2500*rbf(l=50) + 4*rbf(l=100)*periodic(period=1) + 0.25*rq(l=1) + 0.01*rbf(l=0.1)"
    run = mercer(
        "gp", data, "--kernel", kernel, "--noise", 0.04, "--mean", "average", "--optimize", *OUTPUT
    )
    assert run.report[LIKELIHOOD] > -83.21465  # the optimum with the period held at 1


@pytest.mark.parametrize(
    ("ranks", "kernel"), [(1, "rbf"), (2, "rbf"), (3, "rbf"), (4, "rbf"), (1, "rbf(l=1)")]
)
def test_a_smooth_curve_on_a_large_scale(mercer, ranks, kernel):
    x = np.linspace(0, 1e4, 20)
    mercer.write("train.npy", np.c_[x, np.sin(x / 1500)])
    mercer.write("test.npy", np.array([[2400.0]]))
    options = ("--kernel", kernel, "--optimize", "--test", "test.npy")
    run = mercer("gp", "train.npy", *options, *OUTPUT, ranks=ranks)
    assert run.table[0, 0] == pytest.approx(np.sin(1.6), abs=1e-4)
    assert "the noise ended on its lower bound" in run.stderr


def test_a_quick_oscillation_is_not_taken_for_noise(mercer):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 150, 300)
    mercer.write("train.npy", np.c_[x, np.sin(x) + 0.1 * rng.normal(size=300)])
    at_the_median = ("--kernel", "rbf(l=median)")
    assert "leave the kernel's lengths out" in mercer("gp", "train.npy", *at_the_median).stderr
    for options in ((), ("--optimize",), (*at_the_median, "--optimize")):
        run = mercer("gp", "train.npy", *options, *OUTPUT)
        assert run.report["noise"] == pytest.approx(0.01, rel=0.3)
        assert "warning" not in run.stderr


@pytest.mark.parametrize(("tune", "ranks"), [(True, 1), (True, 3), (False, 2)])
def test_reaches_the_optimum_of_scikit_learn(mercer, tune, ranks):
    x, y = wavy(80)
    mercer.write("train.npy", np.c_[x, y])
    fit = ("gp", "train.npy", "--mean", "average", *OUTPUT)
    run = mercer(*fit, "--kernel", "rbf(l=[1,2])", *["--optimize"] * tune, ranks=ranks)
    kernel = ConstantKernel() * RBF([1, 2], (0.01, 100) if tune else "fixed") + WhiteKernel()
    peer = GaussianProcessRegressor(kernel, alpha=0).fit(x, y - y.mean())
    assert run.report[LIKELIHOOD] == pytest.approx(peer.log_marginal_likelihood_value_, abs=1e-3)
    found = [*numbers(run.report["kernel"]), run.report["noise"]]
    assert_allclose(found if tune else found[::3], np.exp(peer.kernel_.theta), rtol=0.03)

    pasted = ("--kernel", run.report["kernel"], "--noise", repr(run.report["noise"]))
    assert_allclose(mercer(*fit, *pasted).table, run.table, atol=1e-9)


def test_the_answer_follows_the_units(mercer):
    x, y = wavy(60)
    tables = []
    for unit in (1, 1e-9, 1e9):
        mercer.write("train.npy", np.c_[x / unit, y * unit])
        tables.append(mercer("gp", "train.npy", "--optimize", *OUTPUT).table / unit)
    assert_allclose(tables[1:], [tables[0]] * 2, atol=1e-6)


def test_fixed_values_and_limits_are_kept(mercer):
    mercer.write("train.npy", np.column_stack(wavy(90)))
    options = ("--kernel", "fixed(2)*rbf(l=[1,fixed(3)])", "--noise", "fixed(0.2)", "--optimize")
    run = mercer(
        "gp", "train.npy", *options, "--tune-rows", 50, "--tune-steps", 3, *OUTPUT, ranks=2
    )
    assert re.fullmatch(r"fixed\(2\)\*rbf\(l=\[0\.\d+,fixed\(3\)\]\)", run.report["kernel"])
    assert (run.report["noise"], run.report["evaluations"], run.report["n"]) == (0.2, 3, 90)
    assert "tuned on 50 rows" in run.stderr
    assert "raise --tune-steps" in run.stderr


def test_a_precomputed_kernel_gets_an_amplitude(mercer):
    x, y = wavy(60)
    mercer.write("train.npy", np.c_[x, y])
    mercer.write("K.npy", RBF(1)(x))
    mercer.write("y.npy", y)
    run = mercer(
        "gp", "K.npy", "--kernel", "precomputed", "--target-file", "y.npy", *OUTPUT, ranks=2
    )
    direct = mercer("gp", "train.npy", "--kernel", "rbf(l=1)", *OUTPUT)
    assert_allclose(run.table, direct.table, atol=1e-7)


def test_pure_noise_is_said_to_collapse(mercer):
    mercer.write("train.npy", np.random.default_rng(0).normal(size=(100, 2)))
    assert "collapsed to the mean" in mercer("gp", "train.npy", "--optimize").stderr


@pytest.mark.parametrize("text", ["0,0.1\n", "0,0.1\n3,0.1\n1,0.1\n"])
def test_a_constant_target_needs_a_known_noise(mercer, text):
    mercer.write("train.csv", "x,y\n" + text)
    known = ("--noise", "fixed(0.04)", "--mean", "average")
    for options in ((), ("--optimize",)):
        run = mercer("gp", "train.csv", *options, ranks=3, status=3)
        assert "y is constant" in run.error
        assert "--noise 'fixed(V)'" in run.error
        run = mercer("gp", "train.csv", *options, *known, *OUTPUT)
        assert_allclose(run.table[:, 0], 0.1, rtol=1e-15)
    assert_allclose(run.table[:, 2], 0.2, rtol=1e-3)  # the kernel's amplitude is estimated as 0


@pytest.mark.parametrize(
    ("unit", "options"),
    [
        (1e60, ()),
        (1e-60, ()),
        (1e99, ("--optimize",)),
        (1e-99, ("--optimize", "--mean", "constant")),
        (1e99, ("--separate", "--mean", "constant")),
        (1e-99, ("--neighbors", 5)),
    ],
)
def test_a_model_of_any_scale_can_be_loaded(mercer, unit, options):
    x, y = wavy(30)
    tables = []
    for scale in (1, unit):
        mercer.write("d.csv", np.c_[x, scale * y, scale * (y + x[:, 1])], header="a,b,u,v")
        mercer("gp", "d.csv", "--target", "u,v", *options, "--model", "m.h5")
        tables.append(mercer("predict", "m.h5", "d.csv").table / scale)
    assert_allclose(*tables, atol=1e-4)


@pytest.mark.parametrize(("offset", "unit"), [(0, 1e120), (0, 1e-170), (1e-95, 1e-105)])
def test_a_variance_beyond_double_precision_is_refused(mercer, offset, unit):
    x, y = wavy(30)
    mercer.write("d.npy", np.c_[x, offset + y * unit])
    assert "rescale" in mercer("gp", "d.npy", "--model", "m.h5", ranks=3, status=3).error
    assert not mercer.path("m.h5").exists()


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_search_that_is_cut_short_gives_no_estimates(mercer, ranks):
    mercer.write("d.npy", np.column_stack(wavy(30)))
    run = mercer("gp", "d.npy", "--optimize", "--tune-steps", 2, *OUTPUT, ranks=ranks)
    assert run.report["converged"] is False
    assert [c["share"] for c in run.report["variance_components"]] == [None, None]
    assert "variance of noise: not determined" in run.stderr
    assert mercer("gp", "d.npy", "--optimize", *OUTPUT, ranks=ranks).report["converged"] is True


def test_a_likelihood_without_a_maximum_is_refused(mercer):
    """It grows without end towards the noise at which an indefinite matrix becomes singular."""
    vectors = np.linalg.qr(np.random.default_rng(0).normal(size=(20, 20)))[0]
    mercer.write("k.npy", (vectors * np.r_[-0.5, np.linspace(1, 9, 19)]) @ vectors.T)
    mercer.write("y.npy", vectors[:, 1:] @ np.linspace(1, 3, 19))
    fit = ("gp", "k.npy", "--target-file", "y.npy", "--mean", "zero", "--mean-only")
    assert "the search" in mercer(*fit, "--kernel", "precomputed", ranks=3, status=4).error
    mercer(*fit, "--noise", 1, "--kernel", "1*precomputed")


@pytest.mark.parametrize("options", [(), ("--mean", "zero", "--noise", "fixed(1e-10)")])
@pytest.mark.parametrize("kernel", ["rbf", "rbf(l=median)"])
def test_rows_without_noise_are_fitted_up_to_the_limit_of_precision(mercer, kernel, options):
    x = np.random.default_rng(1).uniform(0, 1, (140, 3))
    y = 100 + x @ [1, 2, 3]
    mercer.write("d.npy", np.c_[x, y][:120])
    mercer.write("t.npy", x[120:])
    fit = ("gp", "d.npy", "--kernel", kernel, "--optimize")
    run = mercer(*fit, *options, "--test", "t.npy", *OUTPUT)
    assert_allclose(run.table[:, 0], y[120:], atol=2e-3)
    assert ("singular in double precision" in run.stderr) != run.report["converged"]


@pytest.mark.parametrize("ranks", [1, 3])
def test_an_interpolation_that_misses_its_rows_is_refused(mercer, ranks):
    x, y = wavy(60)
    mercer.write("d.npy", np.c_[x, y])
    fit = ("gp", "d.npy", "--kernel", "1*rbf(l=2.3)", *OUTPUT)
    error = mercer(*fit, "--noise", 0, ranks=ranks, status=4).error
    noise = re.search(r"--noise (\d[-+.e\d]*\d)", error)[1]
    assert mercer(*fit, "--noise", noise, ranks=ranks).report["residual"] < 1e-4


@pytest.mark.parametrize(
    ("ranks", "options"),
    [
        (1, ()),
        (3, ("--optimize", "--mean", "constant")),
        (3, ("--separate",)),
        (1, ("--separate", "--trend", "a")),
        (1, ("--separate", "--optimize")),
    ],
)
def test_each_fold_is_predicted_by_a_fit_that_never_saw_it(mercer, ranks, options):
    x, y = wavy(45)
    table = np.c_[x, np.arange(45) % 3, y, y + 4 * np.sin(x[:, 1])]
    fit = ("--kernel", "rbf(l=1,cols=[a,b])", "--target", "u,v", *options)
    mercer.write("d.csv", table, header="a,b,fold,u,v")
    run = mercer("gp", "d.csv", *fit, "--fold-column", "fold", "--cv-out", "cv.csv", ranks=ranks)
    assert "tuned again without each fold" in run.stderr
    for fold in range(3):
        held = table[:, 2] == fold
        mercer.write("rest.csv", table[~held], header="a,b,fold,u,v")
        mercer.write("held.csv", table[held], header="a,b,fold,u,v")
        refit = mercer("gp", "rest.csv", *fit, "--drop", "fold", "--test", "held.csv", *OUTPUT)
        assert_allclose(mercer.read("cv.csv")[held], refit.table, atol=1e-4)


@pytest.mark.parametrize("options", [(), ("--neighbors", 8)])
def test_tuning_finds_nothing_to_predict_in_pure_noise(mercer, options):
    mercer.write("d.npy", np.random.default_rng(0).normal(size=(50, 13)))
    fit = ("gp", "d.npy", "--kernel", "rbf(l=ard)", "--optimize", "--folds", 3, *options, *OUTPUT)
    flattered = mercer(*fit, "--tune-once").report["cv_correlation"]
    assert mercer(*fit).report["cv_correlation"] < min(0.25, flattered - 0.1)


def test_kriging_rainfall(mercer, shared_data):
    data = shared_data / "north_american_rainfall.csv"
    columns = ("--target", "precip", "--drop", "trend,trendSE", "--trend", "elevation")
    options = ("--noise-std-column", "precipSE", "--kernel", "matern(sphere=[longitude,latitude])")
    tuning = ("--optimize", "--tune-rows", 400, "--holdout", 0.2, "--report", "r.json")
    assert mercer("gp", data, *columns, *options, *tuning).report["test"]["r2"] > 0.9


@pytest.mark.parametrize("ranks", [1, 3])
def test_repeated_rows_do_not_strand_a_length_near_zero(mercer, ranks):
    rng = np.random.default_rng(1)
    x, source = rng.normal(size=(80, 2)), rng.integers(0, 80, 160)
    mercer.write("d.npy", np.c_[x, np.sin(x[:, 0]) + 0.1 * rng.normal(size=80)][source])
    words = ("gp", "d.npy", "--optimize", "--standardize", *OUTPUT, "--kernel")
    at_a_fair_length = mercer(*words, "matern(l=fixed(0.6))").report[LIKELIHOOD]
    assert mercer(*words, "matern", ranks=ranks).report[LIKELIHOOD] >= at_a_fair_length
