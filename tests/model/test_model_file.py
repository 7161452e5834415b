"""Saved models: their layout, old versions, and damage."""

import json
import resource
import signal
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from support.ridge_reference import rbf, smooth_table, solve_ridge

UNIT = ("--kernel", "rbf(l=1)", "--lambda", 0.1)
FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"


@pytest.fixture
def saved(mercer):
    x, y = smooth_table(203, targets=2)
    mercer.write("t.csv", np.hstack([x, y]), header=["a", "b", "c", "u", "v"])
    roles = ("--target", "u,v", "--intercept")
    mercer("krr", "t.csv", *UNIT, *roles, "--model", "m.h5", "--out", "fit.csv", ranks=3)
    return x, y


def test_h5py_reads_centres_in_input_order(mercer, saved):
    x, y = saved
    alpha, b = solve_ridge(rbf(x, x), y, 0.1, intercept=True)
    with h5py.File(mercer.path("m.h5")) as model:
        assert model.attrs["format_version"] == 2
        assert (model["centers"][()] == x).all()
        np.testing.assert_allclose(model["coefficients"], alpha, atol=1e-11)
        np.testing.assert_allclose(model["offsets"], b, atol=1e-11)
        assert json.loads(model["metadata"][0])["kernel"] == "rbf(l=1)"


@pytest.mark.parametrize("ranks", [1, 4])
def test_any_rank_count_predicts_from_it(mercer, saved, ranks):
    run = mercer("predict", "m.h5", "t.csv", ranks=ranks)
    assert run.stdout.startswith("prediction_u,prediction_v\n")
    np.testing.assert_allclose(run.table, mercer.read("fit.csv"), atol=1e-12)


def test_info_lists_the_model_and_its_coefficients(mercer, saved):
    x, y = saved
    run = mercer("info", "m.h5", "--coefficients", "c.csv", ranks=2)
    assert {"model: krr", "kernel: rbf(l=1)", "centres: 203"} <= set(run.stdout.splitlines())
    assert mercer.path("c.csv").read_text().startswith("a,b,c,alpha_u,alpha_v\n")
    alpha, _ = solve_ridge(rbf(x, x), y, 0.1, intercept=True)
    np.testing.assert_allclose(mercer.read("c.csv"), np.hstack([x, alpha]), atol=1e-11)


def test_sparse_centres_stay_sparse(mercer):
    mercer.write("t.svm", "1 5:1 900000:2\n2 5:2\n3\n4 7:1 800000:1\n")
    fitted = mercer("krr", "t.svm", *UNIT, "--model", "m.h5", "--out", "-", ranks=3)
    np.testing.assert_allclose(mercer("predict", "m.h5", "t.svm", ranks=2).table, fitted.table)
    with h5py.File(mercer.path("m.h5")) as model:
        assert list(model["centers/indptr"]) == [0, 2, 3, 3, 5]
        assert list(model["centers/data"]) == [1, 2, 2, 1, 1]


def test_damage_is_refused_or_harmless(mercer, saved):
    whole = mercer.path("m.h5").read_bytes()
    expected = mercer("predict", "m.h5", "t.csv").stdout
    # HDF5 1.10 itself leaks an object header that fails its checksum, which no caller can free.
    leaks = {"LSAN_OPTIONS": "suppressions=" + mercer.write("leaks.txt", "leak:libhdf5\n")}
    refused = 0
    for place in np.random.default_rng(0).integers(0, len(whole), 40):
        damaged = bytearray(whole)
        damaged[place] ^= 0x10
        mercer.write("bad.h5", bytes(damaged))
        run = mercer("predict", "bad.h5", "t.csv", status=(0, 3), env=leaks)
        assert run.stdout == expected if run.status == 0 else "bad.h5" in run.error
        assert run.status == 0 or run.stderr.count("\n") == 1, run.stderr
        refused += run.status == 3
    assert refused >= 20


@pytest.mark.parametrize("ranks", [1, 3])
def test_what_is_no_model_is_refused(mercer, saved, ranks):
    whole = mercer.path("m.h5").read_bytes()
    mercer.write("short.h5", whole[:-100])
    for name in ("newer.h5", "zero.h5", "lying.h5"):
        mercer.write(name, whole)
    with h5py.File(mercer.path("newer.h5"), "r+") as model:
        model.attrs["format_version"] = 99
    with h5py.File(mercer.path("zero.h5"), "r+") as model:
        model.attrs["format_version"] = 0
    with h5py.File(mercer.path("lying.h5"), "r+") as model:
        del model["centers"]
        model.create_dataset("centers", (10**9, 3), "f8", chunks=True)
    for name, words in [
        ("absent.h5", "cannot open"),
        ("t.csv", "not a model"),
        ("short.h5", "truncated"),
        ("newer.h5", "version 99"),
        ("zero.h5", "damaged"),
        ("lying.h5", "/centers"),
    ]:
        assert words in mercer("predict", name, "t.csv", status=3, ranks=ranks).error


def test_only_sparse_centres_have_entries_to_make_room_for(mercer, saved):
    expected = mercer("predict", "m.h5", "t.csv").stdout
    with h5py.File(mercer.path("m.h5"), "r+") as model:
        metadata = json.loads(model["metadata"][0]) | {"entries": 2**46}
        del model["metadata"]
        model["metadata"] = np.array([json.dumps(metadata).encode()])
    assert mercer("predict", "m.h5", "t.csv").stdout == expected


def test_a_failed_save_keeps_the_old_model(mercer, saved):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (8 << 20, 8 << 20))

    before = mercer.path("m.h5").read_bytes()
    mercer.write("wide.npy", np.hstack(smooth_table(300, features=4000)))
    run = mercer("krr", "wide.npy", *UNIT, "--model", "m.h5", status=5, preexec_fn=limit_file_size)
    assert "cannot write the model" in run.error
    assert mercer.path("m.h5").read_bytes() == before
    assert len(list(mercer.folder.iterdir())) == 4


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("models-*/*.h5")), ids=lambda path: path.stem)
def test_saved_models_of_every_version_predict_as_they_did(mercer, path):
    rows = path.with_name("new.svm" if path.stem == "sparse" else "new.csv")
    expected = mercer.frame(path.with_suffix(".out.csv"))
    # The rows of version 2 hold a -99.99, which only one model takes for a code.
    real = (
        ("--missing-code", "none")
        if path.parent.name == "models-2" and path.stem != "codes"
        else ()
    )
    pd.testing.assert_frame_equal(mercer("predict", path, rows, *real).frame, expected, rtol=1e-10)
