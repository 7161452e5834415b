"""Files that are easily misread give the plain table's answer, or a refusal with a way past it."""

import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

FIT = ("--kernel", "rbf(l=1)", "--lambda", 0.1, "--out", "-")
ROWS = np.random.default_rng(0).normal(size=(12, 3)).round(3)
X, Y = ROWS[:, :2], ROWS[:, 2]
FRAME = pd.DataFrame(ROWS, columns=["a", "b", "y"])
on_ranks = pytest.mark.parametrize("ranks", [1, 3])


def ridge(x=X, y=Y, test=None):
    def gram(a):
        return np.exp(-0.5 * ((a[:, None] - x[None]) ** 2).sum(axis=2))

    return gram(x if test is None else test) @ np.linalg.solve(gram(x) + 0.1 * np.eye(len(x)), y)


def lines(rows, delimiter=","):
    return [delimiter.join(str(cell) for cell in row) + "\n" for row in rows]


def assert_predicts(run, expected):
    assert_allclose(run.frame["prediction"], expected, atol=1e-10)


@on_ranks
def test_encoding_applies_to_every_file(mercer, ranks):
    frame = FRAME.rename(columns={"a": "größe", "y": "höhe"})
    mercer.write("x.csv", frame[["größe", "b"]].to_csv(index=False).encode("cp1252"))
    mercer.write("y.csv", frame[["höhe"]].to_csv(index=False).encode("cp1252"))
    mercer.write("t.csv", frame[["b", "größe"]].to_csv(index=False).encode("utf-16"))
    fit = ("krr", "x.csv", *FIT, "--target-file", "y.csv", "--target", "höhe", "--test", "t.csv")
    error = mercer(*fit, ranks=ranks, status=3).error
    assert "x.csv, line 1" in error
    assert "--encoding windows-1252" in error
    fitted = mercer(*fit, "--encoding", "windows-1252", "--model", "m.h5", ranks=ranks)
    assert_predicts(fitted, ridge())
    assert_predicts(mercer("predict", "m.h5", "x.csv", "--encoding", "cp1252"), ridge())


@pytest.mark.parametrize(
    ("name", "header", "between", "ranks"),
    [
        ("p.fam", "", "0 0 1 ", 3),
        ("p.phen", "", "", 1),
        ("p.txt", "#FID IID y\n", "", 1),
        ("p.psam", "#FID IID PAT MAT SEX y\n", "0 0 2 ", 1),
    ],
)
def test_minus_nine_is_missing_in_plink_files(mercer, name, header, between, ranks):
    y = Y.copy()
    y[[2, 7]] = -9
    mercer.write("x.csv", X, "a,b")
    mercer.write(name, header + "".join(f"-9 p{i} {between}{v:g}\n" for i, v in enumerate(y)))
    target = "y" if header else 3 + len(between.split())
    fit = ("krr", "x.csv", *FIT, "--target-file", name, "--target", target, "--join", "none")
    assert "the value is missing" in mercer(*fit, ranks=ranks, status=3).error
    run = mercer(*fit, "--missing", "drop", "--missing-code", "none", ranks=ranks)
    assert_predicts(run, ridge(X[y != -9], y[y != -9], X))


def test_plink_status_with_zeros_is_ambiguous(mercer):
    y = np.arange(12) % 3
    mercer.write("x.csv", X, "a,b")
    mercer.write("p.phen", "".join(f"f p{i} {v}\n" for i, v in enumerate(y)))
    fit = ("krr", "x.csv", *FIT, "--target-file", "p.phen", "--join", "none")
    assert "--missing-code none" in mercer(*fit, status=3).error
    assert_predicts(mercer(*fit, "--missing-code", "none"), ridge(y=y))


def test_gslib_codes_and_numeric_names(mercer):
    rows = lines(ROWS, " ")
    text = "Wells\n3\n1990\n2000\ny\n" + "".join(rows) + "0 0 -1.0e21\n1 1 0.1E+22\n"
    run = mercer("krr", mercer.write("d.dat", text), *FIT, "--missing", "drop")
    assert_predicts(run, ridge(test=np.r_[X, [[0, 0], [1, 1]]]))
    mercer.write("one.dat", "Counts\n1\nn\n4\n7\n5\n")
    assert len(mercer("kde", "one.dat", "--format", "gslib", "--out", "-").table) == 3
    mercer.write("d.csv", ROWS)
    assert "--format gslib" in mercer("krr", "d.csv", *FIT, "--format", "gslib", status=3).error


def arff(second, rows):
    return (
        f"@relation r\n@attribute x real\n@attribute c {second}\n@attribute y real\n@data\n{rows}"
    )


def test_arff_digits_are_categories(mercer):
    level = np.arange(12) % 3
    rows = "".join(lines(zip(X[:, 0], level + 1, Y, strict=True)))
    mercer.write("d.arff", arff("{1,2,3}", rows))
    assert "--one-hot c" in mercer("krr", "d.arff", *FIT, ranks=3, status=3).error
    run = mercer("krr", "d.arff", *FIT, "--one-hot", "c")
    assert_predicts(run, ridge(np.c_[X[:, 0], np.eye(3)[level]]))


def test_arff_dates_of_another_format(mercer):
    rows = "".join(f"{x} '2024-01-{i + 1:02}' {Y[i]}\n" for i, x in enumerate(X[:, 0]))
    mercer.write("d.arff", arff('date "yyyy-dd-MM"', rows))
    assert "--drop c" in mercer("krr", "d.arff", *FIT, status=3).error
    assert_predicts(mercer("krr", "d.arff", *FIT, "--drop", "c"), ridge(X[:, :1]))
    mercer.write("d.arff", arff('date "yyyy-MM-dd"', rows))
    assert_predicts(mercer("krr", "d.arff", *FIT), ridge(np.c_[X[:, 0], np.arange(12)]))


@on_ranks
def test_only_a_bare_question_mark_is_missing_in_arff(mercer, ranks):
    rows = "1 NA 0\n1.1 NA 0\n5 '?' 0\n5.1 '?' 0\n9 'a,b' 0\n9.1 'a,b' 0\n9.2 ? 0\n"
    mercer.write("d.arff", arff("{NA,'?','a,b'}", rows))
    options = ("--target", "c", "--drop", "y", "--missing", "drop", "--kernel", "rbf(l=1)")
    run = mercer("svc", "d.arff", *options, "--out", "p.csv", "--report", "r.json", ranks=ranks)
    found = pd.read_csv(mercer.path("p.csv"), keep_default_na=False)["prediction"]
    assert list(found) == ["NA", "NA", "?", "?", "a,b", "a,b", "a,b"]
    assert run.report["n"] == 6


def with_gaps(rows, gap, *places):
    rows = list(rows)
    for place in places:
        rows.insert(place, gap)
    return "".join(rows)


@on_ranks
def test_empty_test_rows_keep_their_place(mercer, ranks):
    mercer.write("d.csv", "a,b,y\n" + with_gaps(lines(ROWS), ",,\n", 4))
    mercer.write("t.csv", "a,b,y\n" + with_gaps(lines(ROWS), ",,\n", 2, 3, 14))
    expected = np.insert(ridge(), [2, 2], np.nan)
    run = mercer("krr", "d.csv", *FIT, "--test", "t.csv", "--model", "m.h5", ranks=ranks)
    assert_predicts(run, expected)
    assert "warning" not in run.stderr
    piped = mercer("predict", "m.h5", "-", stdin=mercer.path("t.csv").read_text(), ranks=ranks)
    assert_predicts(piped, expected)
    mercer.write("t.csv", "a,b\n1,2\nNA,NA\n3,4\n")
    assert "line 3" in mercer("predict", "m.h5", "t.csv", status=3).error


@on_ranks
def test_blank_lines_of_single_columns_do_not_shift_the_targets(mercer, ranks):
    x, y = lines(X[:, :1]), lines(Y[:, None])
    mercer.write("x.csv", "a\n" + with_gaps(x, "\n", 3))
    mercer.write("y.csv", "y\n" + with_gaps(y, "\n", 3))
    files = ("--target-file", "y.csv", "--test", "x.csv", "--test-target-file", "y.csv")
    fit = ("krr", "x.csv", *FIT, *files, "--report", "r.json")
    run = mercer(*fit, ranks=ranks)
    expected = ridge(X[:, :1])
    assert_predicts(run, np.insert(expected, 3, np.nan))
    assert_allclose(run.report["test"]["rmse"], np.sqrt(np.mean((expected - Y) ** 2)))
    mercer.write("y.csv", "y\n" + with_gaps(y, "\n", 8))
    assert "lines 5 and 10" in mercer(*fit, ranks=ranks, status=3).error


@on_ranks
def test_empty_test_rows_beside_ids(mercer, ranks):
    names = [f"s{i}" for i in range(12)]
    x = lines((name, *row) for name, row in zip(names, X, strict=True))
    mercer.write("x.csv", "site,a,b\n" + with_gaps(x, ",,\n", 3, 7))
    mercer.write("y.csv", "site,y\n" + with_gaps(lines(zip(names, Y, strict=True))[::-1], ",\n", 1))
    files = ("--target-file", "y.csv", "--test", "x.csv", "--test-target-file", "y.csv")
    run = mercer("krr", "x.csv", *FIT, "--id", "site", *files, ranks=ranks)
    assert_predicts(run, np.insert(ridge(), [3, 6], np.nan))


@pytest.mark.parametrize(
    "text",
    [
        pd.DataFrame(ROWS).to_csv(index=False),
        FRAME.reset_index(names="Unnamed: 0").to_csv(),
        FRAME.reset_index(names="Unnamed: 0").reset_index(names="Unnamed: 0.1").to_csv(index=False),
        FRAME.set_axis(range(1, 13)).reset_index(names="X").set_axis(range(1, 13)).to_csv(),
        FRAME.set_axis(range(1, 13)).to_csv(index_label="...1"),
    ],
    ids=["numbered names", "pandas twice", "pandas thrice", "read.csv", "readr"],
)
def test_what_pandas_and_r_add_is_not_data(mercer, text):
    run = mercer("krr", mercer.write("d.csv", text), *FIT, "--test", "d.csv")
    assert_predicts(run, ridge())
    assert "warning" not in run.stderr


def test_wavelengths_need_the_header_option(mercer):
    mercer.write("d.csv", ROWS, "400,410,420")
    assert "--header yes or --header no" in mercer("krr", "d.csv", *FIT, status=3).error
    assert_predicts(mercer("krr", "d.csv", *FIT, "--header", "yes"), ridge())


def test_a_row_of_totals(mercer):
    frame = FRAME.set_axis([f"# {i}" for i in range(12)])
    frame.loc["Total"] = ROWS.sum(axis=0).round(2)
    mercer.write("d.csv", frame.to_csv())
    assert "line 14" in mercer("krr", "d.csv", *FIT, ranks=3, status=3).error
    frame.loc["Total"] = [0.5, 1.5, 2.5]
    run = mercer("krr", mercer.write("d.csv", frame.to_csv()), *FIT)
    assert_predicts(run, ridge(frame.to_numpy()[:, :2], frame["y"]))


@pytest.mark.parametrize(
    ("option", "name"),
    [
        ("--out", "p.tif"),
        ("--out", "p.XLSX"),
        ("--out", "p.npy.gz"),
        ("--holdout-out", "p.csv.bz2"),
        ("--plot", "p.png"),
        ("--model", "m.npy"),
        ("--report", "r.json.gz"),
    ],
)
def test_a_name_that_promises_another_format(mercer, option, name):
    run = mercer("krr", mercer.write("d.csv", ROWS), "--holdout", 0.3, option, name, status=2)
    assert f"{option} {name} names a format that is not written" in run.error
    assert not mercer.path(name).exists()


def test_tsv_has_tabs(mercer):
    mercer("krr", mercer.write("d.csv", FRAME.to_csv()), *FIT[:-1], "p.tsv.gz")
    with gzip.open(mercer.path("p.tsv.gz")) as file:
        assert_allclose(pd.read_csv(file, sep="\t")["prediction"], ridge())


def test_options_for_text_need_a_text_file(mercer):
    mercer.write("x.npy", X)
    fit = ("krr", "x.npy", *FIT, "--header", "no", "--target-file")
    assert "leave it out" in mercer(*fit, mercer.write("y.npy", Y), status=2).error
    assert_predicts(mercer(*fit, mercer.write("y.csv", Y[:, None])), ridge())


def test_a_gslib_code_is_no_class_or_level(mercer):
    rows = "0.1 1 1\n0.5 2 2\n0.9 1e21 1\n1.4 1 -1.0E21\n1.7 2 1\n2.2 1 2\n"
    mercer.write("d.dat", "rocks\n3\ndepth\nrock\nfacies\n" + rows)
    run = mercer("svc", "d.dat", "--one-hot", "rock", "--missing", "drop", "--report", "-")
    assert (run.report["n"], run.report["d"]) == (4, 3)
