"""`load` gives back the estimator that was saved, for seeded draws of every class's parameters."""

import json
import pickle
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import gaussian_process
from sklearn.base import is_classifier
from sklearn.gaussian_process import kernels
from sklearn.model_selection import KFold, PredefinedSplit, RepeatedKFold

import mercer

pytestmark = pytest.mark.filterwarnings("ignore::mercer.MercerWarning")

TESTS = Path(__file__).resolve().parents[1]
GP = mercer.GaussianProcessRegressor
ROWS, DRAWS = 48, 12
RNG = np.random.default_rng(1)
X, NEW = RNG.normal(size=(ROWS, 3)), RNG.normal(size=(25, 3))
X[RNG.random(X.shape) < 0.15] = 0
Y = np.sin(X[:, 0]) + X[:, 1] / 2 + 0.3 * RNG.normal(size=ROWS)
LEVEL = np.argsort(np.argsort(Y)) * 4 // ROWS
NOISES = RNG.uniform(0.1, 0.3, ROWS)
WEIGHTS = RNG.uniform(0.5, 2, ROWS) * (np.arange(ROWS) % 7 != 3)

# Each list has alternatives, of which a draw takes one. Together they name every parameter.
COMMON = [
    [{}, {"standardize": True}],
    [{}, {"memory": "2G", "threads": 1, "device": "cpu"}, {"memory": 2**31, "verbose": 0}],
    [{}, {"random_state": np.int64(3)}, {"random_state": np.random.RandomState(2)}],
    [{}, {"options": {"block": 16}}],
]
KERNEL = [
    {},
    {"kernel": "rbf", "gamma": np.float32(0.5)},
    {"kernel": "poly", "degree": 2, "coef0": 1.5, "gamma": 0.2},
    {"kernel": "matern(nu=2.5)"},
    {"kernel": "rbf(l=1,cols=[3,1])"},
    {"kernel": "precomputed", "standardize": False},
]
SMOOTH = [{"kernel": "rbf"}, {"kernel": "matern(nu=2.5)"}]
CG = {"solver": "cg", "tolerance": 1e-9, "max_iterations": 500, "preconditioner": "low-rank"}
TUNING = [{}, {}, {"folds": 3}, {"folds": 3, "tune_once": True}]
TUNED = {"kernel": "rbf", "gamma": 0.3, "optimize": True, "options": {"tune_steps": 4}}
MACHINE = [{}, {"tol": 1e-5, "max_iter": 10**6, "shrinking": False, "cache_size": 50}]
RIDGE = [{}, {"intercept": True}]
CENTERS = {"kernel": "rbf", "centers": 15}
WHITE = kernels.WhiteKernel(0.3, "fixed")
CHOICES = {
    mercer.KernelRidge: [
        [*KERNEL, CG, CENTERS, TUNED, {"options": {"train_rows": 30}}],
        [{"alpha": 0.3}, {"alpha": np.array([0.2]), "kernel_params": {}}],
        RIDGE,
        TUNING,
    ],
    mercer.KernelRidgeCV: [
        [*KERNEL, CENTERS, TUNED],
        [{}, {"alphas": (0.1, 1.0)}, {"alphas": range(1, 4)}, {"alphas": np.logspace(-2, 0, 3)}],
        [
            {"solver": None, "tolerance": None, "max_iterations": None, "preconditioner": None},
            {"folds": 4, "tune_once": False},
            {"cv": KFold(3, shuffle=True, random_state=1)},
            {"cv": PredefinedSplit(np.arange(ROWS) % 3)},
            {"cv": list(KFold(3).split(X))},
        ],
        RIDGE,
    ],
    mercer.KernelRidgeClassifier: [
        [*KERNEL, CG, CENTERS, TUNED],
        [{}, {"alpha": 0.1}],
        RIDGE,
        TUNING,
    ],
    GP: [
        [
            {"alpha": 0.1, "copy_X_train": False, "n_targets": None},
            {"kernel": 2.0 * kernels.RBF([1.0, 2.0, 3.0]) + WHITE, "optimizer": None},
            {
                "kernel": kernels.Matern(nu=np.inf) + kernels.WhiteKernel(),
                "n_restarts_optimizer": 1,
            },
            {"kernel": kernels.DotProduct() ** 2 + WHITE, "optimizer": None, "folds": 3},
            {"kernel": kernels.RationalQuadratic(), "alpha": NOISES, "optimizer": None},
            {"kernel": kernels.RBF(), "alpha": pd.Series(NOISES, name="v"), "optimizer": None},
            {
                "kernel": "matern(nu=1.5)",
                "noise": "auto",
                "mean": "constant",
                "folds": 3,
                "tune_once": True,
            },
            {"kernel": "rbf(l=1)", "noise": "auto", "separate": True},
            {"kernel": "rbf(l=1)", "noise": 0.1, "optimizer": None, "fit_amplitude": True},
            {"kernel": "matern(l=1)", "noise": 0.1, "optimizer": None, "neighbors": 6},
            {"kernel": "rbf(l=1)", "alpha": 0.1, "neighbors": 6, "exact_mean": True},
            {"kernel": "rbf(l=1)", "noise": 0.1, "optimizer": None, "mean_only": True, **CG},
        ],
        [{}, {"normalize_y": True}],
    ],
    mercer.SVC: [
        [*KERNEL, TUNED],
        [{}, {"C": 5, "probability": True}],
        [{}, {"class_weight": "balanced"}, {"class_weight": "of the first"}],
        [{}, {"break_ties": True}, {"decision_function_shape": "ovo"}],
        MACHINE,
        TUNING,
    ],
    mercer.SVR: [
        [*KERNEL, TUNED, {"kernel": "linear"}],
        [{}, {"C": 3.0, "epsilon": 0.3}],
        MACHINE,
        TUNING,
    ],
    mercer.OneClassSVM: [[*KERNEL, {"gamma": "auto"}], [{}, {"nu": 0.2}], MACHINE],
    mercer.KernelLogisticRegression: [
        [*KERNEL, CG | {"preconditioner": None}, TUNED],
        [{}, {"alpha": 0.1}],
        TUNING,
    ],
    mercer.KernelHuberRegressor: [[*KERNEL, CG, TUNED], [{}, {"alpha": 0.1, "delta": 0.3}], TUNING],
    mercer.KernelQuantileRegressor: [
        [*KERNEL, TUNED],
        [{}, {"alpha": [0.1, 1], "tau": 0.8}, {"tolerance": 1e-5, "max_iterations": 10**6}],
        TUNING,
    ],
    mercer.KernelDiscriminantAnalysis: [
        [*KERNEL, CG, TUNED],
        [{}, {"alpha": 0.1, "n_components": 1}],
        TUNING,
    ],
    mercer.KernelPCA: [
        [*KERNEL, *({**k, "fit_inverse_transform": True, "alpha": 0.1} for k in SMOOTH)],
        [
            {"kernel_params": None, "iterated_power": 3, "copy_X": False, "n_jobs": 2},
            {"n_components": 5, "remove_zero_eig": True, "solver": "dense"},
            {"n_components": 2, "eigen_solver": "arpack", "tol": 1e-9, "max_iter": 1000},
        ],
    ],
    mercer.MercerDecomposition: [
        [*KERNEL, {"kernel": "linear"}],
        [
            {},
            {"n_components": None},
            {"n_components": 2, "eigenfunctions": True},
            {"n_components": 2, "solver": "krylov", "tolerance": 1e-9, "max_iterations": 1000},
        ],
    ],
    mercer.KernelDensity: [
        [{}, {"bandwidth": 0.4}, {"bandwidth": "scott"}, {"bandwidth": "silverman"}],
        [
            {"kernel": "gaussian", "metric": "l2", "metric_params": {}},
            {"algorithm": "kd_tree", "atol": 1, "rtol": 1, "breadth_first": False, "leaf_size": 5},
        ],
    ],
}
LABELS = [
    np.array([False, True, True, False]),
    np.array([-3, 7, 100, 8], np.int16),
    np.array([2.0, -1.0, 30.0, 2.0]),
    np.array(["low", "mid", "élevé", "top"]),
    np.array(["b", "a", "c", "d"], object),
    np.array(["0", "1", "2", "3"], object),
]
METHODS = [
    ("predict", {}),
    ("predict", {"return_std": True}),
    ("predict", {"return_cov": True}),
    ("decision_function", {}),
    ("predict_proba", {}),
    ("predict_log_proba", {}),
    ("score_samples", {}),
    ("transform", {}),
]


def through_file(estimator):
    estimator.save("m.h5")
    return mercer.load("m.h5")


def assert_same(loaded, saved, what, tolerance=0):
    assert type(loaded) is type(saved), what
    if isinstance(saved, dict):
        assert list(loaded) == list(saved), what
        assert_same(list(loaded.values()), list(saved.values()), what, tolerance)
    elif isinstance(saved, list | tuple):
        for pair in zip(loaded, saved, strict=True):
            assert_same(*pair, what, tolerance)
    elif sparse.issparse(saved):
        assert_same(loaded.toarray(), saved.toarray(), what, tolerance)
    elif isinstance(saved, np.ndarray | np.generic | float | pd.Series | pd.DataFrame):
        loaded, saved = np.asarray(loaded), np.asarray(saved)
        assert (loaded.dtype, loaded.shape) == (saved.dtype, saved.shape), what
        if saved.dtype.kind == "f":
            assert_allclose(loaded, saved, rtol=tolerance, atol=tolerance, err_msg=what)
        else:
            assert_array_equal(loaded, saved, err_msg=what)
    elif isinstance(saved, np.random.RandomState):
        assert_same(loaded.get_state(), saved.get_state(), what)
    elif hasattr(saved, "__dict__"):
        assert_same(vars(loaded), vars(saved), what, tolerance)
    else:
        assert loaded == saved, what


def outcome(function, *arguments, **options):
    """The result, or the refusal's message."""
    try:
        return function(*arguments, **options)
    except (AttributeError, ValueError) as error:
        return str(error)


def attributes(estimator):
    names = [name for name in dir(estimator) if name.endswith("_") and not name.startswith("_")]
    return {name: outcome(getattr, estimator, name) for name in names}


def assert_same_estimator(loaded, saved, new, unlike=()):
    assert type(loaded) is type(saved)
    assert_same(loaded.get_params(), saved.get_params(), "parameters")
    expected, found = attributes(saved), attributes(loaded)
    assert list(found) == list(expected)
    for name in expected.keys() - set(unlike):
        assert_same(found[name], expected[name], name, 1e-10)
    for name, options in METHODS:
        if hasattr(saved, name) and (isinstance(saved, GP) or not options):
            pair = (outcome(getattr(e, name), new, **options) for e in (loaded, saved))
            assert_same(*pair, name, 1e-10)
    if getattr(saved, "fit_inverse_transform", False):
        components = saved.transform(new)
        assert_same(*(e.inverse_transform(components) for e in (loaded, saved)), "inverse", 1e-10)
    if isinstance(saved, GP):  # rounding would turn the eigenvectors of several rows' covariance
        assert_same(*(outcome(e.sample_y, new[:1], 5) for e in (loaded, saved)), "draws", 1e-10)
    if hasattr(saved, "sample"):
        assert_same(*(outcome(e.sample, 5, 0) for e in (loaded, saved)), "sample")


def draw(kind, seed):
    """The first list's alternatives come in turn, so that each is drawn."""
    generator = np.random.default_rng([seed, len(kind.__name__)])

    def one_of(items):
        return items[generator.integers(len(items))]

    first, *others = CHOICES[kind]
    parameters = {}
    for choices in [*COMMON, *others]:
        parameters |= one_of(choices)
    estimator = kind(**parameters | first[seed % len(first)])
    several = np.c_[Y, 5 + 3 * Y**2]
    if is_classifier(estimator):
        y = LABELS[(seed + seed // len(LABELS)) % len(LABELS)][LEVEL]
    elif getattr(estimator, "separate", False):
        y, estimator.normalize_y = several, False
    elif estimator._multi_output and not getattr(estimator, "normalize_y", False):
        y = one_of([Y, Y[:, None], several])
    else:
        y = one_of([Y, Y[:, None]]) if estimator._multi_output else Y
    if getattr(estimator, "class_weight", None) == "of the first":
        estimator.class_weight = {y[0]: 3}
    weighs = kind not in (GP, mercer.KernelPCA) and generator.random() < 0.4
    arguments = {"y": y, "sample_weight": WEIGHTS} if weighs else {"y": y}
    if estimator.kernel == "precomputed":
        return estimator, kernels.RBF()(X), kernels.RBF()(NEW, X), arguments
    forms = [np.asarray, lambda rows: pd.DataFrame(rows, columns=["u", "y", "a b"])]
    form = one_of(forms if kind is GP else [*forms, sparse.csr_matrix])
    return estimator, form(X), form(NEW), arguments


@pytest.mark.parametrize("kind", CHOICES)
def test_the_draws_name_every_parameter(kind):
    named = {name for choices in COMMON + CHOICES[kind] for choice in choices for name in choice}
    assert named | {"comm"} == set(kind().get_params())


def test_the_draws_name_every_class():
    assert set(CHOICES) == {kind for kind in vars(mercer).values() if hasattr(kind, "save")}


@pytest.mark.parametrize("seed", range(DRAWS))
@pytest.mark.parametrize("kind", CHOICES)
def test_an_estimator_comes_back_as_it_was(kind, seed):
    estimator, rows, new, arguments = draw(kind, seed)
    estimator.fit(rows, **arguments)
    unlike = []
    if estimator.kernel == "precomputed":
        unlike = ["X_fit_"]
    if getattr(estimator, "centers", None):
        unlike = ["X_fit_", "dual_coef_"]
    loaded = through_file(estimator)
    assert_same_estimator(loaded, estimator, new, unlike)
    assert_same_estimator(through_file(pickle.loads(pickle.dumps(loaded))), loaded, new)


def test_a_loaded_process_has_the_deviations_of_scikit_learn():
    parameters = {"kernel": 1.0 * kernels.RBF() + WHITE, "normalize_y": True, "optimizer": None}
    loaded = through_file(GP(**parameters).fit(X, 10 * Y))
    theirs = gaussian_process.GaussianProcessRegressor(**parameters).fit(X, 10 * Y)
    assert_allclose(*(gp.predict(NEW, return_std=True) for gp in (loaded, theirs)), atol=1e-7)
    assert_allclose(*(gp.log_marginal_likelihood([0.5, 0.2]) for gp in (loaded, theirs)))


def test_a_file_keeps_no_rows_beside_the_centres_that_were_asked_for():
    fitted = mercer.KernelRidge(0.1, kernel="rbf", centers=15).fit(X, Y)
    loaded, centers = through_file(fitted), np.flatnonzero(fitted.dual_coef_)
    assert_array_equal(loaded.X_fit_, X[centers])
    assert_array_equal(loaded.dual_coef_, fitted.dual_coef_[centers])


@pytest.mark.parametrize("standardize", [False, True])
def test_a_file_keeps_no_second_copy_of_the_rows(standardize):
    wide = 3 + np.random.default_rng(0).normal(size=(ROWS, 500))
    mercer.KernelRidge(kernel="rbf", standardize=standardize).fit(wide, Y).save("m.h5")
    with h5py.File("m.h5") as file:
        assert len(file["attachment"][0]) < wide.nbytes / 20


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (np.where(X == 0, np.nan, X), {"missing": "mean"}),
        (X + 1000, {"kernel": "linear"}),
        (pd.DataFrame({"a": X[:, 0], "g": LEVEL}), {"one_hot": "g"}),
        (pd.DataFrame(X, columns=list("abc")), {"drop": "b"}),
        (sparse.csr_array(sparse.random(ROWS, 3000, 0.01, random_state=0)), None),
    ],
)
@pytest.mark.parametrize("kind", [mercer.KernelRidge, mercer.SVR])
def test_rows_come_back_as_they_were_before_preprocessing(kind, rows, options):
    fitted = kind(kernel="rbf", options=options).fit(rows, Y, sample_weight=WEIGHTS)
    assert_same_estimator(through_file(fitted), fitted, rows)


def test_repeated_rows_come_back_though_the_model_pools_them():
    fitted = GP("matern(l=1)", noise=0.1, optimizer=None, neighbors=6).fit(
        X[np.arange(ROWS) % 20], Y
    )
    assert_same_estimator(through_file(fitted), fitted, NEW)


@pytest.mark.parametrize("kind", CHOICES)
def test_the_command_predicts_from_the_file_as_the_estimator_does(kind):
    fitted = kind(alpha=0.1, normalize_y=True) if kind is GP else kind()
    fitted.fit(X, LABELS[1][LEVEL] if is_classifier(fitted) else Y).save("m.h5")
    np.save("new.npy", NEW)
    mercer.run("predict", "m.h5", "new.npy", out="p.csv")
    method = next(name for name in ("predict", "transform", "score_samples") if hasattr(kind, name))
    expected = getattr(fitted, method)(NEW).reshape(len(NEW), -1)
    assert_allclose(pd.read_csv("p.csv").iloc[:, 0], expected[:, 0], atol=1e-10)


def test_changes_after_the_fit_come_back_too():
    fitted = mercer.KernelPCA(5, remove_zero_eig=True).fit(X)
    fitted.set_params(remove_zero_eig=False, kernel="rbf").set_output(transform="pandas")
    loaded = through_file(through_file(fitted))
    assert_same_estimator(loaded, fitted, NEW)
    assert list(loaded.transform(NEW)) == ["kernelpca0", "kernelpca1", "kernelpca2"]


class Derived(mercer.SVR):
    pass


@pytest.mark.parametrize(
    ("estimator", "y", "words"),
    [
        (Derived(), Y, "Derived"),
        (mercer.KernelRidgeCV(cv=RepeatedKFold(n_repeats=1)), Y, "RepeatedKFold, as in `cv`"),
        (mercer.SVC(), np.array(["1", "10", "2", "3"])[LEVEL], "other labels"),
        (GP(alpha=0.1, normalize_y=True), np.c_[Y, 9 * Y], "normalize_y"),
    ],
)
def test_what_would_not_come_back_is_refused(estimator, y, words):
    estimator.fit(X, y)
    with pytest.raises(ValueError, match=f"{words}.*pickle"):
        estimator.save("m.h5")
    assert not Path("m.h5").exists()
    assert_array_equal(pickle.loads(pickle.dumps(estimator)).predict(NEW), estimator.predict(NEW))


def attach(text):
    with h5py.File("m.h5", "r+") as file:
        del file["attachment"]
        file["attachment"] = np.array([text.encode()])


def test_a_file_names_only_the_classes_that_are_listed():
    GP(kernels.RBF(), alpha=0.1).fit(X, Y).save("m.h5")
    with h5py.File("m.h5") as file:
        text = file["attachment"][0].decode()
    assert json.loads(text)["python"]["class"] == "GaussianProcessRegressor"
    for name in "RBF", "GaussianProcessRegressor":
        attach(text.replace(f'"{name}"', '"Unknown"'))
        with pytest.raises(ValueError, match="'Unknown'"):
            mercer.load("m.h5")


@pytest.mark.parametrize("text", ["a note", "[1]", '{"other": 1}'])
def test_another_program_s_attachment_is_passed_over(text):
    fitted = mercer.SVR().fit(X, Y)
    fitted.save("m.h5")
    attach(text)
    assert_allclose(mercer.load("m.h5").predict(NEW), fitted.predict(NEW))


@pytest.mark.parametrize(
    "path",
    sorted([*TESTS.glob("fixtures/models-*/*.h5"), *TESTS.glob("release/*/inputs/*.h5")]),
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_the_files_of_earlier_releases_load_and_can_be_saved_again(path):
    loaded = mercer.load(path)
    again = through_file(loaded)
    assert_same(again.get_params(), loaded.get_params(), "parameters")
    assert_same(attributes(again), attributes(loaded), "attributes")
