"""`gp --neighbors` with repeated points and with groups, against the exact process in NumPy."""

from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from support.kriging_reference import exponential, restricted

OUTPUT = ("--out", "-", "--report", "r.json")
LIKELIHOOD = "log_marginal_likelihood"
CLOSE = {"rtol": 1e-7, "atol": 1e-9}
KERNEL = "2*exponential(l=0.7,cols=[a,b])"
ROLES = ("--target", "y", "--noise-column", "v", "--weights", "w")
STATIONS = 14


def krige(k, noise, basis, y, seen, new):
    """The mean and the function's deviation on the rows `new`, from the rows `seen`."""
    h = basis[seen]
    a = k[np.ix_(seen, seen)] + np.diag(noise[seen])
    system = np.block([[a, h], [h.T, np.zeros((h.shape[1], h.shape[1]))]])
    cross = np.c_[k[np.ix_(new, seen)], basis[new]]
    weights = np.linalg.solve(system, cross.T)
    variances = np.diag(k)[new] - np.sum(cross * weights.T, axis=1)
    return np.c_[weights[: len(h)].T @ y[seen], np.sqrt(np.maximum(variances, 0))]


def held_out(k, noise, basis, y, folds):
    table = np.empty((len(y), 2))
    for fold in np.unique(folds):
        table[folds == fold] = krige(k, noise, basis, y, folds != fold, folds == fold)
    return table


def stations(mercer, rows=120):
    """Writes d.csv: stations with one row or many, shuffled, and a trend that varies at each."""
    rng = np.random.default_rng(0)
    places = rng.uniform(0, 3, (STATIONS, 2))
    station = rng.permutation(np.r_[0:STATIONS, rng.integers(3, STATIONS, rows - STATIONS)])
    d = SimpleNamespace(x=places[station], station=station, all=np.ones(rows, dtype=bool))
    d.own, d.weight = rng.uniform(0, 1, rows) ** 3, rng.uniform(0.5, 2, rows)
    d.basis = np.c_[np.ones(rows), rng.normal(size=rows) + d.x[:, 0]]
    d.k, d.noise = exponential(d.x, d.x), (0.1 + d.own) / d.weight
    draws = np.linalg.cholesky(d.k + np.diag(d.noise)) @ rng.normal(size=(rows, 2))
    d.y, d.z = (draws + d.basis @ [[3, 1], [0.5, -1]]).T
    d.fold = np.where(station < 7, station % 3, rng.integers(0, 4, rows))
    write_stations(mercer, d)
    return d


def write_stations(mercer, d):
    table = np.c_[d.x, d.basis[:, 1], d.own, d.weight, d.fold, d.z, d.y]
    mercer.write("d.csv", table, header="a,b,t,v,w,f,z,y")


def fit(*options):
    return ("gp", "d.csv", "--kernel", KERNEL, "--neighbors", STATIONS - 1, *options)


@pytest.mark.parametrize("ranks", [1, 3])
def test_neighbors_that_cover_the_stations_give_the_exact_fit(mercer, ranks):
    d = stations(mercer)
    options = ("--noise", 0.1, "--trend", "t", "--cv-out", "cv.csv", "--model", "m.h5")
    run = mercer(*fit(*ROLES, *options), *OUTPUT, ranks=ranks)
    assert run.report["solver"] == "vecchia"
    exact = restricted(d.k + np.diag(d.noise), d.basis, d.y)
    assert run.report[LIKELIHOOD] == pytest.approx(exact, 1e-10)
    assert_allclose(run.table[:, :2], krige(d.k, d.noise, d.basis, d.y, d.all, d.all), **CLOSE)
    assert_allclose(mercer("predict", "m.h5", "d.csv", ranks=2).table, run.table, **CLOSE)
    rows = np.arange(len(d.y))
    held = held_out(d.k, d.noise, d.basis, d.y, rows)
    assert_allclose(mercer.read("cv.csv")[:, :2], held, **CLOSE)


@pytest.mark.parametrize(("ranks", "trend"), [(1, True), (3, True), (2, False)])
def test_folds_that_hold_whole_stations_and_parts_of_others(mercer, ranks, trend):
    d = stations(mercer)
    mean = ("--trend", "t") if trend else ("--mean", "zero")
    options = ("--noise", 0.1, "--fold-column", "f", "--cv-out", "cv.csv")
    mercer(*fit(*ROLES, *mean, *options), ranks=ranks)
    held = held_out(d.k, d.noise, d.basis[:, : 2 * trend], d.y, d.fold)
    assert_allclose(mercer.read("cv.csv")[:, :2], held, **CLOSE)


@pytest.mark.parametrize("exact_mean", [(), ("--exact-mean",)])
def test_small_folds_beside_a_large_one(mercer, exact_mean):
    d = stations(mercer, 300)
    d.fold = np.minimum(np.arange(300) // 4, 60)
    write_stations(mercer, d)
    options = ("--noise", 0.1, "--trend", "t", "--fold-column", "f", "--cv-out", "cv.csv")
    mercer(*fit(*ROLES, *options, *exact_mean), ranks=3)
    held = held_out(d.k, d.noise, d.basis, d.y, d.fold)
    assert_allclose(mercer.read("cv.csv")[:, :2], held, **CLOSE)


def test_the_average_is_that_of_the_other_folds(mercer):
    d = stations(mercer)
    options = ("--noise", 0.1, "--mean", "average", "--fold-column", "f", "--cv-out", "cv.csv")
    mercer(*fit(*ROLES, *options), ranks=3)
    found = mercer.read("cv.csv")[:, 0]
    for fold in range(4):
        rest = d.fold != fold
        average = np.average(d.y[rest], weights=d.weight[rest])
        expected = krige(d.k, d.noise, d.basis[:, :0], d.y - average, rest, ~rest)
        assert_allclose(found[~rest], expected[:, 0] + average, **CLOSE)


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_search_ends_at_the_peak_of_the_restricted_likelihood(mercer, ranks):
    d = stations(mercer)

    def loss(logs):
        variance, length, noise = np.exp(logs)
        a = exponential(d.x, d.x, variance, length) + np.diag((noise + d.own) / d.weight)
        return -restricted(a, d.basis, d.y)

    report = mercer(*fit(*ROLES, "--trend", "t", "--optimize"), *OUTPUT, ranks=ranks).report
    best = minimize(loss, np.log([2, 0.7, 0.1]), method="Nelder-Mead", options={"fatol": 1e-10})
    assert report[LIKELIHOOD] == pytest.approx(-best.fun, abs=1e-6)
    variances = [part["variance"] for part in report["variance_components"]]
    assert_allclose(variances, np.exp(best.x[[0, 2]]), rtol=1e-3)


def test_standard_errors_come_from_the_information_of_all_the_rows(mercer):
    d = stations(mercer)
    model = ("--kernel", "2*exponential(l=fixed(0.7),cols=[a,b])", "--mean", "zero", "--optimize")
    run = mercer("gp", "d.csv", *ROLES, *model, "--neighbors", STATIONS - 1, *OUTPUT, ranks=3)
    signal, noise = run.report["variance_components"]
    parts = [d.k / 2, np.diag(1 / d.weight)]
    a = signal["variance"] * parts[0] + np.diag((noise["variance"] + d.own) / d.weight)
    changes = [np.linalg.solve(a, part) for part in parts]
    information = [[np.trace(one @ other) / 2 for one in changes] for other in changes]
    errors = np.sqrt(np.diag(np.linalg.inv(information)))
    assert_allclose([signal["se"], noise["se"]], errors, rtol=1e-4)


def test_targets_that_miss_different_repeats(mercer):
    d = stations(mercer)
    seen = np.arange(len(d.z)) % 3 > 0
    d.z[~seen] = np.nan
    write_stations(mercer, d)
    options = ("--target", "y,z", *ROLES[2:], "--missing", "drop", "--noise", 0.1, "--trend", "t")
    run = mercer(*fit(*options), *OUTPUT, ranks=3)
    assert_allclose(run.table[:, [0, 2]], krige(d.k, d.noise, d.basis, d.y, d.all, d.all), **CLOSE)
    assert_allclose(run.table[:, [1, 3]], krige(d.k, d.noise, d.basis, d.z, seen, d.all), **CLOSE)
    a = (d.k + np.diag(d.noise))[np.ix_(seen, seen)]
    assert run.report[LIKELIHOOD][1] == pytest.approx(restricted(a, d.basis[seen], d.z[seen]), 1e-9)


def test_the_exact_mean_has_pooled_deviations(mercer):
    d = stations(mercer)
    options = ("--noise", 0.1, "--trend", "t", "--exact-mean")
    run = mercer(*fit(*ROLES, *options), *OUTPUT, ranks=2)
    assert_allclose(run.table[:, :2], krige(d.k, d.noise, d.basis, d.y, d.all, d.all), **CLOSE)


def test_one_row_at_a_station_may_have_no_noise_but_two_may_not(mercer):
    d = stations(mercer)
    rows = np.flatnonzero(d.station == 8)
    d.own[rows[2]] = 0
    d.noise = d.own / d.weight
    write_stations(mercer, d)
    job = fit(*ROLES, "--trend", "t")
    run = mercer(*job, *OUTPUT, ranks=3)
    exact = restricted(d.k + np.diag(d.noise), d.basis, d.y)
    assert run.report[LIKELIHOOD] == pytest.approx(exact, 1e-8)
    expected = krige(d.k, d.noise, d.basis, d.y, d.all, d.all)
    assert_allclose(run.table[:, :2], expected, atol=1e-6)

    d.own[rows[0]] = 0
    write_stations(mercer, d)
    refusal = mercer(*job, ranks=3, status=4).error
    assert f"lines {rows[0] + 2} and {rows[2] + 2}" in refusal
    mercer(*job, "--noise", refusal.split()[-1])


def test_the_ranks_change_nothing_where_the_neighbors_are_few(mercer):
    stations(mercer)
    job = ("gp", "d.csv", "--kernel", KERNEL, *ROLES, "--noise", 0.1, "--trend", "t")
    job += ("--neighbors", 2, "--fold-column", "f", "--cv-out", "cv.csv", *OUTPUT)
    alone = mercer(*job)
    likelihood, held = alone.report[LIKELIHOOD], mercer.read("cv.csv")
    shared = mercer(*job, ranks=4)
    assert shared.report[LIKELIHOOD] == pytest.approx(likelihood, 1e-12)
    assert_allclose(shared.table, alone.table, **CLOSE)
    assert_allclose(mercer.read("cv.csv"), held, **CLOSE)


def panel(mercer):
    """Writes d.csv, with groups of 1 to 12 rows at shared times, and t.csv, with new groups too."""
    rng = np.random.default_rng(1)
    groups = np.repeat(np.arange(36), np.arange(36) % 12 + 1)
    groups = np.r_[rng.permutation(groups), 0:42]
    table = np.c_[rng.integers(0, 20, len(groups)), groups // 6, groups % 6]
    seen = np.arange(len(groups)) < len(groups) - 42
    y = rng.normal(size=len(groups))
    mercer.write("d.csv", np.c_[table, y][seen], header="t,site,depth,y")
    mercer.write("t.csv", table[~seen], header="t,site,depth")
    return exponential(table[:, :1], table[:, :1], 1, 8), groups[:, None] == groups, y, seen


@pytest.mark.parametrize(
    ("ranks", "kernel", "constant"),
    [
        (1, "exponential(l=8,cols=[t])*same(cols=[site,depth])", 0),
        (3, "same(cols=[site])*exponential(l=8,cols=[t])*same(cols=[depth])", 0),
        (4, "exponential(l=8,cols=[t])*same(cols=[site,depth]) + 2*same(cols=[site,depth])", 2),
    ],
)
def test_neighbors_that_cover_each_group_give_the_exact_fit(mercer, ranks, kernel, constant):
    in_time, same, y, seen = panel(mercer)
    options = ("--kernel", f"1*({kernel})", "--noise", 0.5, "--cv-out", "cv.csv")
    run = mercer(
        "gp", "d.csv", *options, "--neighbors", 11, "--test", "t.csv", *OUTPUT, ranks=ranks
    )
    k, noise, basis = (in_time + constant) * same, np.full(len(y), 0.5), np.ones((len(y), 1))
    assert_allclose(run.table[:, :2], krige(k, noise, basis, y, seen, ~seen), **CLOSE)
    k, noise, basis, y = k[np.ix_(seen, seen)], noise[seen], basis[seen], y[seen]
    assert run.report[LIKELIHOOD] == pytest.approx(restricted(k + np.diag(noise), basis, y), 1e-10)
    held = held_out(k, noise, basis, y, np.arange(len(y)))
    assert_allclose(mercer.read("cv.csv")[:, :2], held, **CLOSE)


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_nearest_rows_are_found_in_a_group_that_spans_the_ranks(mercer, ranks):
    """Between two exact values, an Ornstein-Uhlenbeck process is a bridge."""
    sizes = [600, 2, 40, 90, 3]
    site = np.repeat(np.arange(5), sizes)
    time = np.concatenate([np.arange(size) for size in sizes]) + 0.1 * site
    y = np.random.default_rng(0).normal(size=len(site))
    inner = site[1:] == site[:-1]
    mercer.write("d.csv", np.c_[time, site, y], header="time,site,y")
    mercer.write("t.csv", np.c_[time + 0.5, site][:-1][inner], header="time,site")
    model = ("--kernel", "1*exponential(l=2)*same(cols=[site])", "--noise", 0, "--mean", "zero")
    run = mercer("gp", "d.csv", *model, "--neighbors", 1, "--test", "t.csv", *OUTPUT, ranks=ranks)
    assert_allclose(run.table[:, 0], (y[1:] + y[:-1])[inner] / (2 * np.cosh(0.25)), **CLOSE)
    assert_allclose(run.table[:, 1], np.sqrt(np.tanh(0.25)), **CLOSE)


@pytest.mark.parametrize(
    "kernel",
    [
        "exponential(l=8,cols=[t]) + same(cols=[site])",
        "exponential(l=8,cols=[t])*(1 + same(cols=[site]))",
        "(exponential(l=8,cols=[t]) + same(cols=[site]))*same(cols=[depth])",
    ],
)
def test_an_added_group_effect_is_refused(mercer, kernel):
    panel(mercer)
    job = ("gp", "d.csv", "--noise", 0.5, "--kernel")
    refusal = mercer(*job, kernel, "--neighbors", 11, ranks=2, status=2).error
    assert "leave out --neighbors" in refusal
    mercer(*job, kernel)
    fixed_factor = refusal.split(" by ")[-1].split()
    assert fixed_factor == ["--trend", "site", "--one-hot", "site"]
    mercer(*job, "exponential(l=8,cols=[t])", "--neighbors", 11, *fixed_factor)
    refusal = mercer(*job, kernel, "--neighbors", 11, "--mean", "zero", status=2).error
    assert refusal.endswith("in place of --mean")


def test_a_saved_model_with_an_added_group_effect_still_predicts(mercer):
    """Release 1.1.0 saved such models. Their neighbours are the nearest rows of any group."""
    in_time, same, y, seen = panel(mercer)
    kernel = "1*exponential(l=8,cols=[t])*same(cols=[site,depth])"
    options = ("--kernel", kernel, "--noise", 0.5, "--mean", "zero", "--model", "m.h5")
    mercer("gp", "d.csv", *options, "--neighbors", 120)
    with h5py.File(mercer.path("m.h5"), "r+") as file:
        metadata = file["metadata"][0].replace(b")*same", b")+same")
        file["metadata"][0] = metadata
    run = mercer("predict", "m.h5", "t.csv", ranks=2)
    assert run.stderr.count("fit it again without --neighbors") == 1
    expected = krige(in_time + same, np.full(len(y), 0.5), np.ones((len(y), 0)), y, seen, ~seen)
    assert_allclose(run.table[:, :2], expected, **CLOSE)


def test_a_further_matrix_is_refused(mercer):
    mercer.write("d.csv", np.c_[np.arange(20) ** 0.5, np.sin(np.arange(20))], header="x,y")
    mercer.write("k.npy", 0.5 + np.eye(20))
    job = ("gp", "d.csv", "--noise", 0.5, "--kernel", "exponential*precomputed(file=k.npy)")
    assert "leave out --neighbors" in mercer(*job, "--neighbors", 5, ranks=2, status=2).error
    mercer(*job)


def test_folds_in_several_batches(mercer):
    """With 70 levels, the sums of 26 folds are taken at a time."""
    rng = np.random.default_rng(2)
    rows = np.arange(210)
    x, y = rng.uniform(0, 3, (STATIONS, 2))[rng.integers(0, STATIONS, 210)], rng.normal(size=210)
    mercer.write("d.csv", np.c_[x, rows // 3, rows % 70, y], header="a,b,f,level,y")
    options = ("--noise", 1, "--trend", "level", "--one-hot", "level", "--fold-column", "f")
    mercer(*fit(*options, "--cv-out", "cv.csv"), ranks=3)
    held = held_out(exponential(x, x), np.ones(210), np.eye(70)[rows % 70], y, rows // 3)
    assert_allclose(mercer.read("cv.csv")[:, :2], held, **CLOSE)


def test_many_folds_and_levels_fit_in_little_memory(mercer):
    """The sums of all 400 folds would take 120 MiB."""
    mercer.skip_if_sanitized()
    rng = np.random.default_rng(2)
    rows = np.arange(800)
    table = np.c_[rng.uniform(0, 4, (800, 2)), rows // 2, rows % 200, rng.normal(size=800)]
    mercer.write("d.csv", table, header="a,b,f,level,y")
    job = ("gp", "d.csv", "--noise", 1, "--neighbors", 5, "--trend", "level", "--one-hot", "level")
    job += ("--report", "r.json")
    without = mercer(*job, "--drop", "f").report["peak_rss_mb"]
    assert mercer(*job, "--fold-column", "f").report["peak_rss_mb"] < without + 30
