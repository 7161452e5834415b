"""What `gp` estimates where the command line leaves it out, against SciPy."""

import shlex

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from support.kriging_reference import restricted

OUTPUT = ("--out", "-", "--report", "r.json")
TERMS = ("rbf(l=1,cols=[a])", "rbf(l=0.5,cols=[b])", "linear(cols=[c])")


def rbf(x, length):
    return np.exp(-cdist(x, x, "sqeuclidean") / (2 * length**2))


def additive(rows=80, seed=0):
    """Features, a target, and the matrices of TERMS, whose parts of it differ in size."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-3, 3, (rows, 3))
    y = 50 + 20 * np.sin(x[:, 0]) + 3 * np.cos(3 * x[:, 1]) + x[:, 2] + rng.normal(size=rows)
    return x, y, [rbf(x[:, :1], 1), rbf(x[:, 1:2], 0.5), x[:, 2:] @ x[:, 2:].T]


def new_rows(mercer):
    return ("--test", mercer.write("t.csv", additive(20, 1)[0], header="a,b,c"))


def reml(free, known, y):
    """The factors of the `free` matrices, beside the `known` one."""
    ones = np.ones((len(y), 1))

    def loss(logs):
        return -restricted(known + np.tensordot(np.exp(logs), free, 1), ones, y)

    return np.exp(minimize(loss, np.ones(len(free)), options={"gtol": 1e-6}).x)


def variances(components):
    return np.array([component["variance"] for component in components])


@pytest.mark.parametrize(
    ("ranks", "kernel", "options", "written"),
    [
        (1, "{} + {} + {}", (), {}),
        (3, "{} + {} + {}", ("--noise", 2), {3: 2}),
        (1, "{} + 7*{} + {}", (), {1: 7}),
        (3, "100*{} + 7*{} + 2*{}", (), {0: 100, 1: 7, 2: 2}),
        (1, "7*({} + {}) + {}", ("--noise", 2), {0: 7, 1: 7, 3: 2}),
        (1, "100*{} + fixed(7)*{} + {}", ("--noise", 2, "--fit-amplitude"), {1: 7, 3: 2}),
        (1, "100*{} + 7*{} + 2*{}", ("--fit-amplitude",), {}),
    ],
)
def test_what_is_written_stays_and_the_rest_is_estimated(mercer, ranks, kernel, options, written):
    x, y, parts = additive()
    parts = [*parts, np.eye(len(y))]
    mercer.write("d.csv", np.c_[x, y], header="a,b,c,y")
    run = mercer("gp", "d.csv", "--kernel", kernel.format(*TERMS), *options, *OUTPUT, ranks=ranks)
    found = variances(run.report["variance_components"])
    free = [k for k in range(4) if k not in written]
    known = sum(value * parts[k] for k, value in written.items())
    assert {k: found[k] for k in written} == written
    assert_allclose(found[free], reml([parts[k] for k in free], known, y), rtol=1e-3)


@pytest.mark.parametrize("option", ["--fit-amplitude", "--optimize"])
def test_a_number_before_a_bracket_is_shared(mercer, option):
    x, y, parts = additive()
    mercer.write("d.csv", np.c_[x, y], header="a,b,c,y")
    kernel = "1*(rbf(l=fixed(1),cols=[a]) + rbf(l=fixed(0.5),cols=[b]) + linear(cols=[c]))"
    report = mercer("gp", "d.csv", "--kernel", kernel, option, *OUTPUT).report
    expected = reml([sum(parts), np.eye(len(y))], 0, y)
    assert_allclose(variances(report["variance_components"]), expected[[0, 0, 0, 1]], rtol=1e-3)


def test_optimize_gives_each_term_its_amplitude(mercer):
    x, y, _ = additive()
    mercer.write("d.csv", np.c_[x, y], header="a,b,c,y")
    report = mercer("gp", "d.csv", "--kernel", " + ".join(TERMS), "--optimize", *OUTPUT).report
    lengths = [float(text.split(",")[0]) for text in report["kernel"].split("l=")[1:]]
    parts = [rbf(x[:, :1], lengths[0]), rbf(x[:, 1:2], lengths[1]), x[:, 2:] @ x[:, 2:].T]
    expected = reml([*parts, np.eye(len(y))], 0, y)
    assert_allclose(variances(report["variance_components"]), expected, rtol=0.03)


def test_a_linear_kernel_need_not_pass_through_the_origin(mercer):
    x = np.linspace(100, 110, 30)
    y = 3 * x - 290 + 0.01 * np.random.default_rng(0).normal(size=30)
    mercer.write("d.npy", np.c_[x, y])
    predictions = mercer("gp", "d.npy", "--kernel", "linear", *OUTPUT).table[:, 0]
    assert_allclose(predictions, np.polyval(np.polyfit(x, y, 1), x), atol=1e-4)


@pytest.mark.parametrize(
    ("ranks", "options"),
    [
        (1, ()),
        (3, ("--kernel", " + ".join(TERMS))),
        (1, ("--noise", 1.0)),
        (1, ("--kernel", "matern", "--neighbors", 10, "--noise", 1.0)),
        (1, ("--optimize",)),
    ],
)
def test_the_unit_and_origin_of_the_target_change_nothing(mercer, ranks, options):
    x, y, _ = additive()
    new = new_rows(mercer)
    tables = []
    for unit, origin in ((1, 0), (1e-6, 1e-3), (1e6, -1e9)):
        mercer.write("d.csv", np.c_[x, y * unit + origin], header="a,b,c,y")
        scaled = [word * unit**2 if isinstance(word, float) else word for word in options]
        table = mercer("gp", "d.csv", *scaled, *new, *OUTPUT, ranks=ranks).table
        tables.append((table - [origin, 0, 0]) / unit)
    assert_allclose(tables[1], tables[0], rtol=1e-4)
    assert_allclose(tables[2], tables[0], rtol=1e-4)


@pytest.mark.parametrize(
    ("replaced", "kept"),
    [
        ((), ()),
        (("--optimize",), ()),
        (("--kernel", "rbf(cols=[a]) + matern(cols=[b,c])"), ("--noise", 1)),
        ((), ("--neighbors", 10)),
        ((), ("--trend", "c")),
        ((), ("--target", "y,c", "--shared")),
        ((), ("--target", "y,c")),
    ],
)
def test_the_choice_can_be_pasted_back(mercer, replaced, kept):
    x, y, _ = additive()
    mercer.write("d.csv", np.c_[x * [1000, 1, 1], y], header="a,b,c,y")
    kept += new_rows(mercer)
    run = mercer("gp", "d.csv", *replaced, *kept, *OUTPUT, ranks=3)
    assert f"chosen: {run.report['chosen']}" in run.stderr
    again = mercer("gp", "d.csv", *shlex.split(run.report["chosen"]), *kept, *OUTPUT)
    searches_again = "kernels" in run.report
    assert_allclose(again.table, run.table, rtol=1e-4 if searches_again else 1e-7, atol=1e-7)
    assert ("evaluations" in again.report) == searches_again
    assert "chosen" not in again.report


def test_the_choice_for_several_tuned_targets_leaves_their_lengths_open(mercer):
    x, y = two_targets(60)
    mercer.write("d.csv", np.c_[x, y], header="x,u,v")
    fit = ("gp", "d.csv", "--target", "u,v", "--optimize", *OUTPUT)
    run = mercer(*fit)
    assert "l=" not in run.report["chosen"].split("--kernel")[1]
    again = mercer(*fit, *shlex.split(run.report["chosen"]), ranks=3)
    assert_allclose(again.table, run.table, rtol=1e-3, atol=1e-3)


def two_targets(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-3, 3, (rows, 1))
    return x, np.c_[np.sin(x), 1000 * np.cos(x)] + [0.1, 700] * rng.normal(size=(rows, 2))


@pytest.mark.parametrize(
    ("ranks", "kernel", "options"),
    [
        (3, "rbf(l=1)", ()),
        (1, "rbf(l=1)", ("--noise", 1e5)),
        (1, "50*rbf(l=1)", ()),
        (1, "rbf(l=1) + linear", ()),
        (1, "matern(l=1)", ("--neighbors", 8)),
    ],
)
def test_each_target_is_fitted_as_if_alone(mercer, ranks, kernel, options):
    x, y = two_targets(60)
    mercer.write("d.csv", np.c_[x, y], header="x,u,v")
    fit = ("gp", "d.csv", "--kernel", kernel, *options, *OUTPUT)
    both = mercer(*fit, "--target", "u,v", "--model", "m.h5", ranks=ranks)
    assert_allclose(mercer("predict", "m.h5", "d.csv").table, both.table, rtol=1e-6)
    for target, other in ("uv", "vu"):
        alone = mercer(*fit, "--target", target, "--drop", other).frame
        for name in alone:
            scale = alone[name].abs().max()
            assert_allclose(both.frame[f"{name}_{target}"], alone[name], atol=1e-4 * scale)


def test_shared_parameters_give_one_covariance(mercer):
    x, y = two_targets(30)
    mercer.write("d.csv", np.c_[x, y / y.std(axis=0)], header="x,u,v")
    fit = ("gp", "d.csv", "--target", "u,v", "--covariance", "c.npy", *OUTPUT)
    assert "--shared" in mercer(*fit, status=2).error
    frame = mercer(*fit, "--shared").frame
    assert list(frame) == ["prediction_u", "prediction_v", "std", "std_noisy"]
    assert_allclose(np.diag(mercer.read("c.npy")), frame["std"] ** 2)
    assert "keep one" in mercer(*fit, "--shared", "--separate", status=2).error


@pytest.mark.parametrize("kernel", ["linear", "linear + rbf(l=1)"])
def test_separate_targets_far_from_the_origin_keep_their_intercepts(mercer, kernel):
    x, y = two_targets(40)
    mercer.write("d.csv", np.c_[x + 1e7, y + x * [2, -3000]], header="x,u,v")
    fit = ("gp", "d.csv", "--kernel", kernel, "--terms", *OUTPUT)
    run = mercer(*fit, "--target", "u,v")
    assert "centred" in run.stderr
    alone = mercer(*fit, "--target", "v", "--drop", "u")
    assert run.report["intercept"][1] == pytest.approx(alone.report["intercept"], rel=1e-4)
    for k, target in enumerate("uv"):
        terms = run.frame.filter(like=f"term_{target}").sum(axis=1)
        expected = run.frame[f"prediction_{target}"]
        assert_allclose(terms + run.report["intercept"][k], expected, atol=1e-4 * expected.std())


@pytest.mark.parametrize(("ranks", "gaps"), [(3, False), (1, True)])
def test_many_rows_are_estimated_on_a_sample(mercer, ranks, gaps):
    """Only an iteration sees all the rows. A target with few values keeps them all."""
    x, y = two_targets(2300)
    if gaps:
        y[40:, 1] = np.nan
    mercer.write("d.csv", np.c_[x, y], header="x,u,v")
    fit = ("gp", "d.csv", "--kernel", "rbf(l=1)", "--missing", "drop", "--mean-only", *OUTPUT)
    both = mercer(*fit, "--target", "u,v", "--solver", "cg", ranks=ranks)
    assert both.report["solver"] == "cg"
    assert "u: estimated the noise and an amplitude on 2000 rows" in both.stderr
    alone = mercer(*fit, "--target", "v", "--drop", "u")
    assert both.report["noise"][1] == pytest.approx(alone.report["noise"], rel=1e-4)
    assert_allclose(both.frame["prediction_v"], alone.frame["prediction"], atol=0.1)


def test_without_noise_the_amplitude_has_a_closed_form(mercer):
    x = np.linspace(0, 10, 12)[:, None]
    y = 1e4 * np.sin(x[:, 0])
    mercer.write("d.npy", np.c_[x, y])
    run = mercer("gp", "d.npy", "--kernel", "rbf(l=1)", "--noise", 0, "--mean", "zero", *OUTPUT)
    expected = y @ np.linalg.solve(rbf(x, 1), y) / 12
    assert variances(run.report["variance_components"]) == pytest.approx([expected, 0], rel=1e-4)


@pytest.mark.parametrize("targets", [("--target", "v", "--drop", "u"), ("--target", "u,v")])
def test_a_noise_that_is_far_too_small_still_gives_a_fit(mercer, targets):
    x, y = two_targets(60)
    mercer.write("d.csv", np.c_[x, y], header="x,u,v")
    run = mercer("gp", "d.csv", "--kernel", "rbf(l=1)", "--noise", 0.01, *targets, *OUTPUT)
    assert "too narrow" in run.stderr
    assert np.max(run.report["residual"]) < 1e-4


@pytest.mark.parametrize(("rows", "noise"), [(1, 0.5), (3, 0)])
def test_rows_that_tell_no_amplitude_get_one_with_a_warning(mercer, rows, noise):
    mercer.write("d.npy", np.c_[np.arange(rows), np.full(rows, 7.0)])
    run = mercer("gp", "d.npy", "--kernel", "rbf(l=1)", "--noise", noise, *OUTPUT, ranks=3)
    assert "so it is taken as 1" in run.stderr
    assert run.report["kernel"] == "1*rbf(l=1)"
    assert_allclose(run.table[:, 0], 7)


def test_a_target_with_one_value_is_named(mercer):
    mercer.write("d.csv", "x,u,v\n1,2,\n2,3,5\n3,1,\n4,2,\n")
    fit = ("gp", "d.csv", "--target", "u,v", "--missing", "drop", *OUTPUT)
    run = mercer(*fit, "--noise", 0.1, ranks=3)
    assert "v: a single row gives no estimate" in run.stderr
    assert_allclose(run.frame["prediction_v"], 5)
    refusal = mercer(*fit, status=3).error
    assert "v is constant on the 1 row" in refusal
    assert "--shared" in refusal
    mercer(*fit, "--shared")


@pytest.mark.parametrize(("ranks", "options"), [(1, ()), (3, ("--neighbors", 20))])
def test_rows_with_much_noise_of_their_own_are_no_collapse(mercer, ranks, options):
    rng = np.random.default_rng(0)
    x, error = rng.uniform(0, 10, 200), 10 ** rng.uniform(-2, 2, 200)
    mercer.write("d.csv", np.c_[x, error, np.sin(x) + error * rng.normal(size=200)], header="x,e,y")
    fit = ("gp", "d.csv", "--kernel", "rbf(l=1)", "--noise-std-column", "e", *options)
    run = mercer(*fit, *OUTPUT, ranks=ranks)
    assert "warning" not in run.stderr
    assert_allclose(run.table[:, 0], np.sin(x), atol=0.2)


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_first_rows_in_the_neighbours_order_are_no_collapse(mercer, ranks):
    """A long length takes a large amplitude, under which the first rows are predicted wildly."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, (120, 1))
    truth = 1 - (2 * x[:, 0] - 1) ** 2
    mercer.write("d.csv", np.c_[x, truth + 0.02 * rng.normal(size=120)], header="x,y")
    fit = ("gp", "d.csv", "--kernel", "rbf(l=3)", "--neighbors", 15, *OUTPUT)
    run = mercer(*fit, ranks=ranks)
    assert "collapsed" not in run.stderr
    assert_allclose(run.table[:, 0], truth, atol=0.03)

    mercer.write("d.csv", np.c_[x, rng.normal(size=120)], header="x,y")
    assert "collapsed" in mercer(*fit, ranks=ranks).stderr


def table_with_copies(mercer):
    """Returns the 100 distinct rows, of which d.csv has 80 twice."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, (100, 2))
    targets = np.c_[np.sin(x[:, 0]) + np.abs(x[:, 1]), np.cos(x[:, 0])]
    table = np.c_[x, targets + 0.5 * rng.normal(size=(100, 2))]
    mercer.write("d.csv", np.r_[table, table[:80]], header="a,b,u,v")
    return table


@pytest.mark.parametrize(
    ("ranks", "options"),
    [
        (1, ("--target", "u", "--drop", "v")),
        (3, ("--target", "u,v")),
        (3, ("--target", "u", "--drop", "v", "--neighbors", 99)),
        (1, ("--target", "u,v", "--optimize", "--folds", 3)),
    ],
)
def test_identical_rows_count_once_in_the_default_estimates(mercer, ranks, options):
    table = table_with_copies(mercer)
    run = mercer("gp", "d.csv", "--no-standardize", *options, *OUTPUT, ranks=ranks)
    assert "leaves 100 of 180" in run.stderr
    assert len(run.table) == 180

    kernel = run.report.get("kernels", [run.report["kernel"]])[0]
    mercer.write("once.csv", table[:, :3], header="a,b,u")
    once = mercer("gp", "once.csv", "--kernel", kernel, "--fit-amplitude", *OUTPUT)
    assert_allclose(np.ravel(run.report["noise"])[0], once.report["noise"], rtol=1e-2)
    assert 0.15 < once.report["noise"] < 0.35


@pytest.mark.parametrize("options", [("--split", "rows"), ("--kernel", "rbf"), ("--noise", 0.25)])
def test_identical_rows_all_count_where_the_command_line_says_so(mercer, options):
    table_with_copies(mercer)
    assert "on 180 rows" in mercer("gp", "d.csv", "--drop", "u", *options).stderr


def test_rows_that_agree_by_chance_and_repeated_records_are_no_copies(mercer):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 6, (150, 2))
    mercer.write("d.csv", np.c_[x, x[:, 0] + rng.integers(0, 3, 150)], header="a,b,y")
    assert "on 150 rows" in mercer("gp", "d.csv", ranks=3).stderr

    x = rng.uniform(0, 6, 40)
    mercer.write("x.csv", "id,x\n" + "".join(f"r{i},{x[i]}\n" for i in range(40)))
    records = (f"r{i},{np.sin(x[i]) + 0.1 * rng.normal()}\n" for i in list(range(40)) * 2)
    mercer.write("y.csv", "id,y\n" + "".join(records))
    fit = ("gp", "x.csv", "--id", "id", "--target-file", "y.csv", "--target", "y")
    assert "on 80 rows" in mercer(*fit, ranks=3).stderr


@pytest.mark.parametrize("family", ["rbf", "matern(nu=1.5)", "laplacian"])
def test_every_family_of_the_default_serves_every_option(mercer, family):
    x, y, _ = additive(60)
    mercer.write("d.csv", np.c_[x, y], header="a,b,c,y")
    fit = ("gp", "d.csv", "--kernel", family, "--trend", "c", "--plot", "p.svg", *OUTPUT)
    fit += new_rows(mercer)
    exact = mercer(*fit, "--samples", 2, "--terms")
    assert list(exact.frame)[3:] == ["sample_1", "sample_2", "term_1"]
    for options in (("--neighbors", 59), ("--neighbors", 59, "--exact-mean")):
        assert_allclose(mercer(*fit, *options).table, exact.table[:, :3], rtol=1e-3)
    likelihood = "log_marginal_likelihood"
    for options in ((), ("--neighbors", 59)):
        tuned = mercer(*fit, "--optimize", *options)
        assert tuned.report[likelihood] >= exact.report[likelihood] - 1e-6
