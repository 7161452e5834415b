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
    assert "matrix: a.csv, of 23 rows, matched by id in column 1 (line)" in run.stderr
    assert run.stderr.count("warning") == 1
    assert "the group 'east' is in no training row" in run.stderr and "(5 such cells" in run.stderr
    close(trial("predict", "m.h5", "new.csv", ranks=4 - ranks).frame.prediction, ridge(GRAM)[N:])


def test_a_saved_process_gives_the_joint_posterior_of_new_groups(trial):
    kernel = ("--kernel", f"1*({MIXED})")
    trial("gp", *TRAIN[:3], *kernel, "--noise", 0.5, "--mean", "zero", "--model", "m.h5")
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
    exact = ("--cost", 1, "--tolerance", 1e-8)
    run = trial("svc", *TRAIN, *exact, "--test", "new.csv", "--out", "-", ranks=2)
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
    kernel = "1*precomputed*same(cols=[site]) + 1*precomputed(file=a.csv)"
    fit = ("gp", "k.csv", "--kernel", kernel, "--target-file", "y.csv", "--join", "line")
    pd.DataFrame(B[OF[N:], :19], LINES[OF[N:]], LINES[:19]).to_csv(trial.path("cross.csv"))
    RECORDS[N:][["site"]].to_csv(trial.path("sites.csv"), index=False)
    trial.write("diagonal.csv", np.diag(KB)[N:])
    trial(*fit, "--mean", "zero", "--noise", 0.5, "--model", "m.h5", ranks=3)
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
    y = np.arange(11.0) ** 2
    rows = "".join(f"{g},{h},any text,{v}\n" for (g, h), v in zip(cells, y, strict=True))
    mercer.write("t.csv", "g,h,remark,y\n" + rows)
    fit = ("krr", "t.csv", "--kernel", "same(cols=[g,h])", *RIDGE)
    assert "line 11, column 1 (g): the group is missing" in mercer(*fit, status=3).error
    run = mercer(*fit, "--missing", "mean", "--exact-labels", ranks=2)
    close(run.frame.prediction, ridge((groups[:, None] == groups).astype(float), y))


def test_pairing_by_position(mercer):
    y = MARKERS[:, 1]
    table = pd.DataFrame({"name": [f"n{i}" for i in range(23)], "y": y})
    table.to_csv(mercer.path("t.csv"), index=False)
    table[::-2].to_csv(mercer.path("some.csv"), index=False)
    write_labelled(mercer, "a (1), copy.csv", A, LINES)
    kernel = "precomputed(file='a (1), copy.csv')"
    fit = ("krr", "t.csv", *RIDGE, "--model", "m.h5", "--kernel")
    by_position = kernel[:-1] + ", by=position)"
    error = mercer(*fit, kernel, "--id", "name", ranks=2, status=3).error
    assert "is 'n0', and the first of those is 'L0'" in error and "by=position" in error
    close(mercer(*fit, by_position, "--id", "name", ranks=2).frame.prediction, ridge(A, y))
    close(mercer("predict", "m.h5", "some.csv").frame.prediction, ridge(A, y)[::-2])

    close(mercer(*fit, kernel).frame.prediction, ridge(A, y))
    assert "by=position" in mercer("predict", "m.h5", "t.csv", status=3).error
    mercer(*fit, by_position)
    run = mercer("predict", "m.h5", "t.csv")
    assert "warning" not in run.stderr
    close(run.frame.prediction, ridge(A, y))
    run = mercer("predict", "m.h5", "some.csv", "--out", "p.csv", status=3, ranks=2)
    assert "fewer rows than the 23 of the matrix" in run.error
    assert not mercer.path("p.csv").exists()


def test_ids_that_nobody_named_are_refused(mercer):
    write_labelled(mercer, "a.csv", A, LINES)
    table = pd.DataFrame({"taxon": LINES, "y": MARKERS[:, 1]})
    fit = ("krr", "t.csv", *RIDGE, "--kernel")
    table.to_csv(mercer.path("t.csv"), index=False)
    assert "warning" not in mercer(*fit, "precomputed(file=a.csv)").stderr
    for rows in np.arange(23)[::-1], np.arange(4, 23):
        table.iloc[rows].to_csv(mercer.path("t.csv"), index=False)
        assert "give by=taxon" in mercer(*fit, "precomputed(file=a.csv)", ranks=2, status=3).error
        run = mercer(*fit, "precomputed(file=a.csv, by=taxon)")
        close(run.frame.prediction, ridge(A[np.ix_(rows, rows)], MARKERS[rows, 1]))


@pytest.mark.parametrize("more", [(), ("--missing", "drop")])
def test_a_misspelt_id_is_refused(trial, more):
    RECORDS[N:].replace("L21", "l21").to_csv(trial.path("new.csv"), index=False)
    error = trial("krr", *TRAIN, *RIDGE, "--test", "new.csv", *more, ranks=3, status=3).error
    assert "new.csv, line 5: the id 'l21' is spelt 'L21' in the matrix a.csv" in error


@pytest.mark.parametrize("ranks", [1, 3])
def test_each_parent_is_looked_up_by_its_own_column(trial, ranks):
    sires = OF[::-1]
    crosses = pd.DataFrame({"dam": LINES[OF], "position": LINES[sires], "y": Y})
    crosses[:N].to_csv(trial.path("train.csv"), index=False)
    crosses[N:].iloc[:, ::-1].to_csv(trial.path("new.csv"), index=False)
    fit = ("krr", "train.csv", "--lambda", 0.5, "--model", "m.h5", "--kernel")
    error = trial(*fit, "precomputed(file=a.csv)", "--id", "dam,position", status=3).error
    assert "both column 1 (dam) of train.csv and column 2 (position)" in error and "by=dam" in error
    kernel = 'precomputed(file=a.csv,by=dam) + 2*precomputed(file=a.csv,by="position")'
    run = trial(*fit, kernel, ranks=ranks)
    assert "matched by id in column 2 (position)" in run.stderr and kernel in run.stderr
    run = trial("predict", "m.h5", "new.csv", ranks=4 - ranks)
    close(run.frame.prediction, ridge(KA + 2 * A[np.ix_(sires, sires)])[N:])


def test_two_relationship_matrices_match_by_family_and_individual(mercer):
    people = np.array([f"F{i // 3} {i % 3 + 1}" for i in range(23)])
    order = np.random.default_rng(1).permutation(23)
    for name, matrix, rows in ("a", A, np.arange(23)), ("b", B, order):
        np.savetxt(mercer.path(f"{name}.rel"), matrix[np.ix_(rows, rows)], delimiter="\t")
        mercer.write(f"{name}.rel.id", "\n".join(people[rows]) + "\n")
    records = "".join(f"{people[row]} {y}\n" for row, y in zip(OF[:N], Y, strict=False))
    mercer.write("y.phen", records)
    kernel = ("--kernel", "precomputed + precomputed(file=b.rel)")
    run = mercer("krr", "a.rel", "--target-file", "y.phen", *kernel, *RIDGE, ranks=3)
    alpha = np.linalg.solve((KA + KB)[:N, :N] + 0.5 * np.eye(N), Y[:N])
    close(run.frame.prediction, (A + B)[:, OF[:N]] @ alpha)

    mercer.write("t.txt", "FID IID y\n" + records)
    kernel = ("--id", "FID,IID", "--kernel", "precomputed(file=b.rel)")
    mercer("krr", "t.txt", *kernel, "--lambda", 0.5, "--model", "m.h5")
    mercer.write("new.txt", "FID IID\n" + "\n".join(people[OF[N:]]) + "\n")
    close(mercer("predict", "m.h5", "new.txt", ranks=2).frame.prediction, ridge(KB)[N:])


def test_new_groups_are_counted_and_misspelt_ones_refused(trial):
    kernel = ("--drop", "line", "--kernel", "rbf(l=2) + same(cols=[site])")
    trial("krr", "train.csv", *kernel, "--lambda", 0.5, "--model", "m.h5", ranks=3)
    RECORDS[N:].replace("7", "7.0").to_csv(trial.path("new.csv"), index=False)
    run = trial("predict", "m.h5", "new.csv", "--quiet", ranks=2)
    assert "predicts its effect as 0 (5 such cells" in run.stderr
    close(run.frame.prediction, ridge(RBF + SAME)[N:])
    assert not trial("predict", "m.h5", "train.csv", "--quiet").stderr
    RECORDS[N:].replace("north", "North").to_csv(trial.path("new.csv"), index=False)
    error = trial("predict", "m.h5", "new.csv", ranks=3, status=3).error
    assert (
        "'North' differs from the training rows' group 'north'" in error
        and "--exact-labels" in error
    )
    assert "(6 such cells" in trial("predict", "m.h5", "new.csv", "--exact-labels").stderr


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
    table[:20][["y"]].to_csv(mercer.path("t.csv"))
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
        ("precomputed(file=twice.csv)", (), 3, "the matrix twice.csv, rows 1 and 24: both have"),
        ("precomputed(file=skew.npy)", (), 3, "skew.npy is not symmetric"),
        ("precomputed(file=a.csv)", ("--test", "bare.csv"), 3, "bare.csv has no ids"),
        ("same(cols=[site])", ("--test", "bare.csv"), 3, "column 2 (site)"),
        ("same(cols=[y])", ("--target", "y"), 2, "which is a target"),
        ("precomputed(file=small.npy,by=line)", (), 3, "has no ids for by=line"),
        ("precomputed(file=a.csv,by=lines)", (), 2, "did you mean 'line'"),
        ("precomputed(file=hollow.npy)", (), 3, "hollow.npy has a zero diagonal"),
        ("same", (), 2, "same needs a column"),
        ("precomputed(file='a.csv)", (), 2, "never closed"),
        (MIXED, ("--out", "./a.csv"), 2, "would overwrite the input a.csv"),
        (MIXED, ("--dry-run", "--sbatch", "b.grm.id"), 2, "would overwrite the input b.grm.id"),
    ],
)
def test_refusals(trial, kernel, more, status, cause):
    trial.write("small.npy", np.eye(5))
    trial.write("hollow.npy", 1 - np.eye(N))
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
    fit = ("gp", "d.csv", "--kernel", "1*rbf(l=1) + 1*same(cols=[g])", "--noise", 0.3)
    error = mercer(*fit, role, "g", "--missing", "mean", status=3, ranks=2).error
    assert "line 4, column 2 (g): the value is missing" in error
