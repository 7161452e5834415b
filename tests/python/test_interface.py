"""What users hand over and get back: arrays, frames, scikit-learn's tools, files and errors."""

import inspect
import os
import pickle
import re
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import (
    cluster,
    decomposition,
    gaussian_process,
    kernel_ridge,
    linear_model,
    neighbors,
    svm,
)
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_diabetes
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process import kernels
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import mercer

ROOT = Path(__file__).resolve().parents[2]
ESTIMATORS = [kind for kind in map(vars(mercer).get, mercer.__all__) if hasattr(kind, "fit")]
WITH_MODELS = [kind for kind in ESTIMATORS if hasattr(kind, "save")]
PEERS = {
    name: getattr(module, name)
    for module in (cluster, decomposition, gaussian_process, kernel_ridge, neighbors, svm)
    for name in mercer.__all__
    if hasattr(module, name)
}


def failed_checks(estimator):
    if "on_fail" in inspect.signature(estimator_checks.check_estimator).parameters:
        results = estimator_checks.check_estimator(estimator, on_fail=None, on_skip=None)
        assert len(results) > 30
        return {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    failures = {}
    for instance, check in estimator_checks.check_estimator(estimator, generate_only=True):
        try:
            check(instance)
        except estimator_checks.SkipTest:
            pass
        except Exception as error:
            failures[check.func.__name__] = error
    return failures


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_check_estimator_fails_only_where_scikit_learn_does(kind):
    failures = failed_checks(kind())
    if kind is mercer.MercerDecomposition:
        # Until 1.6. It shuffles rows so symmetric that only their order can settle a sign.
        failures.pop("check_sample_weights_invariance", None)
    if kind.__name__ not in PEERS:
        # From 1.6. What is chosen from the rows tells a repeated row from a weighted one.
        written = {"gamma": 0.1, "alpha": 1.0, "delta": 1.0}
        told = kind(**{name: written[name] for name in written.keys() & kind().get_params()})
        for name in [name for name in failures if "sample_weight_equivalence" in name]:
            getattr(estimator_checks, name)(kind.__name__, told)
            del failures[name]
    if failures and kind.__name__ in PEERS:
        peer = PEERS[kind.__name__]()
        # Before 1.6, a class's known failures are among its tags, and skipped.
        known = {} if hasattr(peer, "__sklearn_tags__") else peer._get_tags()["_xfail_checks"]
        for name in known or failed_checks(peer):
            failures.pop(name, None)
    assert not failures


@pytest.mark.parametrize("name", PEERS)
def test_parameters_and_defaults_are_scikit_learns(name):
    ours = inspect.signature(getattr(mercer, name)).parameters
    for key, theirs in inspect.signature(PEERS[name]).parameters.items():
        assert ours[key].kind == theirs.kind, key
        assert theirs.default in (ours[key].default, "deprecated"), key
    assert "comm : an mpi4py" in getattr(mercer, name).__doc__


def ridge(**parameters):
    return mercer.KernelRidge(**{"alpha": 0.1, "kernel": "rbf", **parameters})


def misaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)


FORMS = {
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "misaligned": misaligned,
    "big-endian": lambda X: X.astype(">f8"),
    "float32": lambda X: X.astype(np.float32),
    "int8": lambda X: X.astype(np.int8),
    "object": lambda X: X.astype(object),
    "list": np.ndarray.tolist,
    "frame": lambda X: pd.DataFrame(X, columns=["y", "a,b", "2", "é"]).astype({"y": "Int64"}),
    "unnamed frame": pd.DataFrame,
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_array,
    "coo": sparse.coo_matrix,
    "unsorted csr": lambda X: sparse.csr_matrix(X[:, ::-1])[:, [3, 2, 1, 0]],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_array_gives_the_same(data, form):
    X, new = data.X.round(), data.new.round()
    expected = ridge().fit(X, data.y).predict(new)
    fitted = ridge().fit(FORMS[form](X), data.y)
    assert_allclose(fitted.predict(FORMS[form](new)), expected, atol=1e-12)


def test_kernels_name_a_frames_columns(data):
    frame = pd.DataFrame(data.X, columns=list("abcd"))
    fitted = ridge(kernel="rbf(l=1,cols=[c,a])").fit(frame, data.y)
    expected = ridge(gamma=0.5).fit(data.X[:, [2, 0]], data.y).predict(data.X[:, [2, 0]])
    assert_allclose(fitted.predict(frame), expected, atol=1e-12)
    with pytest.raises(ValueError, match="feature names"):
        fitted.predict(frame[list("dcba")])


@pytest.mark.parametrize("form", [np.ascontiguousarray, np.asfortranarray, pd.DataFrame])
def test_doubles_are_not_copied_in_python(form):
    X, y = form(np.random.default_rng(0).normal(size=(60, 10_000))), np.arange(60.0)
    tracemalloc.start()
    ridge().fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.3 * 8 * X.size


@pytest.mark.parametrize(
    "labels",
    [
        ["b", "B", "é, a=1"],
        ["10", "9", "09"],
        ["NA", "", "x"],
        ["true", "false", "x"],
        ["10", "9", "x"],
        [" x", "x", "x "],
        [10, -9, 2**60],
        [10, -9, 100],
        [True, False, True],
        [2.0, -1.0, 30.0],
    ],
    ids=str,
)
def test_labels_come_back_as_they_were(data, labels):
    indices = np.digitize(data.y, [-0.4, 0.4])
    y = np.array(labels)[indices]
    weights = {labels[0]: 2}
    ours = mercer.SVC(C=10, class_weight=weights).fit(data.X, y)
    # scikit-learn 1.9 takes the label "10" in class_weight for a number, and then cannot find it.
    theirs = svm.SVC(C=10).fit(data.X, y, sample_weight=1 + (y == labels[0]))
    assert_array_equal(ours.classes_, theirs.classes_)
    assert_array_equal(ours.predict(data.new), theirs.predict(data.new))
    assert ours.predict(data.new).dtype == y.dtype


def test_pipeline_in_a_parallel_search(data):
    def search(kind, jobs):
        pipeline = make_pipeline(StandardScaler(), kind(kernel="rbf"))
        grid = {"kernelridge__alpha": [0.01, 1], "kernelridge__gamma": [0.1, 1]}
        return GridSearchCV(pipeline, grid, cv=3, n_jobs=jobs, error_score="raise")

    ours = search(mercer.KernelRidge, 2).fit(data.X, data.y)
    theirs = search(kernel_ridge.KernelRidge, 1).fit(data.X, data.y)
    assert_allclose(*(s.cv_results_["mean_test_score"] for s in (ours, theirs)), atol=1e-8)


def test_cross_validation_cuts_a_precomputed_matrix(data):
    ours = cross_val_predict(ridge(kernel="precomputed"), data.X @ data.X.T, data.y)
    assert_allclose(ours, cross_val_predict(ridge(kernel="linear"), data.X, data.y), atol=1e-9)


def outputs(estimator, X):
    name = next(
        name
        for name in ("decision_function", "transform", "predict", "score_samples")
        if hasattr(estimator, name)
    )
    return getattr(estimator, name)(X)


@pytest.mark.parametrize("kind", WITH_MODELS)
def test_pickles_and_files_predict_the_same(data, tmp_path, kind):
    fitted = kind(standardize=True, **({"n_components": 3} if kind is mercer.KernelPCA else {}))
    fitted.fit(data.X, data.three if is_classifier(fitted) else data.y)
    fitted.save(tmp_path / "m.h5")
    for copy in pickle.loads(pickle.dumps(fitted)), mercer.load(tmp_path / "m.h5"):
        assert_allclose(outputs(copy, data.new), outputs(fitted, data.new), atol=1e-12)
        assert_array_equal(getattr(copy, "classes_", 0), getattr(fitted, "classes_", 0))
        refitted = clone(copy).fit(data.X, data.three if is_classifier(fitted) else data.y)
        assert_allclose(outputs(refitted, data.new), outputs(fitted, data.new), atol=1e-6)


def test_the_command_reads_a_saved_model(data, command, tmp_path):
    frame = pd.DataFrame(data.X, columns=list("abcd"))
    fitted = mercer.SVC().fit(frame, pd.Series(data.three, name="level"))
    fitted.save(tmp_path / "m.h5")
    frame[list("dcba")].to_csv(tmp_path / "new.csv", index=False)
    assert command("predict", "m.h5", "new.csv").split()[1:] == list(fitted.predict(frame))


def test_a_model_of_the_command_takes_a_frame_as_it_takes_a_file(data, command, tmp_path):
    frame = pd.DataFrame({"name": [f"r{i}" for i in range(90)], "x": data.X[:, 0]})
    frame["day"] = pd.date_range("2020-01-01", periods=90, freq="36h")
    frame["kind"], frame["y"] = data.three, data.y
    frame.to_csv(tmp_path / "train.csv", index=False)
    roles = "--id", "name", "--one-hot", "kind", "--standardize"
    command("gp", "train.csv", *roles, "--noise", 0.1, "--model", "m.h5", "--out", "p.csv")
    expected = pd.read_csv(tmp_path / "p.csv")[["prediction", "std"]].T
    loaded = mercer.load(tmp_path / "m.h5")
    assert_allclose(loaded.predict(frame.iloc[:, ::-1], return_std=True), expected, atol=1e-9)


def test_the_commands_options_are_parameters(data, tmp_path):
    exact = ridge().fit(data.X, data.y)
    by_cg = ridge(solver="cg", tolerance=1e-10, memory="1G", threads=1).fit(data.X, data.y)
    assert by_cg.report_["solver"] == "cg"
    assert_allclose(by_cg.dual_coef_, exact.dual_coef_, atol=1e-7)
    assert np.count_nonzero(ridge(centers=20).fit(data.X, data.y).dual_coef_) == 20
    assert np.count_nonzero(ridge(options={"train_rows": 30}).fit(data.X, data.y).dual_coef_) == 30
    np.save(tmp_path / "a.npy", np.c_[data.X, data.y])
    report = mercer.run("krr", tmp_path / "a.npy", kernel=exact.kernel_, lambda_=0.1)
    assert report["rkhs_norm"] == pytest.approx(exact.report_["rkhs_norm"])


@pytest.mark.parametrize("kind", [kind for kind in ESTIMATORS if hasattr(kind, "optimize")])
def test_optimize_moves_the_kernel(data, kind):
    start = kind(kernel="rbf(l=0.4)", folds=3)
    X, y = data.X[:45], (data.two if is_classifier(start) else data.y)[:45]
    tuned = clone(start).set_params(optimize=True, options={"tune_steps": 8}).fit(X, y)
    assert tuned.kernel_ != "rbf(l=0.4)"
    assert any(key.startswith("cv_") for key in tuned.report_)


@pytest.mark.parametrize(
    ("estimator", "error", "words"),
    [
        (ridge(kernel="rbff"), ValueError, "rbff"),
        (ridge(alpha=-1), ValueError, "`alpha`"),
        (ridge(options={"colour": 1}), ValueError, "colour"),
        (ridge(memory="1M"), MemoryError, "`memory`"),
        (ridge(memory=2**21), MemoryError, "allows 2.* MiB"),
        (ridge(kernel="linear", alpha=0), np.linalg.LinAlgError, "`alpha`"),
        (ridge(kernel="matern", gamma=2), ValueError, "gamma belongs"),
        (ridge(kernel=np.dot), ValueError, "not supported"),
        (ridge(alpha=[1, 2]), ValueError, "not supported"),
        (ridge(comm="world"), TypeError, "mpi4py"),
        (mercer.SVR(C=0), ValueError, "`C`"),
        (mercer.SVC(), ValueError, "Unknown label type"),
        (mercer.KernelDensity(kernel="tophat"), ValueError, "not supported"),
        (mercer.SpectralClustering(assign_labels="discretize"), ValueError, "not supported"),
        (mercer.GaussianProcessRegressor(optimizer=min), ValueError, "not supported"),
        (mercer.GaussianProcessRegressor(kernels.PairwiseKernel()), ValueError, "not supported"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_are_exceptions(data, capfd, estimator, error, words):
    with pytest.raises(error, match=words):
        estimator.fit(data.X, data.y)
    assert capfd.readouterr() == ("", "")


def test_a_failed_fit_leaves_no_model(data, tmp_path):
    fitted = ridge().fit(data.X, data.y)
    with pytest.raises(OSError, match="nowhere"):
        fitted.save(tmp_path / "nowhere" / "m.h5")
    with pytest.raises(FileNotFoundError):
        mercer.load(tmp_path / "m.h5")
    with pytest.raises(ValueError, match="NaN"):
        fitted.fit(data.X * np.nan, data.y)
    with pytest.raises(NotFittedError):
        fitted.predict(data.new)


def test_warnings_and_progress(data, capfd):
    with pytest.warns(mercer.MercerWarning, match="threads share") as caught:
        ridge(threads=1 + len(os.sched_getaffinity(0))).fit(data.X, data.y)
    assert caught[0].filename == __file__
    assert capfd.readouterr() == ("", "")
    ridge(verbose=True).fit(data.X, data.y)
    assert re.search(r"factoring: \d+%", capfd.readouterr().err)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_examples_run(page, tmp_path, monkeypatch):
    """That for several ranks is run with theirs."""
    blocks = re.findall(r"(?s)```python\n(.*?)```", (ROOT / page).read_text())
    X, y = load_diabetes(return_X_y=True)
    names = {"X": X, "y": y, "X_new": X[:3]} if page == "README.md" else {}
    monkeypatch.chdir(tmp_path)
    assert blocks
    for block in blocks:
        if "mpi4py" not in block:
            exec(block, names)


def test_a_refit_keeps_no_earlier_likelihood():
    x = np.linspace(0, 3, 20)[:, None]
    gp = mercer.GaussianProcessRegressor(kernels.RBF(), alpha=0.1, optimizer=None)
    assert np.isfinite(gp.fit(x, np.sin(x[:, 0])).log_marginal_likelihood_value_)
    gp.set_params(mean_only=True, solver="cg").fit(x, np.sin(x[:, 0]))
    assert not hasattr(gp, "log_marginal_likelihood_value_")


def test_a_kernel_matrix_refuses_frames_in_another_order():
    frame = pd.DataFrame(np.eye(2), columns=["a", "b"])
    with pytest.raises(ValueError, match="same order"):
        mercer.kernel_matrix(frame, frame[["b", "a"]], kernel="rbf(l=1)")


def test_a_search_warns_only_of_the_fit_that_it_keeps(data):
    """Each of its fits would say so."""
    crowded = 1 + len(os.sched_getaffinity(0))
    kernel = kernels.RBF() + kernels.WhiteKernel()
    gp = mercer.GaussianProcessRegressor(kernel, n_restarts_optimizer=1, threads=crowded)
    with pytest.warns(mercer.MercerWarning) as caught:
        gp.fit(data.X[:20], data.y[:20])
    assert sum("threads share" in str(warning.message) for warning in caught) == 1


@pytest.mark.filterwarnings("ignore::mercer.MercerWarning")
@pytest.mark.parametrize("kernel", [kernels.RBF(), "rbf(l=1)"])
@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_an_advised_alpha_is_in_the_normalised_units(data, kernel, scale):
    X, y = np.repeat(data.X[:45], 2, axis=0), scale * data.y
    gp = mercer.GaussianProcessRegressor(kernel, alpha=1e-14, normalize_y=True)
    with pytest.raises(np.linalg.LinAlgError) as refusal:
        gp.set_params(optimizer=None).fit(X, y)
    advised = float(re.search(r"`alpha` (\S+)", str(refusal.value))[1])
    found = gp.set_params(alpha=advised).fit(X, y).predict(X[::2])
    assert_allclose(found, y.reshape(45, 2).mean(axis=1), atol=1e-3 * scale)


def test_the_advice_on_error_bars_suits_a_kernel_object(data):
    gp = mercer.GaussianProcessRegressor(kernels.RBF(), alpha=0.01, optimizer=None)
    with pytest.warns(mercer.MercerWarning, match="too wide.*ConstantKernel"):
        gp.fit(data.X, data.y / 100)


def test_the_advice_for_a_kernel_object_names_alpha(data):
    X = np.repeat(data.X[:45], 2, axis=0)
    gp = mercer.GaussianProcessRegressor(kernels.RBF(), alpha=1e-14, optimizer=None)
    with pytest.raises(np.linalg.LinAlgError, match="`alpha`") as refusal:
        gp.fit(X, data.y)
    advised = float(re.search(r"`alpha` (\S+)", str(refusal.value))[1])
    means = data.y.reshape(45, 2).mean(axis=1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", mercer.MercerWarning)
        assert_allclose(
            gp.set_params(alpha=advised).fit(X, data.y).predict(X[::2]), means, atol=1e-3
        )


@pytest.mark.filterwarnings("ignore::mercer.MercerWarning")
def test_folds_do_not_score_restarts_that_they_cannot_repeat(data):
    kernel = kernels.RBF() + kernels.WhiteKernel()
    gp = mercer.GaussianProcessRegressor(kernel, folds=3, n_restarts_optimizer=1)
    with pytest.raises(ValueError, match="tune_once=True"):
        gp.fit(data.X, data.y)
    assert "cv_rmse" in gp.set_params(tune_once=True).fit(data.X, data.y).report_


@pytest.mark.filterwarnings("ignore::mercer.MercerWarning")
def test_folds_repeat_a_search_that_reaches_a_bound(data):
    kernel = kernels.RBF(50, (40, 60)) + kernels.WhiteKernel()
    gp = mercer.GaussianProcessRegressor(kernel, folds=3).fit(data.X, data.y)
    assert gp.kernel_.k1.length_scale == 40
    assert gp.report_["on_bounds"] == [
        {"parameter": "l of rbf", "bound": "lower", "value": 40, "term": 1}
    ]
    assert "cv_rmse" in gp.report_


def test_ridge_leaves_out_single_rows_though_some_are_identical(data):
    X, y = np.tile(data.X[:30], (2, 1)), np.tile(data.y[:30], 2)
    ours = mercer.KernelRidgeCV(
        [0.1, 10, 1000], kernel="linear", standardize=False, intercept=False
    )
    ours.fit(X, y)
    theirs = linear_model.RidgeCV([0.1, 10, 1000], fit_intercept=False).fit(X, y)
    assert_allclose([ours.alpha_, ours.best_score_], [theirs.alpha_, theirs.best_score_])


def test_the_default_gamma_passes_over_missing_values(data):
    X = np.where(data.X > 1.5, np.nan, data.X)
    fitted = mercer.SVR(options={"missing": "mean"}).fit(X, data.y)
    expected = clone(fitted).set_params(gamma=1 / (4 * np.nanvar(X))).fit(X, data.y)
    assert_allclose(fitted.predict(data.new), expected.predict(data.new), atol=1e-9)
