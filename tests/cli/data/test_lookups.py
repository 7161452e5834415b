"""precomputed(file=) and same(), against Gram matrices that NumPy puts together."""

import gzip
import shutil
import time

import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC

RNG = np.random.default_rng(599)
LINES = np.array([f"L{i}" for i in range(23)])
MARKERS = RNG.normal(size=(23, 6))
A = MARKERS @ MARKERS.T / 6 + 0.2 * np.eye(23)
B = np.exp(-np.abs(np.subtract.outer(MARKERS[:, 0], MARKERS[:, 0])))
B = B.astype(np.float32).astype(float)

# Lines recur and come in any order. The last rows are new: their lines and one site are unseen.
N, NEW = 45, 7
OF = np.concatenate([RNG.integers(0, 19, N), [19, 20, 3, 21, 22, 19, 5]])
SITE = np.concatenate([RNG.choice(["north", "south", "7"], N), ["north", "7", *["east"] * 5]])
X = RNG.normal(size=(N + NEW, 2))
Y = MARKERS[OF, 0] + (SITE == "north") + np.sin(X[:, 0]) + 0.3 * RNG.normal(size=N + NEW)
RECORDS = pd.DataFrame({"line": LINES[OF], "site": SITE, "u": X[:, 0], "v": X[:, 1], "y": Y})

SAME = (SITE[:, None] == SITE).astype(float)
RBF = np.exp(-((X[:, None] - X) ** 2).sum(axis=2) / 8)
KA, KB = A[np.ix_(OF, OF)], B[np.ix_(OF, OF)]
MIXED = "2*precomputed(file=a.csv) + precomputed(file=b.grm.bin)*rbf(l=2) + 0.5*same(cols=[site])"
GRAM = 2 * KA + KB * RBF + 0.5 * SAME
TRAIN = ("train.csv", "--id", "line", "--kernel", MIXED)
RIDGE = ("--lambda", 0.5, "--out", "-")


def ridge(gram, y=Y[:N]):
    n = len(y)
    return gram[:, :n] @ np.linalg.solve(gram[:n, :n] + 0.5 * np.eye(n), y)


def close(found, expected, tolerance=1e-9):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


def write_labelled(mercer, name, matrix, ids):
    pd.DataFrame(matrix, ids, ids).to_csv(mercer.path(name))


@pytest.fixture
def trial(mercer):
    order = np.random.default_rng(1).permutation(23)
    write_labelled(mercer, "a.csv", A[np.ix_(order, order)], LINES[order])
    mercer.write("b.grm.bin", B[::-1, ::-1][np.tril_indices(23)].astype(np.float32).tobytes())
    mercer.write("b.grm.id", "".join(f"0\t{line}\n" for line in LINES[::-1]))
    RECORDS[:N].to_csv(mercer.path("train.csv"), index=False)
    RECORDS[N:].iloc[:, ::-1].to_csv(mercer.path("new.csv"), index=False)
    return mercer


@pytest.mark.parametrize(("ranks", "solver"), [(1, "cg"), (3, "cholesky")])
def test_matrices_and_groups_mix_with_features(trial, ranks, solver):
    more = ("--solver", solver, "--tolerance", 1e-12, "--test", "new.csv", "--model", "m.h5")
    run = trial("krr", *TRAIN, *RIDGE, *more, ranks=ranks)
    close(run.frame.prediction, ridge(GRAM)[N:])
    assert "matrix: a.csv, of 23 rows, matched by id" in run.stderr
    assert "warning" not in run.stderr
    close(trial("predict", "m.h5", "new.csv", ranks=4 - ranks).frame.prediction, ridge(GRAM)[N:])


def test_a_saved_process_gives_the_joint_posterior_of_new_groups(trial):
    trial("gp", *TRAIN, "--noise", 0.5, "--mean", "zero", "--model", "m.h5")
    run = trial("predict", "m.h5", "new.csv", "--covariance", "c.npy", ranks=2)
    explained = GRAM[N:, :N] @ np.linalg.solve(GRAM[:N, :N] + 0.5 * np.eye(N), GRAM[:N, N:])
    close(trial.read("c.npy"), GRAM[N:, N:] - explained)
    close(run.frame["std"] ** 2, np.diag(GRAM[N:, N:] - explained))


def test_other_commands_see_the_same_matrix(trial):
    top = trial("eigen", *TRAIN, "--drop", "y", "--components", 3, "--report", "r.json", ranks=2)
    close(top.report["eigenvalues"], np.linalg.eigvalsh(GRAM[:N, :N])[:-4:-1], 1e-8)
    labels = (np.median(Y) < Y).astype(int)
    RECORDS[:N].assign(y=labels[:N]).to_csv(trial.path("train.csv"), index=False)
    RECORDS[N:].drop(columns="y").to_csv(trial.path("new.csv"), index=False)
    run = trial("svc", *TRAIN, "--tolerance", 1e-8, "--test", "new.csv", "--out", "-", ranks=2)
    peer = SVC(kernel="precomputed", tol=1e-9).fit(GRAM[:N, :N], labels[:N])
    close(run.frame.decision, peer.decision_function(GRAM[N:, :N]), 1e-5)


def test_gradient_and_inner_product(trial):
    kernel = ("--kernel", "linear*same(cols=[site]) + precomputed(file=a.csv)")
    trial("krr", *TRAIN[:3], *kernel, "--lambda", 0.5, "--model", "m.h5")
    gram = (X @ X.T * SAME + KA)[:N, :N]
    alpha = np.linalg.solve(gram + 0.5 * np.eye(N), Y[:N])
    run = trial("predict", "m.h5", "new.csv", "--gradient")
    close(run.frame[["gradient_u", "gradient_v"]], SAME[N:, :N] * alpha @ X[:N])
    run = trial("inner", "m.h5", "m.h5", "--report", "r.json")
    assert run.report["inner_product"] == pytest.approx(alpha @ gram @ alpha, rel=1e-10)


def test_tuning_ends_where_the_likelihood_is_flat(trial):
    def likelihood(logs):
        a, length, s, noise = np.exp(logs)
        gram = a * KA * RBF ** (4 / length**2) + s * SAME + noise * np.eye(N + NEW)
        gram = gram[:N, :N]
        fit = Y[:N] @ np.linalg.solve(gram, Y[:N])
        return -(fit + np.linalg.slogdet(gram)[1] + N * np.log(2 * np.pi)) / 2

    kernel = ("--kernel", "1*precomputed(file=a.csv)*rbf(l=2) + 1*same(cols=[site])")
    more = ("--mean", "zero", "--optimize", "--report", "r.json")
    report = trial("gp", *TRAIN[:3], *kernel, *more, ranks=2).report
    first, second = report["kernel"].split(" + ")
    found = [first.split("*")[0], first.split("l=")[1][:-1], second.split("*")[0], report["noise"]]
    logs = np.log(np.array(found, dtype=float))
    assert report["log_marginal_likelihood"] == pytest.approx(likelihood(logs), abs=1e-8)
    close([likelihood(logs + d) - likelihood(logs - d) for d in 1e-4 * np.eye(4)], 0, 1e-6)


def test_a_matrix_as_data_takes_groups_from_the_records(trial):
    write_labelled(trial, "k.csv", B[:19, :19], LINES[:19])
    RECORDS[:N][["line", "site", "y"]].to_csv(trial.path("y.csv"), index=False)
    kernel = "precomputed*same(cols=[site]) + precomputed(file=a.csv)"
    fit = ("gp", "k.csv", "--kernel", kernel, "--target-file", "y.csv", "--mean", "zero")
    pd.DataFrame(B[OF[N:], :19], LINES[OF[N:]], LINES[:19]).to_csv(trial.path("cross.csv"))
    RECORDS[N:][["site"]].to_csv(trial.path("sites.csv"), index=False)
    trial.write("diagonal.csv", np.diag(KB)[N:])
    trial(*fit, "--noise", 0.5, "--model", "m.h5", ranks=3)
    new = ("cross.csv", "--target-file", "sites.csv", "--test-diagonal", "diagonal.csv")
    run = trial("predict", "m.h5", *new)
    gram = KB * SAME + KA
    close(run.frame.prediction, ridge(gram)[N:])
    explained = gram[N:, :N] @ np.linalg.solve(gram[:N, :N] + 0.5 * np.eye(N), gram[:N, N:])
    close(run.frame["std"] ** 2, np.diag(gram[N:, N:] - explained))


def test_groups_compare_as_numbers_or_text(mercer):
    cells = [("1", "a"), ("1.0", "a"), ("1", "b"), ("-0", "a"), ("0", "a"), ("x", "a"), ("X", "a")]
    cells += [("9007199254740993", "a"), ("9007199254740992", "a"), ("NA", "a"), ("NA", "a")]
    groups = np.array([0, 0, 1, 2, 2, 3, 4, 5, 6, 7, 8])
    y = np.arange(11.0)
    rows = "".join(f"{g},{h},any text,{v}\n" for (g, h), v in zip(cells, y, strict=True))
    mercer.write("t.csv", "g,h,remark,y\n" + rows)
    fit = ("krr", "t.csv", "--kernel", "same(cols=[g,h])", *RIDGE)
    assert "line 11, column 1 (g): the group is missing" in mercer(*fit, status=3).error
    run = mercer(*fit, "--missing", "mean", ranks=2)
    close(run.frame.prediction, ridge((groups[:, None] == groups).astype(float), y))


def test_pairing_by_position(mercer):
    y = MARKERS[:, 1]
    table = pd.DataFrame({"name": [f"n{i}" for i in range(23)], "y": y})
    table.to_csv(mercer.path("t.csv"), index=False)
    table[::-2].to_csv(mercer.path("some.csv"), index=False)
    write_labelled(mercer, "a (1), copy.csv", A, LINES)
    kernel = "precomputed(file='a (1), copy.csv')"
    fit = ("krr", "t.csv", *RIDGE, "--model", "m.h5", "--kernel")
    run = mercer(*fit, kernel, "--id", "name", ranks=2)
    assert "start with 'L0', are none of those of t.csv, which start with 'n0'" in run.stderr
    close(run.frame.prediction, ridge(A, y))
    close(mercer("predict", "m.h5", "some.csv").frame.prediction, ridge(A, y)[::-2])

    run = mercer(*fit, kernel[:-1] + ", by=position)")
    assert "warning" not in run.stderr
    run = mercer("predict", "m.h5", "t.csv")
    assert "are taken for the 23 rows of the matrix" in run.stderr
    close(run.frame.prediction, ridge(A, y))
    run = mercer("predict", "m.h5", "some.csv", "--out", "p.csv", status=3, ranks=2)
    assert "fewer rows than the 23 of the matrix" in run.error
    assert not mercer.path("p.csv").exists()


def test_ids_that_nobody_named_are_noticed(mercer):
    write_labelled(mercer, "a.csv", A, LINES)
    table = pd.DataFrame({"taxon": LINES, "y": MARKERS[:, 1]})
    fit = ("krr", "t.csv", "--kernel", "precomputed(file=a.csv)", *RIDGE)
    advice = "column 1 (taxon) of t.csv holds its ids in another order; name that column with --id"
    table.to_csv(mercer.path("t.csv"), index=False)
    assert "warning" not in mercer(*fit).stderr
    table[::-1].to_csv(mercer.path("t.csv"), index=False)
    assert advice in mercer(*fit, ranks=2).stderr
    table[4:].to_csv(mercer.path("t.csv"), index=False)
    assert advice in mercer(*fit, status=3).error


def test_a_checkpoint_belongs_to_its_matrices(trial):
    pd.concat([RECORDS[:N]] * 60).to_csv(trial.path("train.csv"), index=False)
    fit = ("gp", *TRAIN, "--optimize", "--checkpoint", "ck", "--checkpoint-interval", "0:01")
    with trial.start(*fit) as process:
        while not trial.path("ck/mercer-checkpoint.manifest").exists():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.02)
        process.terminate()
    order = np.random.default_rng(1).permutation(23)
    write_labelled(trial, "a.csv", 2 * A[np.ix_(order, order)], LINES[order])
    assert "other data" in trial(*fit, status=2).error


def test_labels_that_count_rows_are_no_ids(mercer):
    pd.DataFrame(A).to_csv(mercer.path("a.csv"))
    table = pd.DataFrame({"line": np.arange(23) + 1, "y": MARKERS[:, 1]})
    table.to_csv(mercer.path("t.csv"), index=False)
    kernel = ("--kernel", "precomputed(file=a.csv)", *RIDGE)
    close(mercer("krr", "t.csv", "--id", "line", *kernel).frame.prediction, ridge(A, table.y))
    table[:20].to_csv(mercer.path("t.csv"))
    assert "another size" in mercer("krr", "t.csv", *kernel, status=3).error


def test_missing_ids_are_named_or_left_out(trial):
    kept = ~np.isin(np.arange(23), OF[[4, 30]])
    write_labelled(trial, "a.csv", A[np.ix_(kept, kept)], LINES[kept])
    lost = ~kept[OF[:N]]
    first = np.argmax(lost)
    cause = f"line {first + 2}: the id '{LINES[OF[first]]}' is missing from the matrix a.csv, and "
    cause += f"so are those of {lost.sum() - 1} more rows"
    assert cause in trial("krr", *TRAIN, *RIDGE, status=3, ranks=3).error
    run = trial("krr", *TRAIN, *RIDGE, "--missing", "drop", ranks=2)
    assert cause in run.stderr
    rows = np.flatnonzero(~lost)
    close(run.frame.prediction[rows], ridge(GRAM[np.ix_(rows, rows)], Y[rows]))
    assert run.frame.prediction[lost].isna().all()


@pytest.mark.parametrize(
    ("kernel", "more", "status", "cause"),
    [
        ("precomputed(file=small.npy)", (), 3, "another size: it has 5 rows, but train.csv has 45"),
        ("precomputed(file=twice.csv)", (), 3, "rows 1 and 24 of the matrix twice.csv both have"),
        ("precomputed(file=skew.npy)", (), 3, "skew.npy is not symmetric"),
        ("precomputed(file=a.csv)", ("--test", "bare.csv"), 3, "bare.csv has no ids"),
        ("same(cols=[site])", ("--test", "bare.csv"), 3, "column 2 (site)"),
        ("same(cols=[y])", ("--target", "y"), 2, "which is a target"),
        ("same", (), 2, "same needs a column"),
        ("precomputed(file='a.csv)", (), 2, "never closed"),
        (MIXED, ("--out", "./a.csv"), 2, "would overwrite the input a.csv"),
        (MIXED, ("--dry-run", "--sbatch", "b.grm.id"), 2, "would overwrite the input b.grm.id"),
    ],
)
def test_refusals(trial, kernel, more, status, cause):
    trial.write("small.npy", np.eye(5))
    trial.write("skew.npy", np.tri(N))
    twice = [*range(23), 0]
    write_labelled(trial, "twice.csv", A[np.ix_(twice, twice)], np.roll(LINES, -OF[0])[twice])
    RECORDS[N:][["u", "v", "y"]].to_csv(trial.path("bare.csv"), index=False)
    run = trial("krr", *TRAIN[:3], "--kernel", kernel, "--lambda", 1, *more, status=status)
    assert cause in run.error


def test_a_model_guards_and_finds_its_matrices(trial):
    trial("krr", *TRAIN, "--lambda", 0.5, "--model", "m.h5")
    run = trial("predict", "m.h5", "new.csv", "--out", "a.csv", status=2)
    assert "which the model m.h5 needs" in run.error
    trial.path("moved").mkdir()
    shutil.move(trial.path("a.csv"), trial.path("moved"))
    assert "a.csv, which is not there" in trial("predict", "m.h5", "new.csv", status=3).error
    listed = trial("info", "m.h5", "--coefficients", "-").frame
    assert list(listed) == ["u", "v", "row_a.csv", "row_b.grm.bin", "alpha"]
    assert list(listed["row_b.grm.bin"]) == list(23 - OF[:N])
    shutil.move(trial.path("m.h5"), trial.path("moved"))
    close(trial("predict", "moved/m.h5", "new.csv").frame.prediction, ridge(GRAM)[N:])
    write_labelled(trial, "moved/a.csv", A, LINES)
    assert "has changed" in trial("predict", "moved/m.h5", "new.csv", status=3, ranks=2).error


@pytest.mark.parametrize(("form", "ranks"), [("labelled", 3), ("list", 2), ("no room", 2)])
def test_a_large_text_matrix_is_shared_through_a_nameless_file(mercer, form, ranks):
    n = 1100 if form == "list" else 800  # past the size that each rank keeps
    rng = np.random.default_rng(2)
    factor = rng.integers(0, 2, size=(n, 9))
    gram = factor @ factor.T
    rows = rng.permutation(n)[:300]
    y = rng.normal(size=300)
    pd.DataFrame({"id": [f"i{i}" for i in rows], "y": y}).to_csv(mercer.path("t.csv"), index=False)
    ids = [f"i{i}" for i in range(n)]
    name = "k.grm.gz" if form == "list" else "k.csv"
    if form == "list":
        entries = ((i, enumerate(gram[i, : i + 1].tolist(), 1)) for i in range(n))
        text = "".join(f"{i + 1} {j} 9 {v}\n" for i, row in entries for j, v in row)
        mercer.write(name, gzip.compress(text.encode(), 1))
        mercer.write("k.grm.id", "".join(f"0 {i}\n" for i in ids))
    else:
        write_labelled(mercer, name, gram, ids)
    scratch = mercer.path("scratch")
    scratch.mkdir()
    kernel = ("--kernel", f"precomputed(file={name})")
    # The launcher needs a TMPDIR of its own that works.
    command = (f"TMPDIR={scratch / 'absent' if form == 'no room' else scratch}", mercer.binary)
    mercer.binary = "env"
    run = mercer(*command, "krr", "t.csv", "--id", "id", *kernel, *RIDGE, ranks=ranks)
    close(run.frame.prediction, ridge(gram[np.ix_(rows, rows)], y), 1e-7)
    assert ("hold all of k.csv in memory" in run.stderr) == (form == "no room")
    assert not list(scratch.glob("mercer*"))


@pytest.mark.parametrize("ranks", [1, 3])
def test_groups_that_are_folds_too_are_predicted_from_a_saved_model(trial, ranks):
    trial("krr", *TRAIN, *RIDGE, "--fold-column", "site", "--model", "m.h5", ranks=ranks)
    close(trial("predict", "m.h5", "new.csv", ranks=ranks).frame["prediction"], ridge(GRAM)[N:])


@pytest.mark.parametrize("role", ["--fold-column", "--weights", "--noise-column"])
def test_a_missing_group_is_refused_where_its_other_role_needs_it(mercer, role):
    mercer.write("d.csv", "x,g,y\n0,1,1\n1,2,3\n2,,2\n3,1,0\n4,2,1\n")
    fit = ("gp", "d.csv", "--kernel", "rbf(l=1) + same(cols=[g])", "--noise", 0.3)
    error = mercer(*fit, role, "g", "--missing", "mean", status=3, ranks=2).error
    assert "line 4, column 2 (g): the value is missing" in error
