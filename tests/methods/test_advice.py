"""Unlikely input is named, and following a message's advice gets past it."""

import re

import numpy as np
import pytest

RANKS = pytest.mark.parametrize("ranks", [1, 3])
GIVEN = ["--kernel", "precomputed"]


def warned(run):
    return [line for line in run.stderr.splitlines() if "warning: " in line]


def said(run, words):
    return sum(words in line for line in warned(run))


def distances(n):
    x = np.random.default_rng(0).normal(size=(n, 2))
    return np.linalg.norm(x[:, None] - x, axis=2)


def table(mercer, scale=1.0):
    x = np.random.default_rng(1).normal(size=(60, 2))
    rows = np.c_[x * scale, x[:, 0] + x[:, 1] ** 2 > 1]
    return mercer.write("d.csv", rows, header="a,b,y")


def test_scales_are_remarked_on_only_where_nothing_decided_them(mercer):
    name = table(mercer, [1, 1000])
    for words in "kpca --kernel rbf", "spectral --kernel rbf", "svc --kernel rbf --cost 1e3":
        assert said(mercer(*words.split(), name), "if their units differ, use --standardize") == 1
    for words in [
        "kpca",
        "kde",
        "svc",
        "krr --kernel rbf",
        "kpca --kernel rbf --standardize",
        "kpca --kernel rbf --no-standardize",
        "kpca --kernel rbf(l=1000)",
        "kpca --kernel rbf(l=ard)",
    ]:
        assert not warned(mercer(*words.split(), name)), words
    spectrum = np.random.default_rng(0).normal(size=(30, 80)) * np.logspace(0, -3, 80)
    assert not warned(mercer("kpca", mercer.write("spectrum.npy", spectrum), "--kernel", "rbf"))


@RANKS
def test_standardize_is_advised_only_where_nothing_decided_it(mercer, ranks):
    def advice(name, words):
        words = (name, *words.split(), "--max-iterations", 1)
        return mercer("svc", *words, ranks=ranks, status=4).error

    name = table(mercer)
    written = "--kernel linear --cost 1"
    assert "--standardize" in advice(name, written)
    for words in "", "--kernel linear", f"{written} --standardize", f"{written} --no-standardize":
        assert "--standardize" not in advice(name, words)
    mercer.write("wide.txt", "".join(f"{i % 2} 1:{i / 9} {1000 + i}:1\n" for i in range(60)))
    assert "--standardize" not in advice("wide.txt", written)


@pytest.mark.parametrize(
    ("words", "cure"),
    [
        ("krr --kernel rbf(l=1) --lambda 1e6", "--kernel and --lambda"),
        ("svr --cost 1e-6", "--cost"),
        ("svc --kernel rbf(l=1e4) --cost 1", "--kernel and --cost"),
    ],
)
def test_a_useless_fit_names_what_to_leave_out(mercer, words, cure):
    name = table(mercer)
    assert said(mercer(*words.split(), name), f"leave out {cure} to let the data choose") == 1
    assert not warned(mercer(words.split()[0], name))


def test_noise_is_blamed_on_no_option(mercer):
    mercer.write("d.npy", np.random.default_rng(0).normal(size=(300, 2)))
    (warning,) = warned(mercer("krr", "d.npy", "--holdout", 0.3))
    assert "say little of the target" in warning and "--" not in warning


def test_the_dense_solver_is_advised_as_it_is_taken(mercer):
    mercer.write("d.csv", np.random.default_rng(2).normal(size=(400, 8)))
    words = ["kpca", "d.csv", "--components", 3, "--solver"]
    error = mercer(*words, "krylov", "--max-iterations", 1, status=4).error
    assert "--solver dense with no --max-iterations" in error
    mercer(*words, "dense")


@RANKS
def test_a_class_in_the_first_column(mercer, ranks):
    mercer.write("d.csv", "kind,a,b\n" + "".join(f"{'pq'[i % 2]},{i},{i % 3}\n" for i in range(9)))
    cures = re.findall(r"(--[a-z-]+) kind", mercer("svc", "d.csv", ranks=ranks, status=3).error)
    assert cures == ["--target", "--drop", "--id", "--one-hot"]
    for cure in cures:
        mercer("svc", "d.csv", cure, "kind")
    assert "--target" not in mercer("svc", "d.csv", "--target", "b", status=3).error
    assert "--drop" not in mercer("svc", "d.csv", "--weights", "kind", status=3).error


def test_text_in_test_rows_or_a_matrix_is_cured_by_no_option(mercer):
    mercer("krr", table(mercer), "--lambda", 1, "--model", "m.h5")
    mercer.write("t.csv", "a,b\n1,2\n3,oops\n")
    error = mercer("predict", "m.h5", "t.csv", status=3).error
    assert "'oops' is not a number" in error and "--" not in error
    error = mercer(
        "kpca", mercer.write("k.csv", "1,0,0\n0,1,0\n0,0,oops\n"), *GIVEN, status=3
    ).error
    assert "'oops' is not a number" in error and "--" not in error


@pytest.mark.parametrize(
    ("north", "east", "ranks"),
    [("latitude", "longitude", 3), ("LAT_deg", "x", 1), ("y", "decimalLongitude", 1)],
)
def test_a_swapped_sphere(mercer, north, east, ranks):
    def fit(columns, status=0):
        kernel = f"rbf(sphere=[{columns}],l=300)"
        words = ["--kernel", kernel, "--lambda", 1, "--intercept"]
        return mercer("krr", "d.csv", *words, ranks=ranks, status=status)

    mercer.write("d.csv", f"{north},{east},t\n66,10,1\n59,14,2\n62,6,4\n")
    assert f"write sphere=[{east},{north}]" in fit(f"{north},{east}", status=2).error
    assert not warned(fit(f"{east},{north}"))


@RANKS
def test_huge_weights(mercer, ranks):
    random = np.random.default_rng(3)
    x = random.uniform(-1, 1, size=(100, 2))
    y = x @ [30, 70] + 5
    weights = random.uniform(1e10, 2e11, 100)

    def fit(weights, penalty, status=0):
        mercer.write("d.csv", np.c_[x, weights, y], header="a,b,w,y")
        words = f"--kernel linear --weights w --intercept --out - --lambda {penalty}".split()
        return mercer("krr", "d.csv", *words, ranks=ranks, status=status)

    error = fit(weights, 1e-6, status=4).error
    assert "weights of about 1e11" in error and "length" not in error
    for run in (
        fit(weights, re.search(r"--lambda (\S+) or more", error)[1]),
        fit(weights / 1e11, 1e-3),
    ):
        np.testing.assert_allclose(run.table[:, 0], y, atol=0.02)


@RANKS
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_extreme_scales(mercer, unit, ranks):
    def fit(x, y, *words, status=0):
        mercer.write("d.csv", np.c_[x, y], header="x,y")
        words = ["--lambda", 0.001, "--intercept", "--out", "-", *words]
        return mercer("krr", "d.csv", *words, ranks=ranks, status=status)

    x, y = np.array([1, 2, 3]), np.array([1, 2, 5])
    written = ("--kernel", "rbf")
    assert "use --standardize" in fit(x * unit, y, *written, status=3 if unit < 1 else 4).error
    for cured in fit(x * unit, y, *written, "--standardize"), fit(x * unit, y):
        assert not warned(cured)
        np.testing.assert_allclose(cured.table[:, 0], y, atol=0.02)
    assert "rescale it to about 1" in fit(x, y * unit, status=3).error


PLAIN = "x,y\n0,1\n1,-2\n3,1\n"
KERNEL = "1 0:1 1:2 2:1 3:0\n-2 0:2 1:1 2:2 3:1\n1 0:3 1:0 2:1 3:2\n"


@pytest.mark.parametrize(
    ("data", "targets", "words", "status", "cures"),
    [
        ("x,y\n0,1\nNA,2\n3,-1\n", "", "krr", 3, ["--missing drop", "--missing mean"]),
        ("x,y\n0,1\n1,NA\n3,-1\n", "", "krr", 3, ["--missing drop"]),
        ("x,t\n0,31-Jan-24\n1,1-Feb-24\n", "", "kpca", 3, ["--drop t", "--id t"]),
        ("x,t\n0,p\n1,q\n", "", "kpca", 3, ["--drop t", "--id t", "--one-hot t"]),
        ("x,y\n0,p\n1,q\n", "", "krr", 3, ["--classify"]),
        ("1,5\n2,25\n4,5\n", "", "kpca", 3, ["--delimiter ,", "--decimal comma"]),
        ("a;b\n1,234;2\n3;5\n", "", "kpca", 3, ["--decimal comma"]),
        ("a;b\n1.234;2\n3;5\n", "", "kpca", 3, ["--decimal point"]),
        ("x,2019,2020\n1,2,3\n4,5,7\n", "", "kpca", 3, ["--header yes"]),
        ("1 2\n2 0\n0 2\n", "", "kpca --kernel precomputed", 3, ["--header yes"]),
        ("0,1 1:2\n1 1:3\n2 2:1\n", "1\n-2\n1\n", "krr", 3, ["--target-file"]),
        ("2 0\n0 2\n", "1\n-1\n", "krr --kernel precomputed", 2, ["--target-file"]),
        (KERNEL, "", "krr", 3, ["--kernel precomputed"]),
    ],
)
def test_each_cure_gets_past_its_message(mercer, data, targets, words, status, cures):
    mercer.write("t", targets)
    words = *words.split(), mercer.write("d", data)
    told = mercer(*words, status=status).stderr.splitlines()
    for cure in cures:
        (message,) = (line for line in told if cure in line)
        cured = mercer(*words, *cure.split(), *(["t"] if cure.endswith("-file") else []))
        assert message not in cured.stderr


def test_a_table_for_a_matrix_is_a_usage_error(mercer):
    error = mercer("krr", mercer.write("d.csv", PLAIN), *GIVEN, ranks=2, status=2).error
    assert "the square matrix alone" in error
