"""Kernel ridge regression against known answers and NumPy, on many grids."""

import numpy as np
import pytest
from support.ridge_reference import rbf, smooth_table, solve_ridge

UNIT = ("--kernel", "rbf(l=1)", "--lambda", 0.1)
RESULTS = ("--out", "-", "--report", "r.json")


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_three_points(mercer, ranks):
    mercer.write("t.csv", "x,y,w\n0,1,2\n1,2,1\n2,4,0\n")
    mercer.write("new.csv", "x\n0.5\n")
    fit = ("krr", "t.csv", "--target", "y", *UNIT, "--test", "new.csv", *RESULTS)
    plain = mercer(*fit, "--drop", "w", ranks=ranks)
    assert plain.table[0, 0] == pytest.approx(1.3141667387, abs=1e-10)
    assert plain.report["rkhs_norm"] == pytest.approx(3.6622590545, abs=1e-10)
    offset = mercer(*fit, "--drop", "w", "--intercept", ranks=ranks)
    assert offset.report["intercept"] == pytest.approx(2.4889646825, abs=1e-10)
    assert offset.table[0, 0] == pytest.approx(1.3451715382, abs=1e-10)
    weighted = mercer(*fit, "--weights", "w", ranks=ranks)
    assert weighted.table[0, 0] == pytest.approx(1.5476737192, abs=1e-10)


def test_unix_times(mercer):
    mercer.write("t.csv", "x,y\n1700000000,1\n1700000001,2\n1700000002,4\n")
    mercer.write("new.csv", "x\n1700000000.5\n")
    run = mercer("krr", "t.csv", *UNIT, "--test", "new.csv", *RESULTS, ranks=2)
    assert run.table[0, 0] == pytest.approx(1.3141667387, abs=1e-10)


@pytest.mark.parametrize("ranks", [1, 2, 3, 4, 7])
def test_sizes_around_the_block(mercer, ranks):
    for rows in (1, 3, 7, 8, 9):
        x, y = smooth_table(rows, seed=rows)
        mercer.write("t.npy", np.hstack([x, y]))
        run = mercer("krr", "t.npy", *UNIT, "--block", 8, *RESULTS, ranks=ranks)
        alpha, _ = solve_ridge(rbf(x, x), y, 0.1)
        np.testing.assert_allclose(run.table, rbf(x, x) @ alpha, atol=1e-13)


@pytest.mark.parametrize(
    ("ranks", "grid", "block", "threads"),
    [(1, "1x1", 64, 3), (2, "2x1", 37, 1), (3, "1x3", 5, 1), (4, "2x2", 300, 2), (6, "3x2", 50, 1)],
)
def test_targets_weights_and_intercept_on_any_grid(mercer, ranks, grid, block, threads):
    x, y = smooth_table(1201, targets=6)
    y += np.arange(6) * 100
    w = np.random.default_rng(1).uniform(0, 3, len(x))
    w[::50] = 0
    mercer.write("t.npy", np.column_stack([x, y, w]))
    layout = ("--grid", grid, "--block", block, "--threads", threads)
    roles = ("--target", "4-9", "--weights", 10, "--intercept")
    run = mercer("krr", "t.npy", *UNIT, *roles, *layout, *RESULTS, ranks=ranks)
    k = rbf(x, x)
    alpha, b = solve_ridge(k, y, 0.1, w, intercept=True)
    np.testing.assert_allclose(run.table, k @ alpha + b, rtol=0, atol=1e-9)
    np.testing.assert_allclose(run.report["intercept"], b, rtol=0, atol=1e-9)
    np.testing.assert_allclose(run.report["rkhs_norm"], np.sqrt(np.diag(alpha.T @ k @ alpha)), 1e-9)
    assert 0 < max(run.report["residual"]) < 1e-12
    assert run.report["grid"] == [int(side) for side in grid.split("x")]


def test_classify_takes_the_largest_score(mercer):
    iris = mercer.root / "examples" / "iris.csv"
    run = mercer("krr", iris, *UNIT, "--classify", "--test", iris, *RESULTS, ranks=3)
    table = np.loadtxt(iris, delimiter=",", skiprows=1, dtype=str)
    x, labels = table[:, :4].astype(float), table[:, 4]
    classes = np.unique(labels)
    alpha, _ = solve_ridge(rbf(x, x), np.where(labels[:, None] == classes, 1.0, -1.0), 0.1)
    expected = classes[(rbf(x, x) @ alpha).argmax(axis=1)]
    assert run.stdout.split() == ["prediction", *expected]
    assert run.report["test"]["accuracy"] == pytest.approx((expected == labels).mean())
    assert "confusion table" in run.stderr


def test_scores_over_several_batches(mercer):
    x, y = smooth_table(20_100)
    y += 1e6
    mercer.write("t.npy", np.hstack([x, y])[:100])
    mercer.write("new.csv", np.hstack([x, y])[100:])
    run = mercer("krr", "t.npy", *UNIT, "--intercept", "--test", "new.csv", *RESULTS, ranks=2)
    alpha, b = solve_ridge(rbf(x[:100], x[:100]), y[:100] - 1e6, 0.1, intercept=True)
    np.testing.assert_allclose(run.table, rbf(x[100:], x[:100]) @ alpha + b + 1e6, 0, 1e-8)
    error = run.table - y[100:]
    assert run.report["test"]["rmse"] == pytest.approx(np.sqrt((error**2).mean()), rel=1e-12)
    assert run.report["test"]["mae"] == pytest.approx(np.abs(error).mean(), rel=1e-12)
    assert run.report["test"]["r2"] == pytest.approx(1 - (error**2).mean() / y[100:].var(), 1e-8)


@pytest.mark.parametrize("solver", ["cholesky", "mixed", "cg"])
def test_constant_and_zero_targets(mercer, solver):
    x, _ = smooth_table(50)
    mercer.write("t.npy", np.column_stack([x, np.full(50, 0.7), np.zeros(50)]))
    options = ("--target", "4-5", "--intercept", "--solver", solver)
    run = mercer("krr", "t.npy", *UNIT, *options, *RESULTS, ranks=2)
    np.testing.assert_allclose(run.table, np.tile([0.7, 0], (50, 1)), atol=1e-14)


@pytest.mark.parametrize("ranks", [1, 3])
def test_repeated_rows_are_named_with_a_lambda_that_works(mercer, ranks):
    mercer.write("t.csv", "x,y\n0,1\n0,3\n1,5\n")
    mercer.write("p.csv", "precious")
    fit = ("krr", "t.csv", "--kernel", "rbf(l=1)", "--out", "p.csv", "--lambda")
    error = mercer(*fit, 0, status=4, ranks=ranks).error
    assert "lines 2 and 3" in error
    assert mercer.path("p.csv").read_text() == "precious"
    mercer(*fit, error.split("--lambda ")[1], ranks=ranks)
    np.testing.assert_allclose(mercer.read("p.csv")[:, 0], [2, 2, 5], atol=1e-6)


def test_an_indefinite_kernel_is_refused(mercer):
    mercer.write("t.npy", np.hstack(smooth_table(60)))
    kernel = ("--kernel", "sigmoid(gamma=2,coef0=-1)", "--lambda", 0.01)
    for solver in ("auto", "mixed", "cg"):
        error = mercer("krr", "t.npy", *kernel, "--solver", solver, status=4, ranks=2).error
        assert "mercer psd" in error


@pytest.mark.parametrize("ranks", [1, 3])
def test_faults_are_found_before_the_fit(mercer, ranks):
    mercer.write("t.npy", np.hstack(smooth_table(30_000)))
    mercer.write("ragged.csv", "1,2,3\n" * 9000 + "1,2\n")
    for options, status, words in [
        (("--memory", "1G"), 5, "--memory allows 1 GiB"),
        (("--test", "ragged.csv", "--out", "p.csv"), 3, "9001"),
        (("--test", "absent.csv"), 3, "absent.csv"),
        (("--out", "no/such/folder.csv"), 5, "no/such/folder.csv"),
        (("--model", "./t.npy"), 2, "overwrite the input"),
        (("--out", "a", "--report", "./a"), 2, "both write"),
        (("--grid", "2x2"), 2, "needs 4 ranks"),
        (("--lamda", "1"), 2, "did you mean --lambda?"),
    ]:
        fit = ("krr", "t.npy", *UNIT, "--solver", "cholesky")
        assert words in mercer(*fit, *options, status=status, ranks=ranks, timeout=30).error
    assert sorted(path.name for path in mercer.folder.iterdir()) == ["ragged.csv", "t.npy"]


def test_the_report_has_its_keys(mercer):
    mercer.write("t.npy", np.hstack(smooth_table(40)) + 50)
    run = mercer("krr", "t.npy", *UNIT, "--holdout", 0.25, "--report", "r.json", ranks=2)
    expected = {"command": "krr", "n": 30, "d": 3, "nodes": 1, "ranks": 2, "grid": [1, 2]}
    assert expected.items() <= run.report.items()
    assert {"version", "threads", "block", "peak_rss_mb", "gflops", "lambda"} <= run.report.keys()
    assert {"read", "gram", "factor", "solve", "predict", "total"} <= run.report["seconds"].keys()
    assert (run.report["kernel"], run.report["solver"]) == ("rbf(l=1)", "cholesky")
    assert run.stdout == ""


def test_generate_is_seeded_and_nested(mercer):
    long = mercer("generate", "friedman", "--rows", 500, "--noise-std", 0, ranks=2)
    x, y = long.table[:, :10].T, long.table[:, 10]
    friedman = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    np.testing.assert_allclose(y, friedman, rtol=1e-14)
    assert abs(x.mean() - 0.5) < 0.02
    assert long.stdout.startswith(
        mercer("generate", "friedman", "--rows", 9, "--noise-std=0").stdout
    )
    sine = mercer("generate", "sine", "--noise-std", 0.5).table
    assert (sine[:, 1] - np.sin(sine[:, 0])).std() == pytest.approx(0.5, rel=0.1)
    assert (mercer("generate", "sine", "--seed", 1).table[:, 0] != sine[:, 0]).all()
    xor = mercer("generate", "xor", "--noise-std", 0).table
    assert ((xor[:, 0] * xor[:, 1] < 0) == xor[:, 2]).all()
    rings = mercer("generate", "rings", "--noise-std", 0).table
    np.testing.assert_allclose(np.hypot(rings[:, 0], rings[:, 1]), 1 + rings[:, 2])
    assert "from 5" in mercer("generate", "friedman", "--features", 2, status=2).error


def test_kin40k(mercer, shared_data):
    lines = (shared_data / "kin40k.csv").read_text().splitlines(keepends=True)
    mercer.write("train.csv", "".join(lines[:20_000]))
    mercer.write("test.csv", "".join(lines[-4000:]))
    options = ("--kernel", "rbf(gamma=0.15)", "--lambda", 0.01, "--test", "test.csv")
    run = mercer("krr", "train.csv", *options, "--report", "r.json", ranks=2, timeout=300)
    assert run.report["test"]["rmse"] == pytest.approx(0.121076, abs=5e-7)
    assert run.report["solver"] == "cg"
