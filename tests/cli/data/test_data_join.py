"""Target files join by id, against ridge regression on rows that NumPy has paired."""

import gzip
import re

import numpy as np
import pytest

FIT = ("--lambda", 0.5, "--out", "-")
GIVEN = ("--kernel", "precomputed", *FIT)
LINEAR = ("--kernel", "linear", *FIT)
RNG = np.random.default_rng(14)
X = RNG.normal(size=(11, 3))
K = (X @ X.T).astype(np.float32).astype(float)
# Short ids are their own keys, and long ones are hashed: these differ late.
IDS = [f"L{i}" if i % 2 else f"accession/2024/plot-{i}" for i in range(11)]
# Rows 2, 6 and 10 have no record, 0 and 7 have several, and -1 has no row.
OF = np.array([7, 9, 0, -1, 4, 7, 1, 8, 3, 0, 5, 7, -1])
Y = RNG.normal(size=len(OF)).round(3)
KEYS = [IDS[row] if row >= 0 else "accession/2024/plot-99" for row in OF]


def ridge(gram, rows=OF, y=Y):
    rows, y = rows[rows >= 0], y[rows >= 0]
    return gram[:, rows] @ np.linalg.solve(gram[np.ix_(rows, rows)] + 0.5 * np.eye(len(rows)), y)


def table(header, *columns, delimiter=","):
    rows = [delimiter.join(map(str, cells)) for cells in zip(*columns, strict=True)]
    return "\n".join([header, *rows] if header else rows) + "\n"


def column(run, index=-1):
    return [line.split(",")[index] for line in run.stdout.splitlines()[1:]]


def predictions(run):
    return np.array(column(run), dtype=float)


def write_tables(mercer, ids=IDS, keys=KEYS, y=Y, names=("taxa", "line")):
    mercer.write("x.csv", table(f"{names[0]},a,b,c", ids, *X.T))
    mercer.write("y.csv", table(f"{names[1]},y", keys, y))
    return "x.csv", "--target-file", "y.csv", *(("--id", names[0]) if names[0] else ())


def write_grm(mercer, ids=IDS):
    mercer.write("g.grm.bin", K[np.tril_indices(11)].astype(np.float32).tobytes())
    mercer.write("g.grm.id", table("", range(11), ids, delimiter="\t"))
    return "g.grm.bin"


@pytest.mark.parametrize("ranks", [1, 4])
def test_missing_extra_and_repeated_records(mercer, ranks):
    run = mercer("krr", *write_tables(mercer), *LINEAR, ranks=ranks)
    np.testing.assert_allclose(predictions(run), ridge(X @ X.T), atol=1e-10)
    assert column(run, 0) == IDS
    for words in ("by its column 1 (line)", "3 of 11 rows", "2 of 13 records", "11 observations"):
        assert words in run.stderr
    assert re.findall("the first is '(.*)'", run.stderr) == [IDS[2], KEYS[3]]
    assert "warning" not in run.stderr


def test_a_phen_file_beside_a_relationship_matrix(mercer):
    numbers = np.arange(11) + 1  # the families are numbers too, and overlap with the ids
    mercer.write("g.phen", table("", np.arange(13), np.where(OF < 0, 99, OF + 1), Y, delimiter=" "))
    words = write_grm(mercer, numbers), "--target-file", "g.phen", *GIVEN
    run = mercer("krr", *words, "--id", 2, "--model", "m.h5", ranks=3)
    np.testing.assert_allclose(predictions(run), ridge(K), atol=1e-9)
    assert column(run, 0) == list(map(str, numbers))
    run = mercer("predict", "m.h5", mercer.write("k.npy", K))
    np.testing.assert_allclose(predictions(run), ridge(K), atol=1e-9)
    assert "start at column 3" in mercer("krr", *words, "--target", 1, status=2).error


@pytest.mark.parametrize(("ranks", "piped"), [(3, False), (2, True)])
def test_test_rows_are_scored_on_every_record(mercer, ranks, piped):
    """There are several batches, and the records of each lie on all ranks."""
    rng = np.random.default_rng(ranks)
    new = rng.integers(-9, 9, size=(40_000, 3))
    of = rng.integers(0, 41_000, size=50_000)
    y = rng.integers(-99, 99, size=len(of)) / 8
    text = table("taxa,a,b,c", [f"n{i}" for i in range(len(new))], *new.T)
    mercer.write("t.csv", table("y,line", y, [f"n{i}" for i in of]))
    test = "--test", "-" if piped else mercer.write("n.csv", text), "--test-target-file", "t.csv"
    words = *write_tables(mercer), *LINEAR, *test, "--report", "r.json"
    run = mercer("krr", *words, ranks=ranks, stdin=text if piped else "")
    expected = new @ np.linalg.lstsq(X, ridge(X @ X.T), rcond=None)[0]
    np.testing.assert_allclose(predictions(run), expected, atol=1e-9)
    errors = expected[of[of < len(new)]] - y[of < len(new)]
    assert run.report["test"]["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-10)


def test_a_row_is_held_out_with_all_its_records(mercer):
    rows = np.r_[np.arange(11), np.arange(11)]
    y = np.r_[np.arange(11) + 1.0, np.arange(11) + 21.0]
    words = write_tables(mercer, keys=[IDS[row] for row in rows], y=y)
    lone = "--kernel", "rbf(l=0.001)", "--holdout", 0.3, "--report", "r.json"
    run = mercer("krr", *words, *FIT, *lone, ranks=3)
    held = np.abs(predictions(run)) < 1e-9  # nothing near such a row was fitted
    assert held.sum() == 3
    assert run.report["test"]["rmse"] == pytest.approx(np.sqrt(np.mean(y[held[rows]] ** 2)))


def test_a_repeated_id_is_refused_where_it_has_a_record(mercer):
    ids = [*IDS[:10], IDS[1]]
    error = mercer("krr", *write_tables(mercer, ids), *LINEAR, ranks=3, status=3).error
    assert "x.csv, lines 3 and 12: both have the id 'L1'" in error
    run = mercer("krr", *write_tables(mercer, [*IDS[:10], IDS[2]]), *LINEAR)
    np.testing.assert_allclose(predictions(run), ridge(X @ X.T), atol=1e-10)


SHUFFLE = np.random.default_rng(1).permutation(11)
SAME = np.arange(11)


@pytest.mark.parametrize(
    ("ids", "keys", "names", "options", "rows", "warning"),
    [
        (SAME + 500, SHUFFLE + 500, ("taxa", "line"), (), SHUFFLE, None),
        (SAME, SHUFFLE, ("", ""), (), SHUFFLE, None),
        (SAME, SHUFFLE, ("", "plot"), ("--join", "plot"), SHUFFLE, None),
        (SAME, SHUFFLE, ("", "plot"), ("--target", "y"), SAME, "give --join 1"),
        (SHUFFLE * 2, SAME, ("", ""), (), SAME, "perhaps by chance"),
        (SAME, SAME + 1, ("", ""), (), SAME, None),
        (SAME + 1, SAME % 3 + 1, ("taxa", "block"), ("--target", "y"), SAME, None),
        (IDS, [f"x{i}" for i in SAME], ("taxa", "line"), ("--target", "y"), SAME, "has none of"),
        ([f"0{i}" for i in SAME], SHUFFLE, ("taxa", "taxa"), (), SAME, "has none of"),
        (IDS, IDS[::-1], ("taxa", "taxa"), ("--target", "y", "--join", "none"), SAME, None),
        (SAME % 3, SAME % 3, ("site", "site"), (), SAME, "lines 2 and 5"),
    ],
)
def test_what_counts_as_a_key(mercer, ids, keys, names, options, rows, warning):
    run = mercer("krr", *write_tables(mercer, ids, keys, Y[:11], names), *LINEAR, *options)
    np.testing.assert_allclose(predictions(run), ridge(X @ X.T, rows, Y[:11]), atol=1e-10)
    assert warning in run.stderr if warning else "warning" not in run.stderr


def test_ids_that_were_only_dropped_are_noticed(mercer):
    words = write_tables(mercer, IDS, IDS[::-1], Y[:11], ("taxa", "taxa"))[:3]
    run = mercer("krr", *words, "--drop", "taxa", "--target", "y", *LINEAR, ranks=2)
    assert "differs in row 1" in run.stderr and "name it with --id" in run.stderr


@pytest.mark.parametrize("counted", [False, True])
def test_dropped_ids_under_another_name_are_noticed(mercer, counted):
    def fit(keys, *options):
        labels = [SAME] * counted
        mercer.write("x.csv", table("," * counted + "taxa,a,b,c", *labels, IDS, *X.T))
        mercer.write("y.csv", table("," * counted + "line,y", *labels, keys, Y[:11]))
        words = "x.csv", "--target-file", "y.csv", "--drop", "taxa", "--target", "y"
        return mercer("krr", *words, *LINEAR, *options, ranks=1 + 2 * counted)

    assert "in another order; if they are ids, name it with --id" in fit(IDS[::-1]).stderr
    assert "warning" not in fit(IDS).stderr
    run = fit(IDS[::-1], "--id", "taxa")
    np.testing.assert_allclose(predictions(run), ridge(X @ X.T, SAME[::-1], Y[:11]), atol=1e-10)


def test_two_possible_keys_need_a_choice(mercer):
    words = *write_tables(mercer), *LINEAR, "--target", "y"
    mercer.write("y.csv", table("dam,sire,y", IDS[::-1], np.array(IDS)[SHUFFLE], Y[:11]))
    assert "name the key with --join" in mercer("krr", *words, ranks=2, status=3).error
    run = mercer("krr", *words, "--join", "sire")
    np.testing.assert_allclose(predictions(run), ridge(X @ X.T, SHUFFLE, Y[:11]), atol=1e-10)
    assert "is the target" in mercer("krr", *words, "--join", "y", status=2).error


def test_classes_and_weights_come_with_their_records(mercer):
    words = write_tables(mercer)
    mercer.write("y.csv", table("w,kind,line", np.abs(Y), np.where(Y > 0, "up", "down"), KEYS))
    options = "--weights", "w", "--tolerance", 1e-10, "--out", "-", "--kernel", "linear"
    joined = mercer("svc", *words, *options, ranks=2)
    kept = OF >= 0
    labels = np.where(Y[kept] > 0, "up", "down")
    mercer.write("flat.csv", table("a,b,c,w,kind", *X[OF[kept]].T, np.abs(Y[kept]), labels))
    flat = mercer("svc", "flat.csv", "--test", "x.csv", *options)
    np.testing.assert_allclose(predictions(joined), predictions(flat), atol=1e-6)


def test_a_relationship_matrix_as_text(mercer):
    write_grm(mercer)
    rows, columns = np.tril_indices(11)
    text = table("", rows + 1, columns + 1, [1279] * 66, K[rows, columns], delimiter="\t")
    mercer.write("g.phen", table("", KEYS, KEYS, Y, delimiter=" "))
    words = "--target-file", "g.phen", *GIVEN
    run = mercer("krr", mercer.write("g.grm.gz", gzip.compress(text.encode())), *words, ranks=3)
    np.testing.assert_allclose(predictions(run), ridge(K), atol=1e-10)
    assert column(run, 0) == IDS
    lines = text.splitlines(keepends=True)
    for kept, cause in [
        (lines[:-1], "ends after 10 entries of row 11"),
        (lines[:55], "lists 11 individuals"),
        (lines[:4] + lines[5:], "line 5: expected '3 2 markers value'"),
    ]:
        assert cause in mercer("krr", mercer.write("g.grm", "".join(kept)), *words, status=3).error
    square = gzip.compress(b"1 1 0 0\n1 2 0 0\n0 0 1 0\n0 0 0 1\n")
    mercer("psd", mercer.write("square.grm.gz", square), "--kernel", "precomputed")


@pytest.mark.parametrize("method", ["gp --noise 0.1", "svr --tolerance 1e-10", "huber", "kpca"])
def test_a_joined_matrix_equals_a_table_of_its_observations(mercer, method):
    kept = OF >= 0
    words = *method.split(), "--target", "y", "--out", "-"
    mercer.write("flat.csv", table("a,b,c,y", *X[OF[kept]].T, Y[kept]))
    write_tables(mercer)
    flat = mercer(*words, "flat.csv", "--kernel", "linear", "--test", "x.csv")
    mercer.write("k.csv", table(",".join(["", *IDS]), IDS, *(X @ X.T)))
    joined = mercer(*words, "k.csv", "--kernel", "precomputed", "--target-file", "y.csv")
    np.testing.assert_allclose(predictions(joined), predictions(flat), atol=1e-7)
