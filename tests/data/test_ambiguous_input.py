"""Input that is refused until the user says what it means, and the ways to say it."""

import json
import re

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

FIT = ("--kernel", "rbf(l=1)", "--lambda", 0.1, "--out", "-")
ROWS = 30

on_ranks = pytest.mark.parametrize("ranks", [1, 3])


def save(mercer, name, **columns):
    pd.DataFrame(columns).to_csv(mercer.path(name), index=False)
    return name


def ridge(x, y, new):
    x, new = (np.asarray(rows, float).reshape(len(rows), -1) for rows in (x, new))
    gram = np.exp(-cdist(x, x, "sqeuclidean") / 2)
    cross = np.exp(-cdist(new, x, "sqeuclidean") / 2)
    return cross @ np.linalg.solve(gram + 0.1 * np.eye(len(x)), y)


def sample():
    x = np.random.default_rng(1).uniform(0, 6, ROWS)
    return x, 15 + np.sin(x)


def advice(error):
    """The options for a code, and those for a real value."""
    return [words.split() for words in re.findall(r"give (--missing-code[^;\n]*)", error)]


@on_ranks
@pytest.mark.parametrize(("code", "rows"), [(-9999, [25]), (-99.99, [12, 25]), (-9, [25])])
def test_a_code_in_the_target_is_refused_and_both_cures_work(mercer, ranks, code, rows):
    x, y = sample()
    y *= 4
    y[rows] = code
    fit = ("krr", save(mercer, "d.csv", x=x, y=y), *FIT)
    error = mercer(*fit, ranks=ranks, status=3).error
    assert f"d.csv, line {rows[0] + 2}, column 2 (y): {code} looks like a code" in error
    missing, real = advice(error)
    known = y != code
    assert_allclose(mercer(*fit, *missing).table[:, 0], ridge(x[known], y[known], x))
    assert_allclose(mercer(*fit, *real).table[:, 0], ridge(x, y, x))


@pytest.mark.parametrize(
    ("x", "codes"),
    [
        ([1, 2, 3, -9, -9, -999, -999], "-9,-999"),
        ([1, 2, 3, 9999], "9999"),
        ([-1, 2, 3, -999], "-999"),
        ([0, 20, 99, 99], "99"),
        ([0, 20, 99], None),
        ([-9, -9, -8, 0, 5], None),
        ([-9, -1, 0, 1], None),
        ([-9, -9, 0, 9, 9], None),
        ([0, 0, 1, 9, 9], None),
        ([0, 40, 99, 99], None),
        ([0, 0, 999], None),
        ([-1, 2, 3, -3.402823e38], "-3.402823e+38"),
        ([1, 2, 3, 2147483647], "2147483647"),
    ],
)
def test_which_values_are_suspected(mercer, x, codes):
    name = save(mercer, "d.csv", x=x, y=np.arange(len(x)) / 2)
    run = mercer("krr", name, *FIT, status=3 if codes else 0)
    assert not codes or advice(run.error)[0][0] == f"--missing-code={codes}"


def test_a_list_leaves_other_codes_suspected_unless_it_ends_in_none(mercer):
    x, y = sample()
    x[3], y[7] = -9, -9999
    fit = ("krr", save(mercer, "d.csv", x=x, y=y), *FIT, "--missing", "drop")
    both, one = advice(mercer(*fit, "--missing-code=-9999", status=3).error)
    assert (both, one) == (["--missing-code=-9999,-9"], ["--missing-code=-9999,none"])
    known = y > 0
    assert_allclose(mercer(*fit, *one).table[:, 0], ridge(x[known], y[known], x))


@on_ranks
def test_codes_are_sought_in_every_role(mercer, ranks):
    x, y = sample()
    coded = np.where(np.arange(ROWS) == 20, -999, y)
    save(mercer, "d.csv", x=x, z=coded, y=y)
    save(mercer, "x.csv", x=x)
    save(mercer, "y.csv", y=y)
    save(mercer, "coded.csv", y=coded)
    save(mercer, "c.csv", x=x, y=np.where(coded < 0, "-999", np.where(x > 3, "yes", "no")))
    mercer.write("d.npy", np.c_[x, coded])
    for words in [
        "gp d.csv --trend z",
        "krr d.csv --holdout 0.9",
        "krr d.npy",
        "svc c.csv",
        "krr x.csv --target-file coded.csv",
        "krr x.csv --target-file y.csv --test x.csv --test-target-file coded.csv",
    ]:
        assert "-999 looks like a code" in mercer(*words.split(), ranks=ranks, status=3).error


@on_ranks
def test_a_code_among_sparse_features(mercer, ranks):
    x, y = sample()
    x[20] = -9999
    mercer.write("d.svm", "".join(f"{b} 9000:{a}\n" for a, b in zip(x, y, strict=True)))
    fit = ("krr", "d.svm", *FIT, "--model", "m.h5")
    error = mercer(*fit, ranks=ranks, status=3).error
    assert "d.svm, line 21: -9999 looks like a code" in error
    missing, real = advice(error)
    assert_allclose(mercer(*fit, *real).table[:, 0], ridge(x, y, x))
    known = x > 0
    assert_allclose(mercer(*fit, *missing).table[known, 0], ridge(x[known], y[known], x[known]))
    mercer.write("t.svm", "1 9000:2\n1 9000:-999\n")
    assert "line 2: -999 looks" in mercer("predict", "m.h5", "t.svm", ranks=ranks, status=3).error


@on_ranks
def test_one_code_in_a_test_file_is_refused(mercer, ranks):
    x, y = sample()
    fit = ("krr", save(mercer, "d.csv", x=x, y=y), *FIT)
    mercer(*fit, "--model", "m.h5")
    predict = ("predict", "m.h5", save(mercer, "t.csv", x=[1, -9999, 2]))
    refused = mercer(*predict, ranks=ranks, status=3)
    assert "t.csv, line 3, column 1 (x): -9999" in refused.error
    assert not re.search(r"\d", refused.stdout)
    assert mercer(*fit, "--test", "t.csv", ranks=ranks, status=3).error == refused.error
    missing, real = advice(refused.error)
    assert_allclose(mercer(*predict, *missing).table[:, 0], ridge(x, y, [1, np.nan, 2]))
    expected = ridge(x, y, [1, -9999, 2])
    assert_allclose(mercer(*predict, *real).table[:, 0], expected)
    mercer(*fit, *real, "--model", "m.h5")
    assert_allclose(mercer(*predict).table[:, 0], expected)


@on_ranks
def test_a_test_file_is_judged_as_a_whole(mercer, ranks):
    x, y = sample()
    mercer("krr", save(mercer, "d.csv", x=x, y=y), *FIT, "--model", "m.h5")
    for last, status in [(-8.5, 0), (1, 3)]:
        save(mercer, "t.csv", x=[-9, *np.ones(70000), last])
        mercer("predict", "m.h5", "t.csv", "--out", "p.npy", ranks=ranks, status=status)


def test_a_model_remembers_the_ranges(mercer):
    x, y = sample()
    mercer("krr", save(mercer, "d.csv", x=x, y=y), *FIT, "--model", "m.h5")
    with h5py.File(mercer.path("m.h5")) as model:
        schema = json.loads(model["metadata"][0])["schema"]
    assert (schema["lowest"], schema["highest"]) == ([x.min(), y.min()], [x.max(), y.max()])


@on_ranks
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", np.arange(ROWS) + 101),
        ("newest_first", np.arange(ROWS, 0, -1)),
        ("one_deleted", np.delete(np.arange(ROWS + 1), 7)),
        ("PassengerId", np.random.default_rng(2).permutation(99)[:ROWS]),
    ],
)
def test_a_row_number_is_no_feature_or_target_by_default(mercer, ranks, name, values):
    x, y = sample()
    save(mercer, "first.csv", **{name: values}, x=x, y=y)
    save(mercer, "last.csv", x=x, y=y, **{name: values})
    for file, role, option in [
        ("first.csv", "feature", "features"),
        ("last.csv", "target", "target"),
    ]:
        error = mercer("krr", file, *FIT, ranks=ranks, status=3).error
        assert f"would be a {role}; give --id {name}, or" in error and f"--{option}" in error
        assert_allclose(mercer("krr", file, *FIT, "--id", name).frame.prediction, ridge(x, y, x))
    both = np.c_[values, x]
    listed = mercer("krr", "first.csv", *FIT, "--features", f"{name},x", ranks=ranks)
    assert_allclose(listed.table[:, 0], ridge(both, y, both))
    mercer("krr", "last.csv", *FIT, "--target", name)


def test_a_row_number_is_no_default_target_in_a_target_file(mercer):
    x, y = sample()
    fit = ("krr", save(mercer, "x.csv", x=x), *FIT, "--target-file")
    save(mercer, "y.csv", y=y, n=np.arange(ROWS))
    assert "y.csv: column 2 (n) counts the rows" in mercer(*fit, "y.csv", status=3).error
    assert_allclose(mercer(*fit, "y.csv", "--target", "y").table[:, 0], ridge(x, y, x))


@on_ranks
def test_plinks_ids_are_no_features_though_they_are_numbers(mercer, ranks):
    x, y = sample()
    count = np.arange(ROWS)
    save(mercer, "d.csv", FID=count // 4, IID=count % 4, PAT=0, MAT=0, x=x, y=y)
    fit = ("krr", "d.csv", *FIT)
    assert "give --id FID" in mercer(*fit, ranks=ranks, status=3).error
    assert "add to --id IID" in mercer(*fit, "--id", "FID", status=3).error
    assert_allclose(mercer(*fit, "--id", "FID,IID").frame.prediction, ridge(x, y, x))


def test_a_date_is_no_default_target_beside_numbers(mercer):
    x, y = sample()
    save(mercer, "y.csv", sampled=pd.date_range("2024-01-01", periods=ROWS), y=y)
    run = mercer("krr", save(mercer, "x.csv", x=x), *FIT, "--target-file", "y.csv")
    assert_allclose(run.table, ridge(x, y, x)[:, None])


def test_a_model_without_ranges_refuses_a_lone_code(mercer):
    x, y = sample()
    mercer("krr", save(mercer, "d.csv", x=x, y=y), *FIT, "--model", "m.h5")
    with h5py.File(mercer.path("m.h5"), "r+") as model:
        metadata = json.loads(model["metadata"][0])
        del metadata["schema"]["lowest"], metadata["schema"]["highest"]
        model["metadata"][0] = json.dumps(metadata)
    error = mercer("predict", "m.h5", save(mercer, "t.csv", x=[-9999]), status=3).error
    assert "-9999 looks like a code" in error


@on_ranks
def test_an_empty_one_hot_column_that_no_term_reads(mercer, ranks):
    x, y = sample()
    save(mercer, "d.csv", site="", x=x, y=y)
    options = ("--kernel", "rbf(l=1,cols=[x])", "--lambda", 0.1, "--one-hot", "site")
    run = mercer("krr", "d.csv", *options, "--out", "-", "--model", "m.h5", ranks=ranks)
    assert_allclose(run.table[:, 0], ridge(x, y, x))
    assert_allclose(mercer("predict", "m.h5", "d.csv").table, run.table)


@on_ranks
def test_groups_spelt_in_two_ways(mercer, ranks):
    x, y = sample()
    save(mercer, "d.csv", x=x, site=np.select([x < 2, x < 4], ["Oslo", "oslo"], "Rome"), y=y)
    fit = ("krr", "d.csv", "--kernel", "rbf(cols=[x])+same(cols=[site])", "--lambda", 1)
    assert "--exact-labels" in mercer(*fit, ranks=ranks, status=3).error
    mercer(*fit, "--exact-labels", ranks=ranks)


def test_a_few_groups_are_not_taken_for_row_numbers(mercer):
    save(mercer, "d.csv", x=[0.5, 1.5, 0.2, 2.5, 3.1], n=[1, 2, 3, 4, 5])
    save(mercer, "y.csv", site=[2, 1, 1, 3, 4], y=[0.1, 0.7, 0.3, 0.9, 0.2])
    options = ("--kernel", "rbf(cols=[x])+same(cols=[site])", "--lambda", 1, "--out", "-")
    fit = ("krr", "d.csv", "--drop", "n", "--target-file", "y.csv", *options)
    assert mercer(*fit).stdout == mercer(*fit, "--join", "none").stdout


def test_distinct_groups_in_a_target_file_are_no_ids(mercer):
    x, y = sample()
    save(mercer, "d.csv", line=[f"n{i}" for i in range(ROWS)], x=x)
    save(mercer, "y.csv", site=[f"s{i % 20}" for i in range(ROWS)], y=y)
    options = ("--kernel", "rbf(cols=[x])+same(cols=[site])", "--lambda", 1, "--out", "-")
    fit = ("krr", "d.csv", "--id", "line", "--target-file", "y.csv", *options)
    assert mercer(*fit).stdout == mercer(*fit, "--join", "none").stdout


def test_counters_that_are_admitted(mercer):
    x, y = sample()
    count = np.arange(ROWS)
    days = pd.date_range("2024-01-01", periods=ROWS)
    mercer("krr", save(mercer, "only.csv", n=count, y=y), *FIT)
    mercer("krr", save(mercer, "time.csv", Year=count, elapsed_days=count, on=days, y=y), *FIT)
    mercer("krr", save(mercer, "tiny.csv", a=[1, 2, 3], b=[0, 5, 1], y=[4, 5, 6]), *FIT)
    mercer("krr", save(mercer, "field.csv", row=count // 5, col=count % 5, y=y), *FIT)
    mercer("krr", save(mercer, "pixels.csv", row=count**2, col=count % 5, y=y), *FIT)
    mercer("krr", save(mercer, "tied.csv", score=np.where(count == 9, 8, count), x=x, y=y), *FIT)
    save(mercer, "d.csv", n=count, x=x, y=y)
    mercer("krr", "d.csv", "--lambda", 1, "--kernel", "rbf+linear(cols=[n])")
    mercer("gp", "d.csv", "--noise", 1, "--trend", "n")


@on_ranks
def test_features_are_exactly_those_listed(mercer, ranks):
    x, y = sample()
    site = np.where(x > 3, "north", "south")
    save(mercer, "d.csv", note="text", site=site, gap=np.nan, y=y, x=x)
    points = np.c_[x, site == "north", site == "south"]
    options = ("--features", "x,site", "--one-hot", "site", "--model", "m.h5")
    fit = mercer("krr", "d.csv", *FIT, *options, ranks=ranks)
    assert "ignored: note, gap" in fit.stderr
    assert_allclose(fit.table[:, 0], ridge(points, y, points))
    save(mercer, "t.csv", x=x, site=site)
    assert_allclose(mercer("predict", "m.h5", "t.csv").table, fit.table)


def test_a_listed_feature_may_be_in_the_trend_too(mercer):
    x, y = sample()
    gp = ("gp", save(mercer, "d.csv", x=x, z=np.cos(x), y=y), "--noise", 0.1, "--trend", "x")
    named = mercer(*gp, "--kernel", "rbf(l=1,cols=[x,z])", "--out", "-")
    mercer(*gp, "--kernel", "rbf(l=1)", "--features", "x,z", "--model", "m.h5")
    assert_allclose(mercer("predict", "m.h5", "d.csv").table, named.table)


def test_listed_features_of_a_libsvm_file(mercer):
    x, y = sample()
    mercer.write("d.svm", "".join(f"{b} 1:{b} 2:{a}\n" for a, b in zip(x, y, strict=True)))
    mercer.write("t.svm", "15 1:5 2:1 3:7\n")
    run = mercer("krr", "d.svm", *FIT, "--features", 2, "--test", "t.svm")
    assert_allclose(run.table[:, 0], ridge(x, y, [1]))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--features a,b --drop b", "both --drop and --features"),
        ("--features a,y --target y", "both --target and --features"),
        ("--features a --one-hot b", "named by --one-hot, but not by --features"),
        ("--features a --kernel rbf(cols=[b])", "named by --kernel, but not by --features"),
        ("--features b,a --kernel rbf(l=[1,9])", "list them in the file's order"),
        ("--exact-labels", "this run has none"),
        ("--features a --kernel precomputed --target-file y.csv", "has none"),
    ],
)
def test_options_that_contradict_each_other_or_do_nothing(mercer, words, message):
    save(mercer, "d.csv", a=[2, 1, 0], b=[1, 2, 1], y=[0, 1, 2])
    save(mercer, "y.csv", y=[0, 1, 3])
    assert message in mercer("krr", "d.csv", *words.split(), status=2).error


@on_ranks
@pytest.mark.parametrize("options", ["", "--missing drop", "--standardize"])
def test_columns_that_no_term_reads_may_hold_anything(mercer, ranks, options):
    x, y = sample()
    mixed = ["", "2024-01-31", "7", "inf", "oak", "1,234"] * (ROWS // 6)
    coded = np.where(x > 5, -9999, x)
    save(mercer, "d.csv", n=np.arange(ROWS), mixed=mixed, x=x, empty=np.nan, coded=coded, y=y)
    fit = ("krr", "d.csv", "--kernel", "rbf(l=1,cols=[x])", "--lambda", 0.1, *options.split())
    run = mercer(*fit, "--out", "-", "--model", "m.h5", ranks=ranks)
    assert "ignored: n, mixed, empty, coded" in run.stderr and "scales" not in run.stderr
    points = x / x.std() if options == "--standardize" else x
    assert_allclose(run.table[:, 0], ridge(points, y, points))
    save(mercer, "t.csv", n="text", x=x, coded=np.nan)
    again = mercer("predict", "m.h5", "t.csv", "--id", "n", ranks=ranks).frame
    assert_allclose(again.prediction, run.table[:, 0])


@on_ranks
def test_classes_spelt_in_two_ways(mercer, ranks):
    x, _ = sample()
    save(mercer, "d.csv", x=x, y=np.select([x < 2, x < 4], ["aa", "Aa"], "bb"))
    error = mercer("svc", "d.csv", ranks=ranks, status=3).error
    assert "has 'Aa' and 'aa'" in error and "--exact-labels" in error
    assert "classes (3): Aa, aa, bb" in mercer("svc", "d.csv", "--exact-labels").stderr
    save(mercer, "d.csv", x=x, y=np.where(x > 3, "yes", "no"))
    mercer.write("t.csv", 'x,y\n1,no\n5,"yes "\n')
    error = mercer("svc", "d.csv", "--test", "t.csv", ranks=ranks, status=3).error
    assert "line 3, column 2 (y): 'yes ' differs from the training rows' class 'yes'" in error


@on_ranks
def test_levels_that_are_misspelt_or_new(mercer, ranks):
    x, y = sample()
    save(mercer, "d.csv", x=x, site=np.where(x > 3, "west", "east"), y=y)
    fit = ("krr", "d.csv", *FIT, "--one-hot", "site", "--model", "m.h5")
    mercer(*fit)
    predict = ("predict", "m.h5", save(mercer, "t.csv", x=1, site=["south", "West", "south"]))
    error = mercer(*predict, ranks=ranks, status=3).error
    assert "'West' differs from the training rows' level 'west'" in error
    run = mercer(*predict, "--exact-labels", ranks=ranks)
    assert re.search(r"line 2, column 2 \(site\): the level 'south' .* \(3 such cells", run.stderr)
    assert_allclose(run.table[:, 0], ridge(np.c_[x, x <= 3, x > 3], y, [[1, 0, 0]] * 3))
    mercer(*fit, "--exact-labels")
    assert_allclose(mercer(*predict).table, run.table)


@on_ranks
def test_as_many_classes_as_rows(mercer, ranks):
    fit = ("svc", save(mercer, "d.csv", x=sample()[0][:12], who=np.arange(12)))
    assert "12 classes in 12 rows" in mercer(*fit, ranks=ranks, status=3).error
    assert "classes (12)" in mercer(*fit, "--exact-labels").stderr


@on_ranks
def test_a_libsvm_kernel_is_not_read_as_features(mercer, ranks):
    gram, y = np.array([[2, 1, 0], [1, 2, 1], [0, 1, 2]]), [1, -2, 1]
    mercer.write("k.txt", "1 0:1 1:2 2:1 3:0\n-2 0:2 1:1 2:2 3:1\n1 0:3 1:0 2:1 3:2\n")
    error = mercer("krr", "k.txt", *FIT, ranks=ranks, status=3).error
    assert "--kernel precomputed" in error and "--features 2-4" in error
    run = mercer("krr", "k.txt", *FIT, "--features", "2-4")
    assert_allclose(run.table[:, 0], ridge(gram, y, gram))


def test_a_number_that_is_another_columns_name(mercer):
    x, y = sample()
    pd.DataFrame(np.c_[x, np.cos(x), y]).to_csv(mercer.path("d.csv"), index=False)
    fit = ("krr", "d.csv", "--header", "yes", *FIT, "--target")
    assert 'write "2" with its double quotes' in mercer(*fit, 2, status=2).error
    points = np.c_[x, np.cos(x)]
    for target in ('"2"', "3-3"):
        assert_allclose(mercer(*fit, target).table[:, 0], ridge(points, y, points))


@pytest.mark.parametrize(
    ("ranges", "warns"),
    [
        (np.geomspace(1, 1000, 5), True),
        (np.geomspace(1, 1000, 200), False),
        (np.geomspace(1, 50, 5), False),
    ],
)
def test_the_advice_to_standardize(mercer, ranges, warns):
    mercer.write("d.npy", np.c_[np.outer([0, 0.3, 1], ranges), [1, 3, 2]])
    run = mercer("krr", "d.npy", "--kernel", "rbf", "--lambda", 1)
    assert ("use --standardize" in run.stderr) == warns


@on_ranks
def test_an_empty_test_row_keeps_its_place(mercer, ranks):
    x, y = sample()
    save(mercer, "d.csv", x=x, site=np.where(x > 3, "west", "east"), y=y)
    mercer.write("t.csv", "x,site\n1,east\n,\n5,west\n")
    mercer.write("y.csv", "y\n15\n\n14\n")
    files = ("--test", "t.csv", "--test-target-file", "y.csv", "--report", "r.json")
    run = mercer("krr", "d.csv", *FIT, "--one-hot", "site", *files, ranks=ranks)
    expected = ridge(np.c_[x, x <= 3, x > 3], y, [[1, 1, 0], [np.nan] * 3, [5, 0, 1]])
    assert_allclose(run.table[:, 0], expected)
    assert_allclose(run.report["test"]["mae"], np.mean(abs(expected[::2] - [15, 14])))


def test_copies_of_the_row_labels_are_ignored(mercer):
    x, y = sample()
    copy = {"Unnamed: 0": range(ROWS)}
    pd.DataFrame({**copy, "x": x}).to_csv(mercer.path("x.csv"))
    pd.DataFrame({**copy, "y": y}).to_csv(mercer.path("y.csv"))
    run = mercer("krr", "x.csv", *FIT, "--target-file", "y.csv")
    assert_allclose(run.frame.prediction, ridge(x, y, x))
