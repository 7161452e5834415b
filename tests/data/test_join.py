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


def write_tables(mercer, ids=IDS, keys=KEYS, y=Y, names=("taxa", "taxa")):
    mercer.write("x.csv", table(f"{names[0]},a,b,c", ids, *X.T))
    mercer.write("y.csv", table(f"{names[1]},y", keys, y))
    return "x.csv", "--target-file", "y.csv", *(("--id", names[0]) if names[0] else ())


def write_grm(mercer, ids=IDS, families=range(11)):
    mercer.write("g.grm.bin", K[np.tril_indices(11)].astype(np.float32).tobytes())
    mercer.write("g.grm.id", table("", families, ids, delimiter="\t"))
    return "g.grm.bin"


@pytest.mark.parametrize("ranks", [1, 4])
def test_missing_extra_and_repeated_records(mercer, ranks):
    run = mercer("krr", *write_tables(mercer), *LINEAR, ranks=ranks)
    np.testing.assert_allclose(predictions(run), ridge(X @ X.T), atol=1e-10)
    assert column(run, 0) == IDS
    for words in ("by its column 1 (taxa)", "3 of 11 rows", "2 of 13 records", "11 observations"):
        assert words in run.stderr
    assert re.findall("the first is '(.*)'", run.stderr) == [IDS[2], KEYS[3]]
    assert "warning" not in run.stderr


def test_a_phen_file_beside_a_relationship_matrix(mercer):
    numbers = np.arange(11) + 1  # the families are numbers too, and overlap with the ids
    mercer.write("g.phen", table("", OF, np.where(OF < 0, 99, OF + 1), Y, delimiter=" "))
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
    mercer.write("t.csv", table("y,taxa", y, [f"n{i}" for i in of]))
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
WORDS = np.array(IDS)
TARGET = ("--target", "y")


def assert_paired(run, rows, gram=X @ X.T):
    np.testing.assert_allclose(predictions(run), ridge(gram, rows, Y[: len(rows)]), atol=1e-10)
    assert "warning" not in run.stderr


@pytest.mark.parametrize(
    ("ids", "keys", "names", "options", "rows"),
    [
        (SAME + 1, SHUFFLE + 1, ("id", "ID"), (), SHUFFLE),
        (IDS, WORDS[SHUFFLE], ("", ""), (), SHUFFLE),
        (IDS, WORDS[SHUFFLE], ("", "line"), ("--id", "line"), SHUFFLE),
        (IDS, WORDS[SHUFFLE], ("taxa", ""), (), SHUFFLE),
        (SAME, SHUFFLE[:8], ("", ""), (), SHUFFLE[:8]),
        (SAME, SHUFFLE, ("", ""), (), SHUFFLE),
        (SAME, SAME + 1, ("", ""), (), SAME),
        (IDS, SAME, ("taxa", ""), (), SAME),
        (IDS, IDS, ("taxa", "line"), (), SAME),
        (SAME, SHUFFLE % 8, ("", "days"), TARGET, SAME),
        (SAME + 1, SAME % 3 + 1, ("taxa", "block"), TARGET, SAME),
    ],
)
def test_what_counts_as_a_key(mercer, ids, keys, names, options, rows):
    words = write_tables(mercer, ids, keys, Y[: len(rows)], names)
    assert_paired(mercer("krr", *words, *LINEAR, *options), rows)


@pytest.mark.parametrize(
    ("ids", "keys", "names", "cause", "key", "ranks"),
    [
        (IDS, WORDS[SHUFFLE], ("taxa", "line"), "nothing names them", "line", 3),
        (SAME + 500, SHUFFLE + 500, ("taxa", "line"), "nothing names them", "line", 1),
        (SAME, SHUFFLE, ("", "plot"), "nothing names them", "plot", 1),
        (SHUFFLE * 2, SAME, ("", ""), "may be no ids", None, 1),
        (IDS, [f"x{i}" for i in SAME], ("taxa", "line"), "has none of the ids", None, 3),
        (IDS, SHUFFLE * 7, ("taxa", "line"), "has none of the ids", None, 1),
        (IDS, SHUFFLE * 7, ("taxa", "taxa"), "has none of the ids", None, 1),
        (IDS, np.char.upper(IDS), ("taxa", "taxa"), f"is spelt '{IDS[0]}' in x.csv", None, 3),
        (IDS, [f'"{i} "' for i in IDS], ("taxa", "taxa"), f"'{IDS[0]} ' is spelt", None, 1),
        ([f"{i:03}" for i in SAME + 95], SAME + 95, ("id", "id"), "'95' is spelt '095'", None, 1),
        (SAME * 10**5, SHUFFLE * 1e5, ("id", "id"), ".0' is spelt", None, 1),
        (SAME % 3, SAME % 3, ("site", "site"), "lines 2 and 5", None, 3),
    ],
)
def test_ids_never_fall_back_on_position(mercer, ids, keys, names, cause, key, ranks):
    words = "krr", *write_tables(mercer, ids, keys, Y[:11], names), *LINEAR, *TARGET
    error = mercer(*words, ranks=ranks, status=3).error
    assert cause in error and "--join none" in error
    assert_paired(mercer(*words, "--join", "none"), SAME)
    if key:
        assert f"--join {key}" in error
        assert_paired(mercer(*words, "--join", key), SHUFFLE)


@pytest.mark.parametrize(
    ("ids", "name", "options", "ranks"),
    [
        (WORDS, "taxa", ("--drop", "taxa"), 3),
        (WORDS, "line", ("--drop", "taxa"), 1),
        (SAME**2 + 100, "taxa", (), 1),
        (SAME**2 + 100, "line", (), 3),
    ],
)
def test_ids_that_nothing_names_are_refused(mercer, ids, name, options, ranks):
    files = write_tables(mercer, ids, ids[SHUFFLE], Y[:11], ("taxa", name))[:3]
    words = "krr", *files, *LINEAR, *TARGET, *options
    cure = f"--id taxa --join {name}"
    assert cure in mercer(*words, ranks=ranks, status=3).error
    assert_paired(mercer(*words, *cure.split()), SHUFFLE)
    if options:
        write_tables(mercer, ids, ids, Y[:11], ("taxa", name))
        assert_paired(mercer(*words), SAME)


def test_a_trend_may_be_the_key_that_nothing_names(mercer):
    days = np.array([f"2020-01-{day + 1:02}" for day in SAME])
    files = write_tables(mercer, days, days[SHUFFLE], Y[:11], ("", "date"))
    run = mercer("gp", *files, *TARGET, "--trend", "date", "--noise", 1, status=3)
    assert "--join date" in run.error


def test_empty_test_rows_keep_their_places(mercer):
    mercer.write("k.csv", table(",".join(["", *IDS]), IDS, *K))
    kernel = "--kernel", "linear + precomputed(file=k.csv) + same(cols=[taxa])"
    mercer("krr", *write_tables(mercer), *kernel, *FIT, "--model", "m.h5")
    lines = mercer.path("x.csv").read_text().splitlines()
    mercer.write("t.csv", "\n".join([*lines[:3], ",,,", ",,,", *lines[3:]]) + "\n")
    run = mercer("predict", "m.h5", "t.csv", "--target-file", "y.csv", ranks=3)
    expected = np.insert(ridge(X @ X.T + K + np.eye(11)), 2, [np.nan, np.nan])
    np.testing.assert_allclose(predictions(run), expected, atol=1e-9)


def test_new_rows_follow_the_same_rules(mercer):
    mercer("krr", *write_tables(mercer), *LINEAR, "--model", "m.h5")
    mercer.write("t.csv", table("line,y", WORDS[SHUFFLE], Y[:11]))
    words = "predict", "m.h5", "x.csv", "--target-file", "t.csv", "--report", "r.json"
    assert "--join line" in mercer(*words, ranks=3, status=3).error
    rmse = np.sqrt(np.mean((ridge(X @ X.T)[SHUFFLE] - Y[:11]) ** 2))
    assert mercer(*words, "--join", "line").report["test"]["rmse"] == pytest.approx(rmse)


def test_two_possible_keys_need_a_choice(mercer):
    words = *write_tables(mercer), *LINEAR, *TARGET
    mercer.write("y.csv", table("dam,sire,y", IDS[::-1], WORDS[SHUFFLE], Y[:11]))
    both = *words[:4], "taxa,dam,sire", *words[5:]
    assert "--join dam, or --join sire" in mercer("krr", *both, ranks=2, status=3).error
    assert_paired(mercer("krr", *both, "--join", "sire"), SHUFFLE)
    assert "is the target" in mercer("krr", *words, "--join", "y", status=2).error


def test_several_columns_of_ids_are_one_key(mercer):
    mercer.write("x.csv", table("site,plot,a,b,c", SAME // 4, SAME % 4, *X.T))
    mercer.write("y.csv", table("plot,y,site", SHUFFLE % 4, Y[:11], SHUFFLE // 4))
    run = mercer("krr", "x.csv", "--id", "site,plot", "--target-file", "y.csv", *LINEAR, ranks=3)
    assert_paired(run, SHUFFLE)


def test_ids_are_no_default_target(mercer):
    mercer.write("x.csv", table("a,b,c", *X.T))
    words = "krr", "x.csv", "--target-file", "y.csv", *LINEAR
    mercer.write("y.csv", table("line,y", IDS, Y[:11]))
    assert_paired(mercer(*words), SAME)
    mercer.write("y.csv", table("line,y", SHUFFLE * 37, Y[:11]))
    assert "--target" in mercer(*words, ranks=3, status=3).error
    assert_paired(mercer(*words, *TARGET), SAME)


FAMILIES = np.array([f"F{i // 3}" for i in SAME])


@pytest.mark.parametrize(("individuals", "ranks"), [(SAME % 3 + 1, 3), (WORDS, 1)])
@pytest.mark.parametrize("name", ["y.phen", "y.fam"])
def test_a_person_is_a_family_and_an_individual(mercer, individuals, ranks, name):
    """The records without a row are strangers, with the IID of someone else."""
    parents = [np.zeros(13, int)] * 3 if name == "y.fam" else []
    families = np.where(OF < 0, "FX", FAMILIES[OF])
    mercer.write(name, table("", families, individuals[OF], *parents, Y, delimiter=" "))
    grm = write_grm(mercer, individuals, FAMILIES)
    run = mercer("krr", grm, "--target-file", name, *GIVEN, ranks=ranks)
    np.testing.assert_allclose(predictions(run), ridge(K), atol=1e-9)
    assert "by its FID and IID" in run.stderr
    assert column(run, 0)[4] == (IDS[4] if individuals is WORDS else "F1:2")


def test_individuals_without_their_families(mercer):
    words = *write_tables(mercer)[:1], "--id", "taxa", "--target-file", "y.phen", *LINEAR
    mercer.write("y.phen", table("", OF, KEYS, Y, delimiter=" "))
    np.testing.assert_allclose(predictions(mercer("krr", *words)), ridge(X @ X.T), atol=1e-10)
    mercer.write("y.phen", table("", range(20, 33), KEYS, Y, delimiter=" "))
    assert "two people with one IID" in mercer("krr", *words, ranks=3, status=3).error
    words = write_grm(mercer), "--target-file", "y.phen", *GIVEN
    assert "--join 2 to compare the IIDs" in mercer("krr", *words, status=3).error
    np.testing.assert_allclose(predictions(mercer("krr", *words, "--join", 2)), ridge(K), atol=1e-9)


@pytest.mark.parametrize(
    ("header", "columns"),
    [("", (SAME, IDS)), ("#FID\tIID", (SAME, IDS)), ("#IID\tSID", (IDS, SAME)), ("", (IDS,))],
)
def test_a_rel_file_has_its_ids_beside_it(mercer, header, columns):
    mercer.write("g.rel", table("", *K, delimiter="\t"))
    mercer.write("y.pheno", table("FID IID y", SHUFFLE, WORDS[SHUFFLE], Y[:11], delimiter=" "))
    words = "krr", "g.rel", "--target-file", "y.pheno", *GIVEN
    assert "are not in g.rel.id" in mercer(*words, status=3).error
    mercer.write("g.rel.id", table(header, *columns, delimiter="\t"))
    run = mercer(*words, ranks=3)
    np.testing.assert_allclose(predictions(run), ridge(K, SHUFFLE, Y[:11]), atol=1e-9)
    assert column(run, 0) == IDS


def test_classes_and_weights_come_with_their_records(mercer):
    words = write_tables(mercer)
    mercer.write("y.csv", table("w,kind,taxa", np.abs(Y), np.where(Y > 0, "up", "down"), KEYS))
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
    mercer.write("g.phen", table("", OF, KEYS, Y, delimiter=" "))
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
    files = "k.csv", "--kernel", "precomputed", "--target-file", "y.csv", "--join", "taxa"
    joined = mercer(*words, *files)
    np.testing.assert_allclose(predictions(joined), predictions(flat), atol=1e-7)


@pytest.mark.parametrize(
    ("header", "order"), [(WORDS[SHUFFLE], SHUFFLE), ([f"V{i + 1}" for i in SAME], SAME)]
)
def test_a_test_matrix_is_matched_with_the_ids_beside_the_training_one(mercer, header, order):
    mercer.write("y.csv", table("y", Y[:11]))
    mercer.write("new.csv", K[:, order], list(header))
    words = (write_grm(mercer, WORDS), "--target-file", "y.csv", "--test", "new.csv")
    assert_paired(mercer("krr", *words, *GIVEN, ranks=3), SAME, K)


def test_distinct_folds_of_a_few_test_records_are_no_ids(mercer):
    mercer.write("x.csv", table("name,a,b,c", IDS, *X.T))
    mercer.write("y.csv", table("fold,y", ["pqr"[i % 3] for i in SAME], Y[:11]))
    mercer.write("new.csv", table("name,a,b,c", IDS[:3], *X[:3].T))
    mercer.write("new_y.csv", table("fold,y", "pqr", Y[:3]))
    words = "x.csv --id name --target-file y.csv --fold-column fold --test new.csv"
    run = mercer("krr", *words.split(), "--test-target-file", "new_y.csv", *LINEAR)
    np.testing.assert_allclose(predictions(run), ridge(X @ X.T, SAME, Y[:11])[:3], atol=1e-10)
