"""Data is read whole or refused, no input is overwritten, and no text drives the terminal."""

import gzip
import os
import pty

import h5py
import numpy as np
import pytest

ROWS = np.random.default_rng(0).normal(size=(30, 3))
FIT = ("--kernel", "rbf(l=1)", "--lambda", 0.1, "--out", "-")
on_ranks = pytest.mark.parametrize("ranks", [1, 3])


def gram(a, b):
    return np.exp(-0.5 * ((a[:, None, :2] - b[None, :, :2]) ** 2).sum(axis=2))


def assert_fitted(run, test=ROWS):
    alpha = np.linalg.solve(gram(ROWS, ROWS) + 0.1 * np.eye(len(ROWS)), ROWS[:, 2])
    np.testing.assert_allclose(run.table[:, 0], gram(test, ROWS) @ alpha, atol=1e-9)


def text(rows):
    return "".join(",".join(f"{value:.17g}" for value in row) + "\n" for row in rows).encode()


FIRST, SECOND = gzip.compress(text(ROWS[:20])), gzip.compress(text(ROWS[20:]))


@pytest.mark.parametrize(
    ("rest", "cause", "ranks"),
    [
        (text(ROWS[20:]), "goes on after its gzip data", 1),
        (text(ROWS[20:]), f"from byte {len(FIRST) + 1}", 3),
        (b"X" + SECOND[1:], "goes on after", 1),
        (SECOND[:1], "goes on after", 1),
        (bytes(100_000) + SECOND, "goes on after", 1),
        (SECOND[:-3], "truncated gzip", 1),
        (SECOND[:-8] + bytes(8), "damaged gzip", 3),
    ],
    ids=["plain", "where", "signature", "one byte", "hole", "cut", "checksum"],
)
def test_gzip_that_is_not_whole(mercer, rest, cause, ranks):
    assert (
        cause
        in mercer("krr", mercer.write("d.gz", FIRST + rest), *FIT, ranks=ranks, status=3).error
    )


def test_gzip_members_and_padding(mercer):
    mercer.write("d.gz", FIRST + gzip.compress(b"") + SECOND + bytes(100_000))
    assert_fitted(mercer("krr", "d.gz", *FIT))


@pytest.mark.parametrize("end", [65535, 65536, 65537])
def test_gzip_member_that_ends_with_a_read(mercer, end):
    name = b"n" * (end - len(FIRST) - 1) + b"\0"
    mercer.write("d.gz", FIRST[:3] + b"\x08" + FIRST[4:10] + name + FIRST[10:] + SECOND)
    assert_fitted(mercer("krr", "d.gz", *FIT))


def write_chunks(path, rows, written, **options):
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("x", rows.shape, "f8", chunks=(7, 2), **options)
        dataset[written] = rows[written]


@pytest.mark.parametrize(
    ("written", "where", "compression", "ranks"),
    [
        (np.s_[:14], "row 15, column 1", None, 1),
        (np.s_[:28], "row 29, column 1", "gzip", 3),
        (np.s_[:, :2], "row 1, column 3", "gzip", 1),
    ],
)
def test_unwritten_chunks(mercer, written, where, compression, ranks):
    write_chunks(mercer.path("d.h5"), ROWS, written, compression=compression)
    assert f"{where} was never written" in mercer("krr", "d.h5", *FIT, ranks=ranks, status=3).error


def test_unwritten_chunks_of_a_kernel_matrix(mercer):
    write_chunks(mercer.path("k.h5"), gram(ROWS, ROWS), np.s_[:14, :14])
    run = mercer("psd", "k.h5", "--kernel", "precomputed", ranks=3, status=3)
    assert "never written" in run.error


def test_unwritten_chunks_of_nan_are_missing(mercer):
    write_chunks(mercer.path("d.h5"), ROWS, np.s_[:14], fillvalue=np.nan)
    assert mercer("krr", "d.h5", *FIT, "--missing", "drop", "--report", "r.json").report["n"] == 14


def write_virtual(mercer, parts="ab"):
    mercer.path("sub").mkdir()
    layout = h5py.VirtualLayout(ROWS.shape, "f8")
    for name, span in zip(parts, (np.s_[:15], np.s_[15:]), strict=False):
        write_chunks(mercer.path(f"sub/{name}.h5"), ROWS[span], np.s_[:])
        layout[span] = h5py.VirtualSource(f"{name}.h5", "x", (15, 3))
    with h5py.File(mercer.path("sub/v.h5"), "w") as file:
        file.create_virtual_dataset("x", layout)
    return "sub/v.h5"


@on_ranks
def test_virtual_sources(mercer, ranks):
    path = write_virtual(mercer)
    assert_fitted(mercer("krr", path, *FIT, ranks=ranks))
    write_chunks(mercer.path("sub/b.h5"), ROWS[15:], np.s_[:7])
    assert "b.h5:x is incomplete" in mercer("krr", path, *FIT, ranks=ranks, status=3).error
    mercer.path("sub/b.h5").unlink()
    assert "b.h5:x is missing" in mercer("krr", path, *FIT, ranks=ranks, status=3).error


def test_virtual_source_found_by_prefix(mercer):
    path = write_virtual(mercer)
    mercer.path("far").mkdir()
    mercer.path("sub/b.h5").rename(mercer.path("far/b.h5"))
    assert_fitted(mercer("krr", path, *FIT, env={"HDF5_VDS_PREFIX": mercer.path("far")}))


def test_virtual_entries_without_a_source(mercer):
    assert "45 of its 90" in mercer("krr", write_virtual(mercer, "a"), *FIT, status=3).error


def test_short_raw_file(mercer):
    with h5py.File(mercer.path("d.h5"), "w") as file:
        file.create_dataset("x", ROWS.shape, "f8", external=[("raw", 0, ROWS.nbytes)])
    mercer.write("raw", ROWS.tobytes())
    assert_fitted(mercer("krr", "d.h5", *FIT))
    mercer.write("raw", ROWS[:20].tobytes())
    assert "raw, which is truncated" in mercer("krr", "d.h5", *FIT, status=3).error


@pytest.mark.parametrize(
    ("size", "chunks", "ranks"), [(512, None, 1), (1024, None, 3), (1 << 16, (7, 2), 1)]
)
def test_user_block(mercer, size, chunks, ranks):
    with h5py.File(mercer.path("d.dat"), "w", userblock_size=size) as file:
        file.create_dataset("x", data=ROWS, chunks=chunks)
    assert_fitted(mercer("krr", "d.dat", *FIT, ranks=ranks))


@pytest.mark.parametrize(
    ("part", "path"), [("file", "d.h5"), ("layout", "d.h5"), ("layout", "d.h5:/x")]
)
def test_newer_library(mercer, part, path):
    with h5py.File(mercer.path("d.h5"), "w", libver="earliest") as file:
        offset = file.create_dataset("x", data=ROWS).id.get_offset()
    content = bytearray(mercer.path("d.h5").read_bytes())
    content[8 if part == "file" else content.index(b"\3\1" + offset.to_bytes(8, "little"))] = 9
    mercer.write("d.h5", bytes(content))
    assert "newer HDF5 library" in mercer("krr", path, *FIT, status=3).error


def write_matlab(mercer, name, matrix):
    with h5py.File(mercer.path(name), "w", userblock_size=512) as file:
        file.create_dataset("D", data=matrix.T, chunks=True).attrs["MATLAB_class"] = b"double"
    return name


@on_ranks
def test_matlab(mercer, ranks):
    write_matlab(mercer, "d.mat", ROWS)
    run = mercer("krr", "d.mat", *FIT, ranks=ranks)
    assert_fitted(run)
    assert "warning" not in run.stderr
    run = mercer("krr", "d.mat", *FIT, "--transpose", ranks=ranks, status=2)
    assert "leave --transpose out" in run.error
    wide = write_matlab(mercer, "t.mat", ROWS[:1, :2])
    assert_fitted(mercer("krr", "d.mat", *FIT, "--test", wide, ranks=ranks), ROWS[:1])


def test_transpose_and_target_files(mercer):
    mercer.write("x.npy", ROWS[:, :2].T)
    y = ROWS[:, 2:]
    for name in (
        write_matlab(mercer, "y.mat", y),
        write_matlab(mercer, "row.mat", y.T),
        mercer.write("y.npy", y),
        mercer.write("y.csv", y),
    ):
        assert_fitted(mercer("krr", "x.npy", *FIT, "--transpose", "--target-file", name))


@pytest.mark.parametrize(("order", "ranks"), [("C", 3), ("F", 1)])
def test_transpose_test_file_and_predict(mercer, order, ranks):
    test = ROWS[:7] + 0.5
    mercer.write("d.npy", ROWS.T.copy(order))
    mercer.write("t.npy", test.T.copy(order))
    fit = ("krr", "d.npy", *FIT, "--transpose", "--test", "t.npy", "--model", "m.h5")
    assert_fitted(mercer(*fit, ranks=ranks), test)
    assert_fitted(mercer("predict", "m.h5", "t.npy", "--transpose", ranks=ranks), test)


def test_transpose_refuses_text(mercer):
    run = mercer("krr", mercer.write("d.csv", ROWS.T), *FIT, "--transpose", ranks=3, status=2)
    assert "save it as .npy" in run.error


def skip_unless_seen_through(mercer, ranks):
    if ranks > 1 and "Open MPI" not in mercer("info").stdout:
        pytest.skip("only Open MPI's launcher is seen through")


@on_ranks
def test_redirected_input_is_spared(mercer, ranks):
    skip_unless_seen_through(mercer, ranks)
    path = mercer.path(mercer.write("e.csv", text(ROWS)))
    fit = ("krr", *FIT[:-1])
    with path.open() as source, path.open("a") as end:
        for process in (
            mercer.start(*fit, "e.csv", "-", stdin=source, ranks=ranks),
            mercer.start(*fit, "-", "e.csv", stdout=end, ranks=ranks),
        ):
            assert "would overwrite" in process.communicate(timeout=120)[1]
            assert process.returncode == 2
    assert path.read_bytes() == text(ROWS)


@on_ranks
def test_matrix_of_a_model_is_spared(mercer, ranks):
    matrix = gram(ROWS, ROWS)
    mercer.write("k.npy", matrix)
    mercer.write("t.npy", matrix[:4])
    mercer.write("y.npy", ROWS[:, 2])
    fit = ("gp", "k.npy", "--kernel", "precomputed", "--target-file", "y.npy")
    mercer(*fit, "--noise", 1, "--model", "m.h5")
    for command in (
        ("predict", "m.h5", "t.npy", "--mean-only", "--out"),
        ("info", "m.h5", "--coefficients"),
    ):
        assert "the model m.h5 needs" in mercer(*command, "k.npy", ranks=ranks, status=2).error
    mercer.path("k.json").symlink_to("k.npy")
    run = mercer("inner", "m.h5", "m.h5", "--report", "k.json", ranks=ranks, status=2)
    assert "the model m.h5 needs" in run.error
    np.testing.assert_array_equal(mercer.read("k.npy"), matrix)


def test_ids_of_a_matrix_are_spared(mercer):
    mercer.write("g.grm.bin", np.float32([1, 0, 1]).tobytes())
    mercer.write("g.grm.id", "a a\nb b\n")
    run = mercer("kpca", "g.grm.bin", "--kernel", "precomputed", "--out", "g.grm.id", status=2)
    assert "would overwrite the input g.grm.id" in run.error


LABELS = "x,y\n" + "0,é\x1b[2J\n1,b\x9b\x07\n" * 3
CLASSIFY = ("svc", "d.csv", "--kernel", "linear")


def test_messages_are_escaped(mercer):
    mercer.write("d.csv", LABELS)
    runs = [
        mercer(*CLASSIFY, "--model", "m.h5", "--out", "p.csv"),
        mercer("info", "m.h5"),
        mercer("krr", "d.csv", *FIT, ranks=3, status=3),
        mercer("krr", "no\x1b\nfile", *FIT, status=3),
        mercer("krr", "-x\x1b", status=2),
    ]
    for run in runs:
        shown = run.stdout + run.stderr
        assert "\\x1b" in shown
        assert not set(shown) & set("\x1b\x9b\x07")
    assert "no\\x1b\\x0afile" in runs[3].error
    assert "é\x1b[2J" in mercer.path("p.csv").read_text("utf-8")


@on_ranks
def test_only_a_table_on_a_terminal_is_escaped(mercer, ranks):
    skip_unless_seen_through(mercer, ranks)
    mercer.write("d.csv", LABELS)
    screen, terminal = pty.openpty()
    mercer.start(*CLASSIFY, "--out", "-", stdout=terminal, ranks=ranks).communicate(timeout=120)
    os.close(terminal)
    shown = os.read(screen, 4096).decode()
    os.close(screen)
    assert "é\\x1b[2J" in shown
    assert "\x1b" not in shown
    assert "é\x1b[2J" in mercer(*CLASSIFY, "--out", "-", ranks=ranks).stdout
