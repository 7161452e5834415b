"""Cross-validation, variance components and separate targets in `gp`, against NumPy and SciPy."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

OUTPUT = ("--out", "-", "--report", "r.json")
LIKELIHOOD = "log_marginal_likelihood"
CLOSE = {"rtol": 1e-7, "atol": 1e-9}
TWO_TERMS = "1*linear(cols=[1-6]) + 1*linear(cols=[7-14])"


def rbf(a, b, length=0.7):
    return np.exp(-cdist(a, b, "sqeuclidean") / (2 * length**2))


def precision(a, basis):
    inverse = np.linalg.inv(a)
    lifted = inverse @ basis
    return inverse - lifted @ np.linalg.solve(basis.T @ lifted, lifted.T)


def restricted(a, basis, y):
    logs = np.linalg.slogdet(a)[1] + np.linalg.slogdet(basis.T @ np.linalg.solve(a, basis))[1]
    return -(y @ precision(a, basis) @ y + logs + (len(y) - basis.shape[1]) * np.log(2 * np.pi)) / 2


def reml(parts, basis, y):
    def loss(v):
        a = np.tensordot(v, parts, 1)
        p = precision(a, basis)
        return -restricted(a, basis, y), [(np.sum(p * k) - y @ p @ k @ p @ y) / 2 for k in parts]

    bounds = [(0, None)] * (len(parts) - 1) + [(1e-3, None)]
    options = {"ftol": 1e-15, "gtol": 1e-9}
    return minimize(loss, np.full(len(parts), 0.3), jac=True, bounds=bounds, options=options).x


def average_information(a, slopes, basis, y):
    p = precision(a, basis)
    images = np.column_stack([slope @ p @ y for slope in slopes])
    return images.T @ p @ images / 2


def krige(k, noise, basis, y, fitted, new):
    """The mean and the function's variance on some rows, from the bordered system of others."""
    q, h = basis.shape[1], basis[fitted]
    a = (k + np.diag(noise))[np.ix_(fitted, fitted)]
    cross = np.c_[k[np.ix_(new, fitted)], basis[new]]
    weights = np.linalg.solve(np.block([[a, h], [h.T, np.zeros((q, q))]]), cross.T)
    return weights[: len(a)].T @ y[fitted], np.diag(k)[new] - np.sum(cross * weights.T, axis=1)


def column(components, key):
    return np.array([np.nan if c[key] is None else c[key] for c in components])


def centred_diagonal(k):
    centring = np.eye(len(k)) - 1 / len(k)
    return np.mean(np.diag(centring @ k @ centring))


def markers(rows=90, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 14)) / 3
    y = 4 + x @ (rng.normal(size=14) * np.r_[[1.5] * 6, [0.7] * 8]) + 0.5 * rng.normal(size=rows)
    return x, y, [x[:, :6] @ x[:, :6].T, x[:, 6:] @ x[:, 6:].T, np.eye(rows)]


@pytest.mark.parametrize(
    ("rows", "ranks", "options"),
    [
        (30, 1, ()),
        (30, 4, ("--block", 7, "--fold-column", "f")),
        (330, 3, ("--grid", "3x1", "--fold-column", "f")),
    ],
)
def test_held_out_rows_match_refits(mercer, rows, ranks, options):
    rng = np.random.default_rng(rows)
    x, t = rng.uniform(-2, 2, (rows, 2)), rng.normal(size=rows)
    own, weight = rng.uniform(0, 0.1, rows), rng.uniform(0.5, 2, rows)
    y = np.c_[np.sin(2 * x[:, 0]) + t, x[:, 1] ** 2] + 0.3 * rng.normal(size=(rows, 2))
    y[::4, 1] = np.nan
    fold = rng.choice(4, rows, p=[0.05, 0.85, 0.05, 0.05]) if options else np.arange(rows)
    mercer.write("d.csv", np.c_[x, t, own, weight, fold, y], header="a,b,t,v,w,f,y,z")
    roles = ("--target", "y,z", "--trend", "t", "--noise-column", "v", "--weights", "w")
    fit = ("gp", "d.csv", "--kernel", "2*rbf(l=0.7)", "--noise", 0.05, "--missing", "drop", *roles)
    extra = ("--cv-out", "cv.csv", "--samples", 1, "--terms", *(options or ("--drop", "f")))
    run = mercer(*fit, *extra, *OUTPUT, ranks=ranks)
    held = np.genfromtxt(mercer.path("cv.csv"), delimiter=",", skip_header=1)
    assert held.shape == (rows, 6)
    model = 2 * rbf(x, x), (0.05 + own) / weight, np.c_[np.ones(rows), t]
    for j in range(2):
        seen, expected = ~np.isnan(y[:, j]), np.full((rows, 2), np.nan)
        for label in np.unique(fold[seen]):
            new = seen & (fold == label)
            expected[new] = np.column_stack(krige(*model, y[:, j], seen & ~new, new))
        mean, variance = expected.T
        noisy = np.sqrt(variance + 0.05 + own)
        assert_allclose(held[:, j::2], np.c_[mean, np.sqrt(variance), noisy], **CLOSE)
        error, noisy = (y[:, j] - mean)[seen], noisy[seen]
        scores = {
            "cv_rmse": np.sqrt(np.mean(error**2)),
            "cv_nll": np.mean((error / noisy) ** 2 / 2 + np.log(noisy * np.sqrt(2 * np.pi))),
            "cv_coverage": np.mean(abs(error) <= 1.959964 * noisy),
            "cv_correlation": np.corrcoef(y[seen, j], mean[seen])[0, 1],
        }
        assert {key: run.report[key][j] for key in scores} == pytest.approx(scores)
        mean, variance = krige(*model, y[:, j], seen, np.full(rows, True))
        assert_allclose(run.table[:, [j, 2 + j]], np.c_[mean, np.sqrt(variance)], **CLOSE)


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_average_leaves_the_held_out_fold_out(mercer, ranks):
    rng = np.random.default_rng(0)
    x, weight, site = rng.uniform(0, 2, (24, 1)), rng.uniform(0.5, 2, 24), np.arange(24) % 3
    x[:, 0] += 2.5 * site
    y = np.c_[np.sin(x[:, 0]) + 10 * site**2, x[:, 0] ** 2]
    y[::5, 1] = np.nan
    mercer.write("d.csv", np.c_[x, weight, site, y], header="x,w,site,y,z")
    roles = ("--target", "y,z", "--weights", "w", "--fold-column", "site", "--missing", "drop")
    fit = ("gp", "d.csv", "--kernel", "1*rbf(l=0.7)", "--noise", 0.1, *roles, "--cv-out", "cv.csv")
    mercer(*fit, "--mean", "average", ranks=ranks)
    held = np.genfromtxt(mercer.path("cv.csv"), delimiter=",", skip_header=1)
    for j, fold in np.ndindex(2, 3):
        seen = ~np.isnan(y[:, j])
        rest, new = seen & (site != fold), seen & (site == fold)
        average = np.average(y[rest, j], weights=weight[rest])
        mean, _ = krige(rbf(x, x), 0.1 / weight, np.empty((24, 0)), y[:, j] - average, rest, new)
        assert_allclose(held[new, j], mean + average, **CLOSE)


def test_a_fold_that_holds_a_whole_level_is_left_out(mercer):
    x, y, _ = markers(24)
    fold = np.arange(24) % 8
    mercer.write("d.csv", np.c_[x[:, 0], fold == 3, fold, y], header="x,rare,fold,y")
    options = ("--trend", "rare", "--fold-column", "fold", "--noise", 1, "--cv-out", "cv.csv")
    assert "no held-out prediction for 3 rows" in mercer("gp", "d.csv", *options, ranks=3).stderr
    assert list(np.isnan(mercer.frame("cv.csv")["prediction"])) == list(fold == 3)


def test_error_bars_that_are_too_narrow_are_named_and_cured(mercer):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (120, 2))
    y = np.linalg.cholesky(900 * rbf(x, x) + 0.01 * np.eye(120)) @ rng.normal(size=120)
    mercer.write("d.npy", np.c_[x, y][:80])
    mercer.write("t.npy", np.c_[x, y][80:])
    fit = ("gp", "d.npy", "--kernel", "1*rbf(l=0.7)", "--noise", 0.01, "--mean", "zero")
    run = mercer(*fit, "--test", "t.npy", *OUTPUT)
    assert "too narrow" in run.stderr
    assert "--fit-amplitude" in run.stderr
    inside = abs(y[80:] - run.table[:, 0]) <= 1.959964 * run.table[:, 2]
    assert run.report["test"]["coverage"] == pytest.approx(inside.mean())
    run = mercer(*fit, "--fit-amplitude", "--folds", 5, *OUTPUT)
    assert "warning" not in run.stderr
    assert run.report["noise"] == 0.01
    k, amplitude = rbf(x[:80], x[:80]), run.report["variance_components"][0]["variance"]
    inverse = np.linalg.inv(amplitude * k + 0.01 * np.eye(80))
    assert y[:80] @ inverse @ k @ inverse @ y[:80] == pytest.approx(np.sum(inverse * k), rel=1e-4)


@pytest.mark.parametrize(("ranks", "unit"), [(1, 1), (3, 1e4)])
def test_variance_components_and_fixed_effects(mercer, ranks, unit):
    x, y, parts = markers()
    site = np.arange(90) % 3
    y = y + site
    names = [f"m{k}" for k in range(14)]
    mercer.write("d.csv", np.c_[x, site, y * unit], header=[*names, "site", "y"])
    options = ("--trend", "site", "--one-hot", "site", "--optimize", "--terms", "--model", "m.h5")
    run = mercer("gp", "d.csv", "--kernel", TWO_TERMS, *options, "--block", 8, *OUTPUT, ranks=ranks)
    basis = np.c_[np.ones(90), site == 1, site == 2]
    found = run.report["variance_components"]
    v = column(found, "variance") / unit**2
    assert_allclose(v, reml(parts, basis, y), rtol=2e-4)
    assert run.report["evaluations"] <= 15
    assert [c["term"] for c in found] == ["linear(cols=[1-6])", "linear(cols=[7-14])", "noise"]
    a = np.tensordot(v, parts, 1)
    covariance = np.linalg.inv(average_information(a, parts, basis, y))
    weights = np.array([centred_diagonal(parts[0]), centred_diagonal(parts[1]), 1])
    shares = v * weights / (v @ weights)
    slopes = (np.eye(3) - shares[:, None]) * weights / (v @ weights)
    assert_allclose(column(found, "se") / unit**2, np.diag(covariance) ** 0.5, rtol=1e-3)
    assert_allclose(column(found, "share"), shares)
    assert_allclose(column(found, "share_se") ** 2, np.diag(slopes @ covariance @ slopes.T), 1e-3)

    effects = run.report["fixed_effects"]
    spread = np.linalg.inv(basis.T @ np.linalg.solve(a, basis))
    assert [e["name"] for e in effects] == ["intercept", "site=1", "site=2"]
    assert_allclose(column(effects, "estimate") / unit, spread @ basis.T @ np.linalg.solve(a, y))
    assert_allclose(column(effects, "se") / unit, np.diag(spread) ** 0.5)
    terms = np.column_stack([v[k] * parts[k] @ precision(a, basis) @ y for k in range(2)])
    assert run.stdout.startswith("prediction,std,std_noisy,term_1,term_2\n")
    assert_allclose(run.table[:, 3:] / unit, terms, **CLOSE)
    assert_allclose(mercer("predict", "m.h5", "d.csv", "--terms").table, run.table, rtol=1e-7)
    with h5py.File(mercer.path("m.h5")) as file:
        assert file.attrs["format_version"] == 2


def test_a_factor_of_the_target_file_is_a_fixed_effect(mercer):
    x, y, _ = markers(15)
    k, site = x @ x.T, np.array(["west", "north", "south"] * 5)
    mercer.write("k.npy", k)
    mercer.write("p.csv", "site,y\n" + "".join(f"{s},{v}\n" for s, v in zip(site, y, strict=True)))
    roles = ("--target-file", "p.csv", "--target", "y", "--trend", "site", "--one-hot", "site")
    run = mercer("gp", "k.npy", "--kernel", "1*precomputed", *roles, "--noise", 1, *OUTPUT)
    basis, rows = np.c_[np.ones(15), site == "south", site == "west"], np.full(15, True)
    mean, variance = krige(k, np.ones(15), basis, y, rows, rows)
    assert_allclose(run.table[:, :2], np.c_[mean, np.sqrt(variance)], **CLOSE)
    assert [e["name"] for e in run.report["fixed_effects"][1:]] == ["site=south", "site=west"]


def test_repeated_points_without_noise_are_named_in_a_search(mercer):
    mercer.write("d.csv", "x,y\n0,1\n1,2\n2,2.5\n1,2.2\n3,1\n")
    run = mercer("gp", "d.csv", "--noise", 0, "--fit-amplitude", status=4)
    assert "lines 3 and 5 are the same point" in run.error


@pytest.mark.parametrize("seed", range(6))
def test_components_may_end_at_zero(mercer, seed):
    x, _, parts = markers(60, seed)
    parts = [parts[0], *(x[:, c] @ x[:, c].T for c in (slice(6, 10), slice(10, 14))), parts[2]]
    rng = np.random.default_rng(seed)
    y = x[:, :6] @ rng.normal(size=6) + rng.normal(size=60)
    mercer.write("d.npy", np.c_[x, y])
    kernel = "1*linear(cols=[1-6]) + 1*linear(cols=[7-10]) + 1*linear(cols=[11-14])"
    run = mercer("gp", "d.npy", "--kernel", kernel, "--mean", "constant", "--optimize", *OUTPUT)
    expected, found = reml(parts, np.ones((60, 1)), y), run.report["variance_components"]
    assert_allclose(column(found, "variance"), expected, atol=3e-4)
    assert list(column(found, "variance") == 0) == list(expected == 0)
    assert list(np.isnan(column(found, "se"))) == list(expected == 0)
    assert run.report["evaluations"] <= 15
    assert "warning" not in run.stderr


def test_a_variance_of_zero_can_be_saved_and_pasted_back(mercer):
    x, _, _ = markers(40)
    y = np.random.default_rng(0).normal(size=40)
    y -= x @ np.linalg.lstsq(x, y, rcond=None)[0]
    mercer.write("d.npy", np.c_[x, y])
    fit = ("gp", "d.npy", "--mean", "zero", "--optimize", *OUTPUT, "--kernel")
    run = mercer(*fit, "linear(cols=[1-6]) + linear", "--model", "m.h5")
    assert "estimated as 0" in run.stderr
    assert_allclose(run.table, [[0, 0, np.sqrt(np.mean(y**2))]] * 40, rtol=1e-5)
    assert_allclose(mercer("predict", "m.h5", "d.npy").table, run.table)
    assert_allclose(mercer(*fit, run.report["kernel"]).table, run.table, rtol=1e-5)
    with h5py.File(mercer.path("m.h5")) as file:
        assert file.attrs["format_version"] == 2


def test_a_length_widens_the_errors_of_the_variances(mercer):
    rng = np.random.default_rng(1)
    x = rng.uniform(-2, 2, (70, 1))
    y = np.sin(3 * x[:, 0]) + 0.2 * rng.normal(size=70)
    mercer.write("d.npy", np.c_[x, y])
    report = mercer("gp", "d.npy", "--kernel", "rbf(l=median)", "--optimize", *OUTPUT).report
    v = column(report["variance_components"], "variance")
    length = float(report["kernel"].split("=")[1][:-1])
    k = rbf(x, x, length)
    slopes = [k, np.eye(70), k * cdist(x, x, "sqeuclidean")]
    information = average_information(v[0] * k + v[1] * np.eye(70), slopes, np.ones((70, 1)), y)
    covariance = np.linalg.inv(information)
    found = report["variance_components"]
    assert_allclose(column(found, "se"), np.diag(covariance)[:2] ** 0.5, rtol=1e-4)

    part = v[0] * centred_diagonal(k)
    gradient = np.array([v[1] * centred_diagonal(k), -part, v[1] * centred_diagonal(slopes[2])])
    gradient /= (part + v[1]) ** 2
    assert found[0]["share"] == pytest.approx(part / (part + v[1]))
    assert_allclose(column(found, "share_se"), np.sqrt(gradient @ covariance @ gradient), rtol=1e-3)


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_share_ignores_the_scale_and_offset_of_a_kinship(mercer, ranks):
    x, y, _ = markers(60)
    y[:12] = np.nan
    own = np.linspace(0, 0.2, 60)
    mercer.write("y.csv", np.c_[own, y], header="own,y")
    fit = ("gp", "k.npy", "--kernel", "1*precomputed", "--target-file", "y.csv", "--target", "y")
    options = ("--noise-column", "own", "--missing", "drop", "--mean", "constant", "--optimize")
    shares = []
    for k in (x @ x.T, 0.2 * x @ x.T + 3):
        mercer.write("k.npy", k)
        found = mercer(*fit, *options, *OUTPUT, ranks=ranks).report["variance_components"]
        parts = column(found, "variance") * [centred_diagonal(k[12:, 12:]), 1] + [
            0,
            own[12:].mean(),
        ]
        assert_allclose(column(found, "share"), parts / parts.sum())
        shares.append([found[0]["share"], found[0]["share_se"]])
    assert_allclose(*shares, rtol=1e-4)


def test_the_share_of_many_rows_is_weighed_on_a_sample(mercer):
    x = np.random.default_rng(0).uniform(0, 1, (2600, 2))
    mercer.write("d.npy", np.c_[x, np.sin(4 * x[:, 0])])
    options = ("--kernel", "2*matern(nu=0.5,l=0.7)", "--noise", 1, "--neighbors", 3, "--mean-only")
    report = mercer("gp", "d.npy", *options, "--report", "r.json", ranks=3).report
    part = 2 * (1 - np.exp(-cdist(x, x) / 0.7).mean())
    assert report["variance_components"][0]["share"] == pytest.approx(part / (part + 1), abs=0.003)


def test_what_cannot_be_estimated_is_named(mercer):
    x, y, _ = markers(40)
    mercer.write("d.npy", np.c_[x, y])
    fit = ("gp", "d.npy", "--no-standardize", "--optimize", *OUTPUT)
    run = mercer(*fit, "--kernel", "1*linear + 3*linear + 1", ranks=2)
    assert "term 1 (linear) and term 2 (linear) cannot be told apart" in run.stderr
    assert "term 3 (1) is confounded with the constant" in run.stderr
    assert list(np.isnan(column(run.report["variance_components"], "se"))) == [True] * 3 + [False]
    assert list(np.isnan(column(run.report["variance_components"], "share"))) == [1, 1, 1, 0]
    assert run.report[LIKELIHOOD] == pytest.approx(
        mercer(*fit, "--kernel", "linear").report[LIKELIHOOD], abs=1e-6
    )

    rows = "".join(f"{i},{'abc'[i % 3]},{'uuv'[i % 3]},one,{i % 5}\n" for i in range(12))
    mercer.write("f.csv", "x,site,land,all,y\n" + rows)
    fit = ("gp", "f.csv", "--noise", 1)
    nested = ("--trend", "site,land", "--one-hot", "site,land", "--drop", "all")
    assert "land=v is confounded with the constant" in mercer(*fit, *nested, status=4).error
    single = ("--trend", "all", "--one-hot", "all", "--drop", "site,land")
    assert "confounded with the constant" in mercer(*fit, *single, status=3).error
    mercer.write("new.csv", "x,site\n1,a\n1,d\n")
    site = ("--trend", "site", "--one-hot", "site", "--drop", "all", "--test", "new.csv")
    run = mercer(*fit, *site, "--fold-column", "land", *OUTPUT, status=3)
    assert "no row of y has a held-out prediction" in run.error
    run = mercer(*fit, *site[:4], "--drop", "all,land", *site[6:], "--folds", 6, *OUTPUT)
    assert "its effect is unknown" in run.stderr
    assert list(np.isnan(np.genfromtxt(run.stdout.splitlines()[1:], delimiter=",")[:, 0])) == [0, 1]


@pytest.mark.parametrize(
    ("ranks", "kernel", "options", "solver"),
    [
        (3, "linear", ("--block", 7), "dense"),
        (1, "linear", ("--folds", 3, "--samples", 2), "dense"),
        (1, "linear", ("--solver", "cholesky"), "cholesky"),
        (2, "rbf(l=[0.2,3],angle=15,cols=[1,2]) + linear", (), "cholesky"),
    ],
)
def test_separate_targets_are_fitted_as_if_alone(mercer, ranks, kernel, options, solver):
    x, y, _ = markers(50)
    rng = np.random.default_rng(3)
    t, weight = rng.normal(size=50), rng.uniform(0.5, 2, 50)
    curved = np.sin(5 * x[:, 0] + 2 * x[:, 1]) + x[:, 4] + t + 0.2 * rng.normal(size=50)
    targets = np.c_[y + curved, 1000 * curved, y - curved, curved + 0.1 * y]
    targets[::5, 1::2] = np.nan
    names = [f"m{k}" for k in range(14)]
    mercer.write("d.csv", np.c_[x, t, weight, targets], header=[*names, *"twabcd"])
    roles = ("--trend", "t", "--weights", "w", "--missing", "drop")
    fit = ("gp", "d.csv", "--kernel", kernel, *roles, "--optimize", "--terms", *OUTPUT, *options)
    files = ("--cv-out", "cv.csv", "--tune-once", "--model", "m.h5")
    run = mercer(*fit, "--target", "a,b,c,d", "--separate", *files, ranks=ranks)
    assert run.report["solver"] == solver
    assert "prediction_d,std_a,std_b,std_c,std_d,std_noisy_a" in run.stdout
    saved = mercer("predict", "m.h5", "d.csv", ranks=2).table
    assert_allclose(saved, run.table[:, :12], rtol=1e-6)
    held = np.genfromtxt(mercer.path("cv.csv"), delimiter=",", skip_header=1)
    j, others = (2, "a,b,d") if "--folds" in options else (1, "a,c,d")
    alone = mercer(*fit, "--target", "abcd"[j], "--drop", others, *files)
    close = {"rtol": 5e-3, "atol": 5e-3 * np.nanstd(targets[:, j])}
    assert_allclose(run.table[:, j:12:4], alone.table[:, :3], **close)
    terms = kernel.count("+") + 1
    assert_allclose(run.table[:, (j - 4) * terms :][:, :terms], alone.table[:, -terms:], **close)
    expected = np.genfromtxt(mercer.path("cv.csv"), delimiter=",", skip_header=1)
    assert_allclose(held[:, j::4], expected, **close)
    assert run.report[LIKELIHOOD][j] == pytest.approx(alone.report[LIKELIHOOD], abs=1e-3)
    for key in ("variance_components", "fixed_effects"):
        assert_allclose(column(run.report[key][j], "se"), column(alone.report[key], "se"), 0.02)


@pytest.mark.parametrize(("ranks", "mean"), [(1, "zero"), (3, "constant")])
def test_separate_targets_with_gaps_of_their_own(mercer, ranks, mean):
    x, _, _ = markers(45)
    rng = np.random.default_rng(5)
    weight = rng.uniform(0.5, 2, 45)
    y = x @ rng.normal(size=(14, 4)) + 0.5 * rng.normal(size=(45, 4))
    y[rng.random((45, 4)) < [0, 0.1, 0.2, 0.5]] = np.nan
    y[7], weight[9] = np.nan, 0
    mercer.write("d.npy", np.c_[x, weight, y])
    roles = ("--weights", 15, "--target", "16-19", "--missing", "drop", "--mean", mean)
    fit = ("gp", "d.npy", "--kernel", "linear", *roles, "--separate", "--block", 7)
    report = mercer(*fit, *OUTPUT, ranks=ranks).report
    for found, target in zip(report["variance_components"], y.T, strict=True):
        seen = ~np.isnan(target) & (weight > 0)
        parts = [x[seen] @ x[seen].T, np.diag(1 / weight[seen])]
        data = np.ones((seen.sum(), int(mean == "constant"))), target[seen]
        v = reml(parts, *data)
        assert_allclose(column(found, "variance"), v, rtol=2e-4)
        genetic = v[0] * centred_diagonal(parts[0])
        assert found[0]["share"] == pytest.approx(genetic / (genetic + v[1]), rel=2e-4)
        information = average_information(np.tensordot(v, parts, 1), parts, *data)
        assert_allclose(column(found, "se") ** 2, np.diag(np.linalg.inv(information)), rtol=2e-3)


def test_a_linear_kernel_on_wild_scales_finds_its_amplitude(mercer):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, (150, 4)) * [1000, 3, 100, 3e4]
    y = 1 + x @ [1e-3, 0.5, 0.01, 1e-5] + 0.1 * rng.normal(size=150)
    mercer.write("d.npy", np.c_[x, y])
    options = ("--kernel", "1*(linear + fixed(1))", "--fit-amplitude", "--no-standardize")
    report = mercer("gp", "d.npy", *options, "--mean", "zero", *OUTPUT).report
    u, s, _ = np.linalg.svd(np.c_[x, np.ones(150)])
    squares, values = (u.T @ y) ** 2, np.r_[s**2, np.zeros(145)]

    def loss(logs):
        d = np.exp(logs[0]) * values + np.exp(logs[1])
        return np.sum(squares / d + np.log(2 * np.pi * d)) / 2

    assert report[LIKELIHOOD] == pytest.approx(-minimize(loss, [0, -4]).fun, abs=0.01)


def test_a_start_that_cannot_be_factored_gets_more_noise(mercer):
    x, y, _ = markers(40)
    k = x @ x.T - 0.05 * np.eye(40)
    mercer.write("k.npy", k)
    mercer.write("y.npy", y + np.random.default_rng(1).normal(size=40))
    fit = ("gp", "k.npy", "--kernel", "precomputed", "--target-file", "y.npy", "--mean", "constant")
    amplitude, noise = reml([x @ x.T, np.eye(40)], np.ones((40, 1)), mercer.read("y.npy"))
    for options in ((), ("--noise", 0.01, "--optimize")):
        report = mercer(*fit, *options, "--mean-only", *OUTPUT).report
        found = column(report["variance_components"], "variance")
        assert_allclose(found, [amplitude, noise + 0.05 * amplitude], rtol=5e-3)


def test_wheat(mercer, shared_data):
    def table(name):
        frame = mercer.frame(shared_data / name)
        return frame.select_dtypes("number")

    x, a, y = table("wheat_X.csv"), table("wheat_A.csv"), table("wheat_Y.csv")
    z = np.asarray((x - x.mean()) / x.std())[:, -1279:] / np.sqrt(1279)
    roots = [v * np.sqrt(abs(w)) for w, v in map(np.linalg.eigh, (z @ z.T, a.iloc[:, -599:]))]
    mercer.write("d.npy", np.column_stack([*roots, y["env1"]]))
    kernel = "1*linear(cols=[1-599]) + 1*linear(cols=[600-1198])"
    options = ("--mean", "constant", "--optimize", "--report", "r.json")
    report = mercer("gp", "d.npy", "--kernel", kernel, *options).report
    found = column(report["variance_components"], "variance")
    assert_allclose(found, [0.4470781, 0.1022807, 0.4337906], rtol=1e-4)
    assert report[LIKELIHOOD] == pytest.approx(-778.304155, abs=1e-4)
    assert report["evaluations"] <= 15


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_sample_to_tune_on_may_lack_levels_of_a_factor(mercer, ranks):
    """A level with one row absorbs it, so its effect cannot move the estimates."""
    x, y, _ = markers(120)
    herds = np.r_[np.arange(20), 20 + np.arange(100) % 2]
    options = ("--kernel", "1*linear", "--trend", 15, "--one-hot", 15, "--tune-rows", 60)
    reports = []
    for effect in (0, 3):
        mercer.write("d.npy", np.c_[x, herds, y + effect * (herds < 20) * np.sin(herds)])
        reports.append(mercer("gp", "d.npy", *options, "--optimize", *OUTPUT, ranks=ranks).report)
    assert len(reports[0]["fixed_effects"]) == 22
    assert_allclose(*[column(r["variance_components"], "variance") for r in reports], rtol=1e-3)


def test_samples_of_an_estimated_mean_alone(mercer):
    x, y, _ = markers(20)
    fit = ("gp", mercer.write("d.npy", np.c_[x, y]), "--kernel", "fixed(0)*rbf(l=1)", "--noise", 1)
    draws = mercer(*fit, "--mean", "constant", "--samples", 400, *OUTPUT).table[:, 3:]
    assert np.ptp(draws, axis=0).max() < 1e-4
    assert draws[0].std() == pytest.approx(20**-0.5, rel=0.15)


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_row_without_a_record_is_predicted_at_the_trend_s_mean(mercer, ranks):
    x, y, _ = markers(20)
    age = np.cos(np.arange(20))
    age[15:] = age[:15].mean()
    mercer.write("d.csv", np.c_[np.arange(20), x[:, 0]], header="line,x")
    mercer.write("y.csv", np.c_[np.arange(20), age, y][14::-1], header="line,age,y")
    joined = ("--id", "line", "--target-file", "y.csv", "--join", "line", "--target", "y")
    model = ("--kernel", "1*rbf(l=0.7)", "--noise", 0.3, "--trend", "age")
    run = mercer("gp", "d.csv", *joined, *model, *OUTPUT, ranks=ranks)
    assert run.stderr.count("lack column 2 (age), and are predicted at its training mean") == 1
    k, basis = rbf(x[:, :1], x[:, :1]), np.c_[np.ones(20), age]
    expected, _ = krige(k, np.full(20, 0.3), basis, y, np.arange(15), np.arange(20))
    assert_allclose(run.frame["prediction"], expected, **CLOSE)


def test_a_sample_that_the_trend_fits_exactly_is_refused(mercer):
    x, y, _ = markers(60)
    mercer.write("d.npy", np.c_[x, y])
    options = ("--trend", "1-9", "--optimize", "--tune-rows")
    assert "a larger --tune-rows" in mercer("gp", "d.npy", *options, 8, status=4).error
    mercer("gp", "d.npy", *options, 30)


def test_a_model_without_room_for_its_spectra_gives_deviations_by_factors(mercer):
    mercer.skip_if_sanitized()
    rng = np.random.default_rng(11)
    x, new = rng.normal(size=(1600, 2)), rng.normal(size=(5, 2))
    mercer.write("d.npy", np.c_[x, np.sin(x) * [1, 3] + 0.3 * rng.normal(size=x.shape)])
    mercer.write("new.npy", new)
    fit = ("gp", "d.npy", "--kernel", "rbf(l=0.7)", "--target", "3,4", "--mean", "zero")
    report = mercer(*fit, "--separate", "--model", "m.h5", "--report", "r.json").report
    assert report["solver"] == "dense"
    run = mercer("predict", "m.h5", "new.npy", "--memory", "102M", "--threads", 1)
    among, cross = rbf(x, x), rbf(x, new)
    for t, components in enumerate(report["variance_components"]):
        scale, noise = column(components, "variance")
        solved = np.linalg.solve(among + noise / scale * np.eye(len(x)), cross)
        assert_allclose(run.table[:, 2 + t] ** 2, scale * (1 - (cross * solved).sum(0)), rtol=1e-6)


def test_a_useless_fit_names_the_written_noise(mercer):
    rng = np.random.default_rng(12)
    x = rng.uniform(-3, 3, size=(200, 1))
    mercer.write("d.npy", np.c_[x, np.sin(5 * x)])
    run = mercer("gp", "d.npy", "--kernel", "1*rbf(l=900)", "--noise", 6, "--holdout", 0.3)
    assert "leave out --kernel and --noise" in run.stderr
