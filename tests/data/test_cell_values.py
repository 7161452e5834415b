"""What a cell may stand for: missing-value codes, dates, truth values and rows of empty cells."""

import re
from datetime import datetime, timezone

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

FIT = ("--kernel", "rbf(l=2)", "--lambda", 0.1, "--solver", "cholesky")
OUT = ("--out", "-")

on_ranks = pytest.mark.parametrize("ranks", [1, 3])


def table(header, *columns):
    rows = zip(*columns, strict=False)
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def centres(mercer, text, *options, ranks=1):
    """The features as they were read."""
    mercer("krr", mercer.write("c.csv", text), *FIT, *options, "--model", "c.h5", ranks=ranks)
    with h5py.File(mercer.path("c.h5")) as model:
        return model["centers"][()]


def gappy(code, other=None):
    x, y = list(np.arange(12) / 4), list(np.round(np.sin(np.arange(12)), 3))
    x[2] = x[11] = code
    y[5] = y[6] = other or code
    return table("x,y", x, y)


@on_ranks
@pytest.mark.parametrize("policy", ["drop", "mean"])
def test_codes_are_missing_and_the_model_remembers_them(mercer, ranks, policy):
    fit = (*FIT, "--missing", policy, *OUT)
    expected = mercer("krr", mercer.write("na.csv", gappy("NA")), *fit).table
    mercer.write("t.csv", gappy("-9.0", -99.99))
    run = mercer("krr", "t.csv", *fit, "--missing-code=-9,-99.99", "--model", "m.h5", ranks=ranks)
    assert "missing-code" not in run.stderr
    assert_allclose(run.table, expected, atol=1e-12)
    assert_allclose(mercer("predict", "m.h5", "t.csv", ranks=ranks).table, expected, atol=1e-12)
    replaced = mercer("predict", "m.h5", "t.csv", "--missing-code", "none").table
    assert abs(replaced[2, 0]) < 1e-3


@on_ranks
def test_bad_lists_and_refused_codes(mercer, ranks):
    fit = ("krr", mercer.write("t.csv", gappy(-9)), *FIT)
    assert "list of numbers" in mercer(*fit, "--missing-code=-9,NA", ranks=ranks, status=2).error
    assert "line 4" in mercer(*fit, "--missing-code=-9", ranks=ranks, status=3).error


def test_codes_in_single_precision_and_libsvm(mercer):
    options = (*FIT, "--missing-code=-99.99", *OUT)
    mercer.write("t.npy", np.array([[0, 1], [-99.99, 2], [1, 3], [2, -99.99]], np.float32))
    mercer.write("dense.svm", "1 1:0\n2 1:-99.99\n3 1:1\n-99.99 1:2\n")
    mercer.write("sparse.svm", "1 9000:0\n2 1:-99.99\n3 1:1\n-99.99 1:2\n")
    mercer.write("na.csv", "x,y\n0,1\nNA,2\n1,3\n2,NA\n")
    drop = ("--missing", "drop")
    expected = mercer("krr", "na.csv", *options, *drop).table
    for name in ["t.npy", "dense.svm", "sparse.svm"]:
        assert_allclose(mercer("krr", name, *options, *drop, ranks=2).table, expected)
    error = mercer("krr", "sparse.svm", *options, "--missing", "mean", status=3).error
    assert "line 2, index 1" in error
    assert "--missing drop" in error


def test_a_code_is_no_class_and_leaves_ids_and_dates_alone(mercer):
    dates = ["1969-12-23", "1969-12-24", "1969-12-25", "1969-12-26", "1969-12-27", -9]
    mercer.write("t.csv", table("id,day,y", range(-9, -3), dates, [1, 1, -9, 2, -9, 2]))
    fit = ("svc", "t.csv", "--id", "id", "--kernel", "rbf(l=1)", "--missing", "drop", *OUT)
    assert "--missing-code=-9" in mercer(*fit, status=3).error
    frame = mercer(*fit, "--missing-code=-9", ranks=2).frame
    assert list(frame["id"]) == list(range(-9, -3))
    assert list(frame["prediction"].isna()) == [False] * 5 + [True]
    assert set(frame["prediction"].dropna()) <= {1, 2}


@on_ranks
def test_dates_are_days_since_1970_in_utc(mercer, ranks, monkeypatch):
    monkeypatch.setenv("TZ", "EST5EDT")
    spellings = {
        "1970-01-01": (1970, 1, 1),
        "1850-03": (1850, 3, 1),
        "2024-02-29": (2024, 2, 29),
        "2024-07-01 06:30": (2024, 7, 1, 6, 30),
        "2024-07-01T06Z": (2024, 7, 1, 6),
        "2024-07-01T06:30:15.25+05:30": (2024, 7, 1, 1, 0, 15, 250000),
        '"2024-07-01T23:00:00,5-0200"': (2024, 7, 2, 1, 0, 0, 500000),
        "20240701T063015Z": (2024, 7, 1, 6, 30, 15),
        "1969-12-31T24:00": (1970, 1, 1),
    }
    days = [datetime(*t, tzinfo=timezone.utc).timestamp() / 86400 for t in spellings.values()]
    assert_array_equal(centres(mercer, table("t,y", spellings, range(9)), ranks=ranks)[:, 0], days)


@on_ranks
@pytest.mark.parametrize("cells", [("2023-12-29", "NA", 2024), (20240302, "", "2024-03-01")])
def test_dates_do_not_mix_with_plain_numbers(mercer, ranks, cells):
    mercer.write("t.csv", table("x,t,y", [1, 2, 3], cells, [1, 2, 4]))
    error = mercer("krr", "t.csv", *FIT, status=3, ranks=ranks).error
    assert re.search(r"column 2 \(t\): line [24] has a date, and line [24] the plain number", error)


@on_ranks
def test_a_model_remembers_which_columns_were_dates(mercer, ranks):
    mercer.write("dates.csv", table("t,y", ["1970-01-02", "1970-01-04"], [1, 2]))
    mercer.write("days.csv", table("t,y", [1, 3], [1, 2]))
    fit = mercer("krr", "dates.csv", *FIT, *OUT, "--model", "dates.h5", ranks=ranks)
    assert "dates: column 1 (t)" in fit.stderr
    assert "warning" not in mercer("predict", "dates.h5", "dates.csv", ranks=ranks).stderr
    days = mercer("predict", "dates.h5", "days.csv", status=3, ranks=ranks)
    assert "line 2, column 1 (t): 1 is a plain number" in days.error
    mercer.write("days.npy", np.array([[1.0], [3.0]]))
    assert "had dates" in mercer("predict", "dates.h5", "days.npy", status=3, ranks=ranks).error
    mercer("krr", "days.csv", *FIT, "--model", "days.h5")
    refused = mercer("predict", "days.h5", "dates.csv", status=3, ranks=ranks)
    assert "line 2, column 1 (t): this is a date" in refused.error


@pytest.mark.parametrize(("form", "status"), [('"yyyy-dd-MM"', 3), ("'yyyy-MM-dd'", 0), ("", 0)])
def test_an_arff_date_format_that_is_not_iso_is_refused(mercer, form, status):
    heading = f"@relation t\n@attribute t date {form}\n@attribute y real\n@data\n"
    mercer.write("t.arff", heading + "2024-01-02,1\n2024-02-01,2\n")
    assert ("ISO 8601" in mercer("krr", "t.arff", *FIT, status=status).stderr) == (status == 3)


def test_a_date_as_a_trend(mercer):
    fit = ("--kernel", "rbf(l=1)", "--noise", 0.1, "--trend", "t", *OUT)
    x, y = [0, 2, 1, 4, 3], [1, 2, 4, 4, 7]
    mercer.write("d.csv", table("t,x,y", [f"1970-01-0{i + 1}" for i in range(5)], x, y))
    mercer.write("n.csv", table("t,x,y", range(5), x, y))
    assert_array_equal(mercer("gp", "d.csv", *fit).table, mercer("gp", "n.csv", *fit).table)


def test_a_date_is_an_id_as_it_is_spelt(mercer):
    days = ["2024-01-30", "2024-01-31T12:00Z", "2024-02"]
    fit = mercer(
        "krr", mercer.write("d.csv", table("t,y", days, [1, 2, 4])), *FIT, *OUT, "--model", "m.h5"
    )
    frame = mercer("predict", "m.h5", "d.csv", "--id", "t").frame
    assert list(frame["t"]) == days
    assert_allclose(frame["prediction"], fit.table[:, 0])


@pytest.mark.parametrize(
    "cell",
    [
        "01/02/2024",
        "31.01.2024",
        "2023-02-29",
        "2024-1-5",
        "2024-01-31T25:00",
        "12:30",
        "31-Jan-2024",
        "Sept 5 2024",
    ],
)
def test_other_dates_are_refused_by_name(mercer, cell):
    mercer.write("t.csv", table("t,y", ["2024-01-01", cell], [1, 2]))
    error = mercer("krr", "t.csv", *FIT, status=3).error
    assert f"line 3, column 1 (t): '{cell}' is a date or time" in error
    assert "ISO 8601" in error


@on_ranks
def test_truth_values_are_numbers_but_labels_keep_their_spelling(mercer, ranks):
    text = table("a,y", ["true", "FALSE", "True", "false"], ["TRUE", "FALSE", "TRUE", "FALSE"])
    assert_array_equal(centres(mercer, text, ranks=ranks)[:, 0], [1, 0, 1, 0])
    assert centres(mercer, text, "--one-hot", "a", "--exact-labels").shape == (4, 4)
    run = mercer("svc", "c.csv", "--kernel", "linear", *OUT, ranks=ranks)
    assert [row.split(",")[0] for row in run.stdout.split()[1:]] == ["TRUE", "FALSE"] * 2


def test_truth_values_as_libsvm_labels(mercer):
    worded = mercer("krr", "-", *FIT, *OUT, stdin="true 1:0.5\nFALSE 1:2\nTrue 2:1\n")
    assert worded.stdout == mercer("krr", "-", *FIT, *OUT, stdin="1 1:0.5\n0 1:2\n1 2:1\n").stdout


@on_ranks
@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("u,v\n1,2\n,\n3,5\n4,4\n", "u,v\n1,2\nNA,NA\n3,5\n4,4\n"),
        ("u\n1\n\n3\n\n\n", "u\n1\nNA\n3\nNA\n"),
        ("u,v\n1,2\n,\n3,5\n4,4\n0,1\n", "u,v\n1,2\n3,5\n4,4\n0,1\n"),
    ],
)
def test_an_empty_row_of_targets_is_missing_if_the_rows_then_pair(mercer, ranks, written, meant):
    mercer.write("x.csv", "x\n0\n1\n2\n3\n")
    files = ("--target-file", "y.csv", "--test", "x.csv", "--test-target-file", "y.csv")
    fit = ("krr", "x.csv", *FIT, *files, "--missing", "drop", *OUT, "--report", "r.json")
    runs = []
    for text in (written, meant):
        mercer.write("y.csv", text)
        runs.append(mercer(*fit, ranks=ranks))
    assert_array_equal(runs[0].table, runs[1].table)
    assert runs[0].report["test"] == runs[1].report["test"]


def test_no_false_alarm_on_the_public_data(mercer, shared_data):
    text_columns = {
        "california_housing.csv": "ocean_proximity",
        "iris.csv": "5",
        "letter.csv": "lettr",
    }
    for path in sorted(shared_data.iterdir()):
        if path.is_file() and path.name != "README.md":
            drop = ("--drop", text_columns[path.name]) if path.name in text_columns else ()
            plan = ("kde", path, *drop, "--missing", "drop", "--dry-run")
            assert "missing-code" not in mercer(*plan).stderr


def test_a_date_that_is_a_trend_is_the_key_too(mercer):
    days, y = [f"2020-01-{day:02}" for day in range(1, 9)], [3, 1, 4, 1, 5, 9, 2, 6]
    mercer.write("x.csv", table(",x", days, np.sin(np.arange(8))))
    fit = (
        "gp",
        "x.csv",
        "--target-file",
        "y.csv",
        "--target",
        "y",
        "--trend",
        "date",
        "--join",
        "date",
        "--noise",
        1,
    )
    found = []
    for step in (1, -1):
        mercer.write("y.csv", table("date,y", days[::step], y[::step]))
        found.append(mercer(*fit, *OUT).frame["prediction"])
    assert_allclose(*found)
