"""GSLIB, ARFF, % comments and LIBSVM's other forms give the answers of a plain table."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

FIT = ("--kernel", "linear", "--lambda", 1, "--out", "-")
GIVEN = ("--kernel", "precomputed", "--out", "-")
X = np.array([[0.5, 2], [0, -1.5], [3, 0], [1, 1]])
Y = np.array([1.0, 2, -1, 0])
ROWS = "0.5 2 1\n0 -1.5 2\n3 0 -1\n1 1 0\n"
COMMAS = ROWS.replace(" ", ",")
NOTES = "".join(f'% {i}. Notes; on "the data, set {i}\n' for i in range(1200))
ARFF = "@RELATION t\n\n@attribute a real\n@Attribute\t'b c'\tREAL % cm\n@attribute y real\n@data\n"

on_ranks = pytest.mark.parametrize("ranks", [1, 3])


def ridge(x, y):
    gram = x @ x.T
    return gram @ np.linalg.solve(gram + np.eye(len(x)), y.reshape(len(x), -1))


NAMED = {
    "gslib": "Wells, 1998\n3\na\nb c\ny\n" + ROWS,
    "gslib grid": "\r\n 3 2 2 1\r\na\r\n b c \r\ny\r\n" + ROWS.replace("\n", "\r\n"),
    "arff": NOTES + ARFF + COMMAS + "%\n% 1,2,3\n",
    "arff spaces": ARFF + ROWS.replace("\n", " % a note\n"),
    "arff sparse": ARFF + "{0 0.5, 1 2,2 1}\n{1 -1.5, 2 '2'}\n3, 0, -1\n{ 0 1, 1 1 }\n",
    "comments and a header": NOTES + "a,b c,y\n% amid\n" + COMMAS + "% 1,2,3\n",
    "names in a comment": "% survey of 2020\n% a,b c,y\n% ---\n" + COMMAS,
}


@pytest.mark.parametrize("form", NAMED)
def test_columns_have_their_names(mercer, form):
    mercer.write("d.txt", NAMED[form])
    mercer.write("t.csv", X[:, ::-1], "b c,a")
    ranks = 3 if form in ("gslib", "arff") else 1
    run = mercer("krr", "d.txt", *FIT, "--target", "y", "--test", "t.csv", ranks=ranks)
    assert_allclose(run.table, ridge(X, Y))
    assert "title" not in run.stderr


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("% a survey\n% a b c\n" + ROWS + "% the end\n", ()),
        ("id,a,b,y\n" + "".join(f"% x,{row}\n" for row in COMMAS.split()), ("--drop", "id")),
    ],
    ids=["comments", "labels"],
)
def test_percent_signs(mercer, text, options):
    run = mercer("krr", mercer.write("d.txt", text), *FIT, *options)
    assert_allclose(run.table, ridge(X, Y))


def test_a_header_keeps_its_percent_signs(mercer):
    mercer.write("d.txt", "% assays\n%Cu,%Zn,y\n" + COMMAS)
    run = mercer("krr", "d.txt", *FIT, "--target", "%Cu")
    assert_allclose(run.table, ridge(np.c_[X[:, 1], Y], X[:, 0]))


def test_labels_that_resemble_gslib(mercer):
    mercer.write("x.csv", X, "a,b")
    mercer.write("y.txt", "class\n1\nother\n2\n1\n")
    run = mercer("svc", "x.csv", "--target-file", "y.txt", "--kernel", "linear", "--out", "-")
    assert len(run.frame) == 4


def test_arff_classes(mercer):
    head = "@relation t\n@attribute x real\n@attribute c {'it\\'s, no',yes}\n@data\n"
    mercer.write("d.arff", head + "{0 -2}\n-1,\"it's, no\"\n1,yes\n2,'yes'\n?,yes\n")
    run = mercer("svc", "d.arff", "--kernel", "linear", "--missing", "mean", "--out", "-")
    assert list(run.frame.iloc[:4, 0]) == ["it's, no", "it's, no", "yes", "yes"]


@on_ranks
def test_several_labels_where_none_is_needed(mercer, ranks):
    mercer.write("d.txt", "0,1 1:0.5\n2 2:-1.5\n 1:3\n1,2,7 1:1 2:1\n")
    x = np.array([[0.5, 0], [0, -1.5], [3, 0], [1, 1]])
    mercer.write("y.npy", X)
    run = mercer("krr", "d.txt", *FIT, "--target-file", "y.npy", "--test", "d.txt", ranks=ranks)
    assert_allclose(run.table, ridge(x, X))
    mercer("kpca", "d.txt", "--kernel", "linear", ranks=ranks)
    assert "--target-file" in mercer("krr", "d.txt", *FIT, ranks=ranks, status=3).error


def libsvm_kernel(labels, rows, serial=None):
    return "".join(
        f"{label} 0:{serial or i + 1} "
        + " ".join(f"{j + 1}:{value:.17g}" for j, value in enumerate(row))
        + "\n"
        for i, (label, row) in enumerate(zip(labels, rows, strict=True))
    )


@on_ranks
def test_libsvm_precomputed(mercer, ranks):
    mercer.write("k", "# a kernel\n" + libsvm_kernel(Y, X @ X.T))
    mercer.write("t", libsvm_kernel(Y[1:], X[1:] @ X.T, "?"))
    mercer.write("t.npy", X[1:] @ X.T)
    fit = ("krr", "k", *GIVEN, "--lambda", 1)
    run = mercer(*fit, "--test", "t", "--model", "m.h5", ranks=ranks)
    assert_allclose(run.table, ridge(X, Y)[1:])
    scored = mercer("predict", "m.h5", "t", "--out", "-", "--report", "r.json", ranks=ranks)
    assert_allclose(scored.table, run.table)
    assert "rmse" in str(scored.report)
    assert_allclose(mercer("predict", "m.h5", "t.npy", "--out", "-").table, run.table)
    other = mercer(*fit, "--target-file", mercer.write("y.npy", X), "--test", "t", ranks=ranks)
    assert_allclose(other.table, ridge(X, X)[1:])


def test_libsvm_precomputed_classes_from_a_pipe(mercer):
    labels = ["+1", "-1", "-1", "+1"]
    mercer.write("k.npy", X @ X.T)
    mercer.write("y.txt", "\n".join(labels))
    plain = mercer("svc", "k.npy", *GIVEN, "--target-file", "y.txt")
    assert mercer("svc", "-", *GIVEN, stdin=libsvm_kernel(labels, X @ X.T)).stdout == plain.stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 1:1 2:0\n2 1:0 2:1\n", "0:serial"),
        ("1 0:2 1:0 2:1\n2 0:1 1:1 2:0\n", "sort them"),
        ("1 0:1 1:1 2:0\n2 0:2 2:1\n", "zeros"),
        ("1 0:1 1:1 2:0\n2 0:2 1:0\n", "line 2: the row has 1 kernel values"),
        ("1 0:1 1:1 2:0\n", "square"),
        ("1 0:1 1:1 2:0\n\nx 0:2 1:0 2:1\n", "line 3: 'x'"),
    ],
)
def test_faulty_libsvm_precomputed(mercer, text, message):
    run = mercer("krr", mercer.write("k", text), *GIVEN, "--lambda", 1, ranks=2, status=3)
    assert message in run.error


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ARFF.replace("@data\n", ""), "before its @data"),
        (ARFF.replace("a real", "a relational"), "flatten"),
        (ARFF + "1,2,3,{5}\n", "--weights"),
        (ARFF + "{3 1}\n", "line 7"),
        (ARFF + "1,2,'3\n", "never closes"),
        (ARFF + "1,2\n", "2 cells"),
        ("Wells\n3\na\nb\ny\n1 2 3\n4 5\n", "line 7"),
        ("%%MatrixMarket matrix array real general\n" + NOTES + "2 1\n1\n2\n", "mmread"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 1.5\n", "mmread"),
        ("ncols 2\nnrows 1\nxllcorner 0\n1 2\n", "gdal_translate"),
        ('[\n {"a": 1}\n]\n', "JSON"),
        ("<!DOCTYPE html>\n<p>Not found\n", "web page"),
        (b"CDF\x01\0\0\0\0", "nccopy"),
        (b"l\x1b\x01\xff\x03", "plink"),
        ("A title\n" * 70 + "7 8\n" + ROWS * 30, "line 71"),
    ],
    ids=range(15),
)
def test_refusals_come_first(mercer, content, message):
    run = mercer("krr", mercer.write("d", content), *FIT, status=3)
    assert message in run.error
    assert "skipped" not in run.stderr
