"""The pilot search, which chooses the scaling, the kernel and the penalty that were left out."""

import shlex

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from support.ridge_reference import smooth_table

REPORT = ("--report", "r.json")
FAMILIES = {
    "rbf": ("euclidean", lambda r: np.exp(-(r**2) / 2)),
    "matern": ("euclidean", lambda r: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r)),
    "laplacian": ("cityblock", lambda r: np.exp(-r)),
}


def rmse(a, b):
    return np.sqrt(np.mean((np.ravel(a) - np.ravel(b)) ** 2))


def leave_one_out(k, y, penalty):
    """The RMSE with an intercept, from the inverse of the bordered system."""
    n = len(y)
    inverse = np.linalg.inv(np.block([[k + penalty * np.eye(n), np.ones((n, 1))], [np.ones(n), 0]]))
    return rmse(inverse[:n, :n] @ y / np.diag(inverse)[:n], 0)


def best_of_a_grid(x, y):
    errors = []
    for points in (x, (x - x.mean(axis=0)) / x.std(axis=0)):
        for metric, shape in FAMILIES.values():
            distances = cdist(points, points, metric)
            for length in np.median(distances) * 2.0 ** np.arange(-6, 5):
                k = shape(distances / length)
                errors += [leave_one_out(k, y, penalty) for penalty in 10.0 ** np.arange(-7, 2)]
    return min(errors)


def problem(name, rows=90):
    rng = np.random.default_rng(len(name))
    x = rng.uniform(size=(rows, 3))
    signal = {
        "smooth": np.sin(3 * x.sum(axis=1)),
        "steps": (x[:, 0] > 0.5) + 2.0 * (x[:, 1] > 0.3),
        "mixed units": np.sin(6 * x[:, 0]) + x[:, 1],
        "faint noise columns": np.sin(12 * x[:, 0]),
    }[name]
    units = {"mixed units": [1e-3, 1, 1e4], "faint noise columns": [1, 1e-3, 1e-3]}.get(name, 1)
    return x * units, signal + 0.05 * rng.normal(size=rows)


@pytest.mark.parametrize("name", ["smooth", "steps", "mixed units", "faint noise columns"])
def test_the_choice_is_as_good_as_a_whole_grid(mercer, name):
    x, y = problem(name)
    report = mercer("krr", mercer.write("d.npy", np.c_[x, y]), *REPORT, ranks=2).report
    assert report["cv_rmse"] < 1.03 * best_of_a_grid(x, y)
    if name in ("mixed units", "faint noise columns"):
        assert ("--standardize" in report["chosen"]) == (name == "mixed units")


def write_form(mercer, form):
    """The words of a run on 330 rows, which the pilot searches on two levels."""
    x, y = smooth_table(330, targets=2, seed=3)
    rng = np.random.default_rng(4)
    x *= [1, 30, 0.1]
    names, columns = ["a", "b", "c", "y"], [x, y[:, :1]]
    words = ["krr", "d.csv", "--target", "y"]
    if form == "weights":
        names, columns = [*names, "w"], [*columns, rng.choice([0, 0.3, 5], (330, 1))]
        words += ["--weights", "w"]
    if form == "groups":
        names, columns = [*names, "g"], [*columns, rng.choice(4, (330, 1))]
        words += ["--fold-column", "g", "--tune-once"]
    if form == "gaps":
        gappy = np.where(rng.random((330, 1)) < 0.2, np.nan, 1e5 * y[:, 1:])
        names, columns = [*names, "z"], [*columns, gappy]
        words = ["krr", "d.csv", "--target", "y,z", "--missing", "drop"]
    if form == "classes":
        columns[1] = np.digitize(y[:, :1], [-0.4, 0.4])
        words += ["--classify"]
    if form == "centres":
        words += ["--centers", 40]
    if form == "terms":
        words += ["--kernel", "rbf(cols=[a]) + matern(l=ard) + linear(cols=[c])"]
    if form == "sparse":
        cells = zip(x / [1, 30, 0.1], y[:, 0], strict=True)
        text = "".join(f"{t} 1:{a} 70:{b} 900:{c}\n" for (a, b, c), t in cells)
        words = ["krr", mercer.write("d.svm", text)]
    if form == "precomputed":
        mercer.write("k.npy", np.exp(-(cdist(x, x, "seuclidean") ** 2) / 4))
        words = ["svr", "k.npy", "--kernel", "precomputed", "--target-file", "d.csv"]
        words += ["--target", "y"]
    mercer.write("d.csv", np.hstack(columns), names)
    return words


def paste(words, chosen):
    """The chosen options, in place of any that were given."""
    pasted = shlex.split(chosen)
    if "--kernel" in words:
        at = words.index("--kernel")
        words = words[:at] + words[at + 2 :]
    return [*words, *pasted]


@pytest.mark.parametrize(
    "form",
    ["plain", "weights", "groups", "gaps", "classes", "centres", "terms", "sparse", "precomputed"],
)
def test_ranks_choose_alike_and_the_choice_pastes_back(mercer, form):
    words = write_form(mercer, form)
    first = mercer(*words, "--out", "-", *REPORT)
    chosen = first.report["chosen"]
    assert f"chosen: {chosen}\n" in first.stderr
    assert mercer(*words, *REPORT, ranks=3).report["chosen"] == chosen
    again = mercer(*paste(words, chosen), "--out", "-", *REPORT, ranks=2)
    scale = np.nanstd(first.table, axis=0)
    tolerance = 5e-3 if form in ("centres", "precomputed") else 1e-6  # these solvers iterate
    np.testing.assert_allclose(again.table / scale, first.table / scale, atol=tolerance)
    if form not in ("groups", "gaps"):  # which still cross-validate
        assert "chosen" not in again.report
        assert "tune" not in again.report["seconds"]


def test_a_saved_model_scales_new_rows_as_the_fit_did(mercer):
    x, y = problem("mixed units", 150)
    mercer.write("d.csv", np.c_[x, y][:100], "a,b,c,y")
    mercer.write("t.csv", np.c_[x, y][100:], "a,b,c,y")
    tested = mercer("krr", "d.csv", "--test", "t.csv", "--out", "-", "--model", "m.h5", ranks=2)
    assert rmse(tested.table, y[100:]) < 0.15
    np.testing.assert_allclose(mercer("predict", "m.h5", "t.csv").table, tested.table, atol=1e-8)


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_the_targets_unit_and_origin_change_nothing(mercer, factor):
    x, y = problem("smooth", 350)
    plain = mercer("krr", mercer.write("d.npy", np.c_[x, y]), "--out", "-").table
    moved = mercer("krr", mercer.write("e.npy", np.c_[x, factor * (y + 1000)]), "--out", "-").table
    np.testing.assert_allclose(moved / factor - 1000, plain, atol=1e-6)


def test_held_out_rows_do_not_steer_the_choice(mercer):
    x, y = problem("steps", 120)
    words = ("--holdout", 0.4, "--holdout-out", "h.csv", *REPORT)
    chosen = mercer("krr", mercer.write("d.npy", np.c_[x, y]), *words).report["chosen"]
    held = mercer.frame("h.csv").row.to_numpy() - 1
    y[held] = np.sin(40 * x[held, 2])
    x[held, 1] *= 50
    assert mercer("krr", mercer.write("d.npy", np.c_[x, y]), *words).report["chosen"] == chosen


def test_each_fold_is_predicted_by_a_search_that_did_not_see_it(mercer):
    x, y = problem("smooth", 120)
    table = np.c_[x, np.arange(120) % 3, y]
    words = ("--fold-column", "g", "--no-standardize")
    mercer("krr", mercer.write("d.csv", table, "a,b,c,g,y"), *words, "--cv-out", "cv.csv", ranks=2)
    mercer.write("rest.csv", table[table[:, 3] != 1], "a,b,c,g,y")
    mercer.write("fold.csv", table[table[:, 3] == 1], "a,b,c,g,y")
    alone = mercer("krr", "rest.csv", *words, "--tune-once", "--test", "fold.csv", "--out", "-")
    np.testing.assert_allclose(mercer.read("cv.csv")[1::3], alone.table, atol=1e-6)


def test_rounds_standardize_for_themselves(mercer):
    x, y = problem("mixed units", 120)
    report = mercer("krr", mercer.write("d.npy", np.c_[x, y]), "--folds", 4, *REPORT).report
    assert report["cv_rmse"] < 0.15


def test_groups_and_copies_do_not_flatter_a_short_length(mercer):
    """Each site's rows lie together and share an offset, which says nothing of other sites."""
    rng = np.random.default_rng(5)
    site = np.repeat(np.arange(40), 5)
    center = rng.uniform(0, 10, 40)[site]
    y = center + rng.normal(size=40)[site]
    near = center + 1e-3 * rng.normal(size=200)
    mercer.write("sites.csv", np.c_[near, site, y + 0.01 * rng.normal(size=200)], "x,site,y")
    mercer.write("copies.csv", np.c_[center, y], "x,y")
    mercer.write("t.csv", np.linspace(1, 9, 50), "x")
    for words in (("sites.csv", "--fold-column", "site", "--tune-once"), ("copies.csv",)):
        run = mercer("krr", *words, "--test", "t.csv", "--out", "-")
        assert rmse(run.table, np.linspace(1, 9, 50)) < 0.45


@pytest.mark.parametrize("periods", [100, 300])
def test_a_wave_that_the_first_rows_cannot_resolve_is_found(mercer, periods):
    rng = np.random.default_rng(periods)
    t = rng.uniform(size=1800)
    y = 3 * t + np.sin(2 * np.pi * periods * t) + 0.05 * rng.normal(size=len(t))
    run = mercer("krr", mercer.write("d.npy", np.c_[t, y]), "--holdout", 0.1, *REPORT)
    assert run.report["test"]["rmse"] < 0.25


def test_few_centres_get_a_length_that_they_can_carry(mercer):
    """All the rows would fit the ripple with a short length, which leaves gaps between centres."""
    rng = np.random.default_rng(6)
    t = rng.uniform(size=500)
    y = 5 * np.sin(6 * t) + 0.5 * np.sin(150 * t)
    words = ("--centers", 10, "--holdout", 0.2, *REPORT)
    assert mercer("krr", mercer.write("d.npy", np.c_[t, y]), *words).report["test"]["rmse"] < 0.45


@pytest.mark.parametrize(
    ("words", "is_open"),
    [
        ((), True),
        (("--lambda", 0.1), True),
        (("--kernel", "matern"), True),
        (("--kernel", "poly(degree=2)"), True),
        (("--kernel", "rbf", "--lambda", "0.1,1"), True),
        (("--kernel", "rbf", "--lambda", 0.1), False),
        (("--kernel", "rbf(l=2)"), False),
        (("--kernel", "rbf(l=median)"), False),
        (("--kernel", "rbf(l=ard)"), False),
        (("--kernel", "rbf(gamma=0.1)"), False),
        (("--kernel", "rbf + periodic(period=2)"), False),
        (("--kernel", "2*linear"), False),
        (("--kernel", "chi2"), False),
        (("--kernel", "tanimoto"), False),
        (("--kernel", "brownian"), False),
        (("--no-standardize",), False),
    ],
)
def test_when_the_scaling_is_open(mercer, words, is_open):
    x, y = problem("mixed units", 60)
    x[:, 2] /= 100
    run = mercer("krr", mercer.write("d.npy", np.c_[x, y]), *words, "--model", "m.h5", *REPORT)
    assert ("--standardize" in run.report.get("chosen", "")) == is_open
    assert ("standardized" in mercer("info", "m.h5").stdout) == is_open


@pytest.mark.parametrize(
    ("words", "has_intercept"),
    [
        ((), True),
        (("--lambda", 1), True),
        (("--kernel", "rbf(l=1)"), True),
        (("--kernel", "rbf(l=1)", "--lambda", "1,2"), True),
        (("--kernel", "rbf(l=1)", "--lambda", 1), False),
        (("--no-intercept",), False),
    ],
)
def test_when_there_is_an_intercept(mercer, words, has_intercept):
    x, y = problem("smooth", 30)
    report = mercer("krr", mercer.write("d.npy", np.c_[x, y + 1000]), *words, *REPORT).report
    assert ("intercept" in report) == has_intercept


def test_a_written_length_and_family_stay(mercer):
    x, y = problem("steps", 60)
    mercer.write("d.npy", np.c_[x, y])
    kernel = mercer("krr", "d.npy", "--kernel", "rq(l=3) + rbf", *REPORT).report["kernel"]
    assert kernel.startswith("rq(l=3,alpha=1) + rbf(l=")
    median = np.median(cdist(x, x)[np.triu_indices(60, 1)])
    kernel = mercer("krr", "d.npy", "--kernel", "rbf(l=median)", *REPORT).report["kernel"]
    assert float(kernel.removeprefix("rbf(l=").removesuffix(")")) == pytest.approx(median)


@pytest.mark.parametrize("option", ["standardize", "intercept"])
def test_an_option_and_its_opposite_are_refused(mercer, option):
    run = mercer("krr", "d.csv", f"--{option}", f"--no-{option}", status=2, ranks=2)
    assert "keep one" in run.error


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_features_of_any_size_are_fitted(mercer, unit):
    x, y = problem("smooth", 100)
    report = mercer("krr", mercer.write("d.npy", np.c_[x * unit, y]), *REPORT).report
    assert report["cv_rmse"] < 0.15


def test_a_polynomial_of_years_is_fitted(mercer):
    year = np.arange(1981.0, 2021)
    y = (year - 1995) ** 2 / 100
    words = ("--kernel", "poly(degree=2)", "--out", "-")
    assert rmse(mercer("krr", mercer.write("d.npy", np.c_[year, y]), *words).table, y) < 1e-4


@pytest.mark.parametrize("rows", [2, 9, 10, 40])
@pytest.mark.parametrize("constant", ["target", "features"])
def test_a_table_with_nothing_to_learn_gets_its_mean(mercer, rows, constant):
    x, y = problem("smooth", rows)
    x, y = (x, np.full(rows, 7.0)) if constant == "target" else (np.ones_like(x), y)
    run = mercer("krr", mercer.write("d.npy", np.c_[x, y]), "--out", "-", ranks=3)
    np.testing.assert_allclose(run.table, y.mean(), atol=1e-6)


@pytest.mark.parametrize("words", [("krr", "--lambda", 0), ("gp", "--noise", 0)])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_no_penalty_gets_a_kernel_that_can_interpolate(mercer, words, noise):
    rng = np.random.default_rng(7)
    x = rng.uniform(size=(400, 2))
    y = np.sin(3 * x.sum(axis=1)) + noise * rng.normal(size=400)
    mercer.write("d.npy", np.c_[x, y])
    run = mercer(words[0], "d.npy", *words[1:], "--holdout", 0.2, "--out", "-", *REPORT)
    assert np.median(abs(run.table[:, 0] - y)) < 1e-6
    assert run.report["test"]["rmse"] < 0.01 + 2 * noise


def test_rows_that_are_identical_by_chance_are_learnt_one_by_one(mercer):
    """No cell of a parity table says anything true of the others, but new rows share the cells."""
    rng = np.random.default_rng(8)
    x = rng.integers(2, size=(700, 5))
    y = (x.sum(axis=1) + (rng.random(700) < 0.1)) % 2
    mercer.write("d.npy", np.c_[x, y][:500])
    mercer.write("t.npy", np.c_[x, y][500:])
    assert mercer("svc", "d.npy", "--test", "t.npy", *REPORT).report["test"]["accuracy"] > 0.85


@pytest.mark.parametrize("command", ["huber", "quantile"])
@pytest.mark.parametrize(("noise", "noise_on_peak"), [(0, 0), (0.02, 0), (0, 0.01)])
def test_a_peak_on_a_flat_floor_is_no_outlier(mercer, command, noise, noise_on_peak):
    rng = np.random.default_rng(9)
    x = rng.uniform(size=(600, 2))
    height = x.sum(axis=1) - 1.5 + noise_on_peak * rng.normal(size=600)
    y = 10 * np.maximum(height, 0) + noise * rng.normal(size=600)
    run = mercer(command, mercer.write("d.npy", np.c_[x, y]), "--holdout", 0.25, *REPORT)
    assert run.report["test"]["r2"] > 0.98


def test_a_far_quantile_follows_a_spread_around_a_flat_mean(mercer):
    rng = np.random.default_rng(10)
    x = rng.uniform(size=800)
    mercer.write("d.npy", np.c_[x, (0.1 + 2 * x) * rng.normal(size=800)])
    grid = np.linspace(0.1, 0.9, 9)
    words = ("--tau", 0.9, "--test", mercer.write("t.npy", grid[:, None]), "--out", "-")
    assert rmse(mercer("quantile", "d.npy", *words).table, 1.2816 * (0.1 + 2 * grid)) < 0.25


@pytest.mark.parametrize("command", ["svr", "quantile", "huber"])
def test_an_exact_table_of_categories_is_fitted_exactly(mercer, command):
    x = np.random.default_rng(11).integers(2, size=(300, 3))
    y = x @ [1, 2, 0.5] + 3 * x[:, 0] * x[:, 1]
    assert rmse(mercer(command, mercer.write("d.npy", np.c_[x, y]), "--out", "-").table, y) < 1e-3


def test_replicates_at_a_point_are_not_learnt_by_heart(mercer):
    rng = np.random.default_rng(12)
    x = np.repeat(rng.normal(size=(60, 3)), 6, axis=0)
    y = x.sum(axis=1) + np.repeat(0.7 * rng.normal(size=60), 6) + 0.05 * rng.normal(size=360)
    new = rng.normal(size=(100, 3))
    words = ("--test", mercer.write("t.npy", new), "--out", "-")
    for command in ("krr", "svr"):
        run = mercer(command, mercer.write("d.npy", np.c_[x, y]), *words)
        assert rmse(run.table, new.sum(axis=1)) < 0.6


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_a_rare_class_is_seen(mercer, seed):
    rng = np.random.default_rng(13)
    rare = np.arange(5000) < 6
    mercer.write("d.npy", np.c_[rng.normal(size=(5000, 3)) + 5 * rare[:, None], rare])
    words = ("--test", mercer.write("t.npy", 5 + 0.5 * rng.normal(size=(20, 3))), "--out", "-")
    run = mercer("svc", "d.npy", *words, "--seed", seed, ranks=1 + seed)
    assert run.table[:, 0].mean() > 0.9


def test_rare_counts_are_no_outliers(mercer):
    rng = np.random.default_rng(14)
    x = rng.uniform(size=(1200, 2))
    mercer.write("d.npy", np.c_[x, rng.poisson(0.02 * np.exp(4 * x[:, 0]))])
    assert mercer("huber", "d.npy", "--holdout", 0.3, *REPORT).report["test"]["r2"] > 0.1
