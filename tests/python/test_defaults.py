"""What is left out: scikit-learn's classes keep its defaults, and the rest follow the command."""

import contextlib
import io
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn import decomposition, gaussian_process, kernel_ridge, neighbors, svm
from sklearn.base import clone, is_classifier
from sklearn.gaussian_process import kernels
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.preprocessing import StandardScaler

import mercer

pytestmark = pytest.mark.filterwarnings("ignore::mercer.MercerWarning")

GP = mercer.GaussianProcessRegressor

# The features' units differ a millionfold, and the target is far from 0.
RNG = np.random.default_rng(5)
PLAIN = RNG.uniform(size=(220, 2))
TRUTH = np.sin(5 * PLAIN[:, 0]) + np.cos(4 * PLAIN[:, 1])
POINTS = pd.DataFrame(PLAIN * [1e-3, 1e3], columns=["a", "b"])
X, NEW = POINTS[:160], POINTS[160:]
Y = 1e4 * (100 + TRUTH[:160] + 0.1 * RNG.normal(size=160))
TARGETS = np.c_[Y, 1e-3 * (PLAIN[:160, 0] + 0.05 * RNG.normal(size=160))]
SIDES = np.where(TRUTH > 0, "up", "down")


def answers(estimator, rows=NEW):
    name = next(m for m in ("predict", "transform", "score_samples") if hasattr(estimator, m))
    values = getattr(estimator, name)(rows)
    return (values == "up").astype(float) if is_classifier(estimator) else values


def target_of(estimator):
    return SIDES[:160] if is_classifier(estimator) else Y


def by_command(name, y=None, **options):
    """The model that the command saves, its outputs for the new rows, and its report."""
    targets = {} if y is None else {f"y{j}": c for j, c in enumerate(np.reshape(y, (160, -1)).T)}
    X.assign(**targets).to_csv("train.csv", index=False)
    NEW.to_csv("new.csv", index=False)
    files = {"test": "new.csv", "out": "p.csv", "model": "command.h5"}
    report = mercer.run(name, "train.csv", target=",".join(targets) or None, **files, **options)
    return mercer.load("command.h5"), pd.read_csv("p.csv"), report


def fit_runs_the_pilot(estimator, rows, y):
    with contextlib.redirect_stderr(io.StringIO()) as progress:
        estimator.set_params(verbose=True).fit(rows, y)
    return "tuning on a sample" in progress.getvalue()


MIRRORS = [
    (kernel_ridge.KernelRidge, {}, TARGETS / 1e6),
    (kernel_ridge.KernelRidge, {"kernel": "rbf"}, Y),
    (kernel_ridge.KernelRidge, {"kernel": "laplacian"}, Y),
    (svm.SVC, {}, SIDES[:160]),
    (svm.SVR, {}, Y),
    (svm.OneClassSVM, {"tol": 1e-8}, None),
    (decomposition.KernelPCA, {"n_components": 1}, None),
    (neighbors.KernelDensity, {}, None),
    (gaussian_process.GaussianProcessRegressor, {"alpha": 0.1, "optimizer": None}, TARGETS),
]


@pytest.mark.parametrize(("peer", "parameters", "y"), MIRRORS)
def test_scikit_learns_classes_choose_nothing(peer, parameters, y):
    ours = getattr(mercer, peer.__name__)(**parameters)
    assert not fit_runs_the_pilot(ours, X, y)
    theirs = peer(**parameters).fit(X, y)
    if peer is svm.OneClassSVM:
        assert_allclose(ours.decision_function(NEW), theirs.decision_function(NEW), atol=1e-4)
    else:
        assert_allclose(answers(ours), answers(theirs), rtol=1e-5, atol=1e-8)
    assert not ours.standardize_ and "chosen" not in ours.report_


@pytest.mark.parametrize(
    "estimator",
    [
        mercer.KernelRidge(kernel="rbf", centers=20),
        mercer.KernelRidge(kernel="rbf", folds=3),
        mercer.KernelRidge(kernel="rbf", optimize=True, options={"tune_steps": 3}),
        mercer.SVR(optimize=True, options={"tune_steps": 3}),
        mercer.SVC(optimize=True, options={"tune_steps": 3}),
        GP(1.0 * kernels.RBF() + kernels.WhiteKernel(), normalize_y=True),
        GP(kernels.Matern(), alpha=0.1, optimizer=None, neighbors=5),
        GP("matern(l=100)", alpha=0.1, optimizer=None),
    ],
    ids=str,
)
def test_their_extensions_run_no_pilot_either(estimator):
    assert not fit_runs_the_pilot(estimator, X, target_of(estimator))
    assert not estimator.standardize_


def test_a_length_that_an_expression_leaves_out_is_searched_and_nothing_else():
    rows, y = PLAIN[:160], np.sin(25 * PLAIN[:160, 0])
    median = np.median(pdist(rows, "cityblock"))
    for length, searched in ("l=median", False), ("cols=[1,2]", True):
        fitted = mercer.KernelRidge(0.01, kernel=f"laplacian({length})")
        assert fit_runs_the_pilot(fitted, rows, y) == searched
        found = float(fitted.kernel_.split("l=")[1].rstrip(")").split(",")[0])
        assert searched == (found != pytest.approx(median))
        K = laplacian_kernel(rows, gamma=1 / found)
        assert_allclose(fitted.dual_coef_, np.linalg.solve(K + 0.01 * np.eye(160), y), atol=1e-7)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize(
    ("expression", "kernel"),
    [
        ("rbf(l=1e+0)", kernels.RBF()),
        ("2*rbf(l=1) + matern(l=2)", 2 * kernels.RBF() + kernels.Matern(2)),
        ("2*rbf(l=1) + fixed(3)*matern(l=2)", 2 * kernels.RBF() + 3 * kernels.Matern(2)),
    ],
)
def test_without_an_optimizer_an_amplitude_that_is_left_out_is_1(
    data, expression, kernel, normalize
):
    settings = {"alpha": 0.1, "optimizer": None, "normalize_y": normalize}
    ours = GP(expression, **settings).fit(data.X, 5 * data.y)
    theirs = gaussian_process.GaussianProcessRegressor(kernel, **settings).fit(data.X, 5 * data.y)
    assert_allclose(*(gp.predict(data.new, return_std=True) for gp in (ours, theirs)), atol=1e-8)


@pytest.mark.parametrize("normalize", [False, True])
def test_the_optimizer_gives_each_term_an_amplitude(normalize):
    y = 30 * np.sin(5 * PLAIN[:, 0]) + 3 * np.cos(9 * PLAIN[:, 1]) + RNG.normal(size=220)
    terms = "rbf(l=fixed(0.3),cols=[1]) + rbf(l=fixed(0.2),cols=[2])"
    fitted = GP(terms, noise="auto", normalize_y=normalize).fit(PLAIN, y)
    first, second, _ = (part["variance"] for part in fitted.report_["variance_components"])
    assert first > 10 * second > 0


@pytest.mark.parametrize("optimizer", [None, "fmin_l_bfgs_b"])
def test_a_written_amplitude_does_not_tie_the_others_together_under_normalize_y(optimizer):
    y = 30 * np.sin(5 * PLAIN[:, 0]) + 3 * np.cos(9 * PLAIN[:, 1]) + RNG.normal(size=220)
    terms = "rbf(l=fixed(0.3),cols=[1]) + rbf(l=fixed(0.2),cols=[2]) + fixed(1e+0)*linear"
    fitted = GP(terms, noise="auto", normalize_y=True, optimizer=optimizer).fit(PLAIN, y)
    first, second, third, _ = (part["variance"] for part in fitted.report_["variance_components"])
    assert first > 10 * second > 0
    assert_allclose(third, y.var())


@pytest.mark.parametrize("shape", ["{}*(rbf(l=1) + linear)", "rbf(l=1)*{}"])
@pytest.mark.parametrize("amplitude", ["fixed(0.02)", "bounded(0.01,0.001,0.02)"])
def test_an_amplitude_is_held_wherever_it_stands_under_normalize_y(shape, amplitude):
    rows = PLAIN[:50]
    y = 30 * np.sin(5 * rows[:, 0])
    fitted = GP(shape.format(amplitude), alpha=0.01, normalize_y=True).fit(rows, y)
    assert_allclose(fitted.report_["variance_components"][0]["variance"], 0.02 * y.var())


def test_only_a_class_that_chooses_is_told_to_leave_a_parameter_out():
    with pytest.warns(mercer.MercerWarning, match="try `standardize=True` and other values of"):
        mercer.SVR().fit(X, Y)
    with pytest.warns(mercer.MercerWarning, match="leave out `alpha` to let the data choose"):
        mercer.KernelHuberRegressor(alpha=1e9).fit(X, Y)
    with pytest.warns(mercer.MercerWarning, match="collapsed.*`standardize=True`, or other"):
        GP(1.0 * kernels.RBF(1e-9, "fixed") + kernels.WhiteKernel(), normalize_y=True).fit(X, Y)


def test_targets_share_their_parameters_unless_they_are_told_not_to(data):
    shared = GP("rbf(l=2)", noise=0.1).fit(data.X, data.Y)
    assert isinstance(shared.kernel_, str)
    assert shared.predict(data.new, return_cov=True)[1].shape == (17, 17, 2)
    assert len(set(clone(shared).set_params(separate=True).fit(data.X, data.Y).kernel_)) == 2


FOLLOWERS = {
    mercer.KernelRidgeCV: ("krr", {"lambda_": "auto", "tune_once": True, "split": "rows"}),
    mercer.KernelRidgeClassifier: ("krr", {"classify": True}),
    mercer.KernelLogisticRegression: ("logistic", {}),
    mercer.KernelDiscriminantAnalysis: ("fisher", {}),
    mercer.KernelHuberRegressor: ("huber", {}),
    mercer.KernelQuantileRegressor: ("quantile", {}),
}


def choice_of(fitted):
    parameters = {"kernel": fitted.kernel_, "standardize": fitted.standardize_}
    parameters["alphas" if hasattr(fitted, "alphas") else "alpha"] = fitted.alpha_
    if hasattr(fitted, "delta"):
        parameters["delta"] = fitted.delta_
    return parameters


@pytest.mark.parametrize("kind", FOLLOWERS)
def test_the_other_classes_choose_as_the_command_does(kind):
    fitted = kind()
    assert fit_runs_the_pilot(fitted, X, target_of(fitted)) and fitted.standardize_
    name, options = FOLLOWERS[kind]
    _, outputs, report = by_command(name, target_of(fitted), **options)
    assert fitted.kernel_ == report["kernel"]
    assert fitted.alpha_ == pytest.approx(report["lambda"])
    if is_classifier(fitted):
        assert list(fitted.predict(NEW)) == list(outputs["prediction"])
        assert fitted.score(NEW, SIDES[160:]) > 0.9
    else:
        assert_allclose(fitted.predict(NEW), outputs["prediction"], rtol=1e-7)
        assert fitted.score(NEW, 1e4 * (100 + TRUTH[160:])) > 0.99


@pytest.mark.parametrize("kind", FOLLOWERS)
def test_the_choice_outlasts_files_and_can_be_written_back(kind):
    fitted = kind().fit(X, target_of(kind()))
    fitted.save("m.h5")
    for copy in pickle.loads(pickle.dumps(fitted)), mercer.load("m.h5"):
        assert copy.get_params() == kind().get_params()
        assert choice_of(copy) == choice_of(fitted)
        assert copy.report_["chosen"] == fitted.report_["chosen"]
        assert_allclose(answers(copy), answers(fitted), rtol=1e-10)
    written = kind(**choice_of(fitted))
    if hasattr(written, "intercept"):
        written.intercept = True
    assert not fit_runs_the_pilot(written, X, target_of(written))
    assert_allclose(answers(written), answers(fitted), rtol=1e-6)


def test_what_is_written_is_obeyed():
    raw = mercer.KernelRidgeCV(standardize=False, intercept=False).fit(X, Y)
    assert not raw.standardize_ and raw.intercept_ == 0
    huber = mercer.KernelHuberRegressor(0.5, gamma=0.125).fit(X, Y)
    assert (huber.kernel_, huber.alpha_, huber.standardize_) == ("rbf(gamma=0.125)", 0.5, False)
    named = mercer.KernelHuberRegressor(kernel="laplacian", delta=700).fit(X, Y)
    assert named.kernel_.startswith("laplacian(l=") and named.delta_ == 700
    assert by_command("krr", Y)[0].standardize_
    loaded = by_command("krr", Y, standardize=False, intercept=False)[0]
    assert not loaded.standardize_ and loaded.intercept_ == 0


def test_options_overrule_a_mirrored_default():
    fitted = mercer.KernelRidge(options={"standardize": True, "intercept": True}).fit(X, Y)
    assert fitted.standardize_ and fitted.intercept_ == pytest.approx(Y.mean())


def test_sparse_rows_and_a_matrix_need_no_parameters():
    wide = sparse.hstack([PLAIN, sparse.csr_matrix((220, 3000))], "csr")
    matrix = laplacian_kernel(PLAIN, PLAIN[:160])
    for kernel, rows in (None, wide), ("precomputed", matrix):
        fitted = mercer.KernelHuberRegressor(kernel=kernel).fit(rows[:160], Y)
        assert fitted.score(rows[160:], 1e4 * (100 + TRUTH[160:])) > 0.98
        assert not fitted.standardize_


def test_a_decomposition_standardises_features_in_unlike_units():
    fitted = mercer.MercerDecomposition(3).fit(X)
    scaled = StandardScaler().fit_transform(X)
    K = kernels.RBF(np.median(pdist(scaled)))(scaled)
    assert fitted.standardize_ and not clone(fitted).fit(PLAIN).standardize_
    assert_allclose(fitted.eigenvalues_, np.linalg.eigvalsh(K)[:-4:-1], rtol=1e-7)


@pytest.mark.parametrize(
    ("name", "y", "options"),
    [
        ("krr", Y, {}),
        ("krr", Y, {"kernel": "laplacian"}),
        ("gp", Y, {}),
        ("gp", Y, {"kernel": "rbf(cols=[a]) + rbf(cols=[b])"}),
        ("svr", Y, {}),
        ("huber", Y, {}),
        ("quantile", Y, {}),
        ("svc", SIDES[:160], {}),
        ("logistic", SIDES[:160], {}),
        ("oneclass", None, {}),
        ("kpca", None, {}),
        ("kde", None, {}),
    ],
    ids=lambda value: "" if isinstance(value, np.ndarray) else str(value),
)
def test_a_model_that_the_command_chose_loads_and_can_be_refitted(name, y, options):
    loaded, outputs, _ = by_command(name, y, **options)
    expected = outputs.iloc[:, 0]
    expected = (expected == "up") * 1.0 if is_classifier(loaded) else expected
    refitted = clone(loaded)
    assert not fit_runs_the_pilot(refitted, X, y)
    for estimator, tolerance in (loaded, 1e-9), (refitted, 1e-3):
        found = answers(estimator).reshape(len(NEW), -1)[:, 0]
        assert_allclose(found, expected, rtol=0, atol=tolerance * np.ptp(expected.to_numpy()))


def test_the_commands_separate_targets_have_their_own_deviations():
    loaded, outputs, _ = by_command("gp", TARGETS)
    assert loaded.separate and len(loaded.kernel_) == 2
    loaded.save("m.h5")
    for fitted in loaded, mercer.load("m.h5"), pickle.loads(pickle.dumps(loaded)):
        mean, std = fitted.predict(NEW, return_std=True)
        assert_allclose(mean, outputs[["prediction_y0", "prediction_y1"]], rtol=1e-7)
        assert_allclose(std, outputs[["std_y0", "std_y1"]], rtol=1e-6)
    refitted = clone(loaded).fit(X, TARGETS)
    assert_allclose((refitted.predict(NEW) - mean) / TARGETS.std(axis=0), 0, atol=1e-3)


def test_the_commands_density_has_a_bandwidth_for_each_feature():
    loaded, _, _ = by_command("kde")
    widths = np.array(loaded.bandwidth_)
    assert widths[1] / widths[0] == pytest.approx(1e6, rel=0.3)
    peer = neighbors.KernelDensity().fit(X / widths)
    expected = peer.score_samples(NEW / widths) - np.log(widths).sum()
    assert_allclose(loaded.score_samples(NEW), expected, atol=1e-8)
    draws = loaded.sample(20_000, random_state=0)
    assert_allclose(draws.var(axis=0), X.var(ddof=0) + widths**2, rtol=0.03)
