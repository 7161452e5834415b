"""The estimators' answers and attributes, against scikit-learn's classes and closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import cluster, decomposition, gaussian_process, kernel_ridge, neighbors, svm
from sklearn.datasets import make_blobs, make_moons
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.gaussian_process import kernels as k
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut

import mercer

pytestmark = pytest.mark.filterwarnings("ignore::mercer.MercerWarning")

GP = gaussian_process.GaussianProcessRegressor
NAMED = [
    {},
    {"kernel": "rbf"},
    {"kernel": "rbf", "gamma": 0.3},
    {"kernel": "poly", "degree": 2, "coef0": 0.5},
    {"kernel": "cosine"},
]


def both(peer, *arrays, fit=None, **parameters):
    classes = getattr(mercer, peer.__name__), peer
    return [kind(**parameters).fit(*arrays, **(fit or {})) for kind in classes]


def agree(pair, tolerance, *attributes, **methods):
    for name in attributes:
        close(*(getattr(e, name) for e in pair), tolerance, name)
    for name, rows in methods.items():
        close(*(getattr(e, name)(rows) for e in pair), tolerance, name)


def close(ours, theirs, tolerance, name=""):
    assert np.shape(ours) == np.shape(theirs), name
    assert_allclose(ours, theirs, rtol=0, atol=tolerance, err_msg=name)


@pytest.mark.parametrize(
    "kernel", [*NAMED, {"kernel": "laplacian"}, {"kernel": "chi2", "gamma": 0.5}], ids=str
)
def test_ridge(data, kernel):
    X, new = abs(data.X), abs(data.new)
    for y, weights in (data.y, None), (data.y[:, None], None), (data.Y, data.weights):
        pair = both(kernel_ridge.KernelRidge, X, y, fit={"sample_weight": weights}, **kernel)
        agree(pair, 1e-8, "dual_coef_", "X_fit_", predict=new)


def test_ridge_with_a_zero_weight_and_a_precomputed_matrix(data):
    weights = np.where(np.arange(90) % 7, data.weights, 0)
    K, cross = rbf_kernel(data.X), rbf_kernel(data.new, data.X)
    fit = {"sample_weight": weights}
    pair = both(kernel_ridge.KernelRidge, K, data.y, fit=fit, kernel="precomputed", alpha=0.1)
    agree(pair, 1e-8, "dual_coef_", predict=cross)


@pytest.mark.parametrize("cv", [None, 4, KFold(3, shuffle=True, random_state=0)], ids=str)
def test_ridge_cv_chooses_as_a_grid_search_does(data, cv):
    X, y, alphas = data.X[:24], data.y[:24], [1e-3, 0.1, 10]
    ours = mercer.KernelRidgeCV(alphas, gamma=0.25, intercept=False, cv=cv).fit(X, y)
    peer = kernel_ridge.KernelRidge(kernel="rbf")
    search = GridSearchCV(
        peer, {"alpha": alphas}, cv=cv or LeaveOneOut(), scoring="neg_mean_squared_error"
    ).fit(X, y)
    assert ours.alpha_ == search.best_params_["alpha"]
    agree((ours, search), 1e-8, "best_score_", predict=data.new)


def test_ridge_classifier_regresses_on_signs(data):
    ours = mercer.KernelRidgeClassifier(0.3, gamma=0.25).fit(data.X, data.three)
    signs = 2.0 * (data.three[:, None] == ours.classes_) - 1
    expected = kernel_ridge.KernelRidge(0.3, kernel="rbf").fit(data.X, signs).predict(data.new)
    close(ours.decision_function(data.new), expected, 1e-8)
    assert_array_equal(ours.predict(data.new), ours.classes_[expected.argmax(axis=1)])


@pytest.mark.parametrize(
    "kernel",
    [
        None,
        2 * k.RBF([1, 2, 3, 0.5]) + k.WhiteKernel(0.05),
        k.Matern(1.5, nu=0.5) * k.RationalQuadratic(2, 0.7) + 0.3,
        0.5 * (k.Matern(2, nu=0.9) + k.DotProduct(0.4) ** 2),
    ],
    ids=str,
)
@pytest.mark.parametrize("normalize", [False, True])
def test_gaussian_process(data, kernel, normalize):
    for y, alpha in (data.y, 0.01), (data.Y, data.weights / 10):
        pair = both(
            GP, data.X, y, kernel=kernel, alpha=alpha, optimizer=None, normalize_y=normalize
        )
        attributes = "alpha_", "L_", "y_train_", "log_marginal_likelihood_value_"
        agree(pair, 1e-8, *attributes, predict=data.new)
        for spread in "return_std", "return_cov":
            ours, theirs = (e.predict(data.new, **{spread: True})[1] for e in pair)
            close(ours, theirs, 1e-8, spread)


def test_gaussian_process_of_a_season(data):
    X, new = data.X[:, :1], data.new[:, :1]
    kernel = k.ExpSineSquared(1.3, 2.5) * k.RBF(4)
    pair = both(GP, X, data.y, kernel=kernel, alpha=0.1, optimizer=None)
    agree(pair, 1e-8, predict=new)
    theta = kernel.theta + 0.2
    close(*(e.log_marginal_likelihood(theta) for e in pair), 1e-8)
    draws = pair[0].sample_y(new[:3], 20_000)
    mean, covariance = pair[1].predict(new[:3], return_cov=True)
    close(draws.mean(axis=1), mean, 0.01)
    close(np.cov(draws), covariance, 0.05 * covariance.max())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("kernel", "restarts"),
    [
        (1.0 * k.RBF([1] * 4) + k.WhiteKernel(0.1), 0),
        (1.0 * k.Matern(0.7, (0.5, 1), nu=2.5) + k.WhiteKernel(0.05, "fixed"), 0),
        (k.RBF(1, (0.1, 10)) + k.WhiteKernel(0.1, (1e-3, 1)), 2),
    ],
    ids=str,
)
def test_gaussian_process_finds_the_same_optimum(data, kernel, restarts):
    ours, theirs = both(GP, data.X, data.y, kernel=kernel, n_restarts_optimizer=restarts)
    likelihood = ours.log_marginal_likelihood_value_
    assert likelihood > theirs.log_marginal_likelihood_value_ - 1e-3
    close(likelihood, theirs.log_marginal_likelihood(ours.kernel_.theta), 1e-7)
    assert (
        abs(ours.kernel_.theta - kernel.bounds.mean(1)) <= np.ptp(kernel.bounds, 1) / 2 + 1e-9
    ).all()


def test_gaussian_process_before_a_fit_gives_the_prior(data):
    ours, theirs = (
        kind(2 * k.RBF()).predict(data.new, return_cov=True)
        for kind in (mercer.GaussianProcessRegressor, GP)
    )
    close(ours[0], theirs[0], 0)
    close(ours[1], theirs[1], 0)


def test_separate_targets_are_fitted_as_if_alone(data, tmp_path):
    settings = {"kernel": "rbf(l=2)", "noise": 0.1, "alpha": 0, "mean": "average"}
    joint = mercer.GaussianProcessRegressor(separate=True, **settings).fit(data.X, data.Y)
    joint.save(tmp_path / "m.h5")
    for fitted in joint, mercer.load(tmp_path / "m.h5"):
        mean, std = fitted.predict(data.new, return_std=True)
        assert len(set(fitted.kernel_)) == 2
        for j in range(2):
            alone = mercer.GaussianProcessRegressor(**settings).fit(data.X, data.Y[:, j])
            close(np.c_[mean[:, j], std[:, j]].T, alone.predict(data.new, return_std=True), 1e-6)
        with pytest.raises(ValueError, match="a covariance each"):
            fitted.predict(data.new, return_cov=True)


def test_fit_amplitude_moves_nothing_else(data):
    ours = mercer.GaussianProcessRegressor(
        "rbf(l=2)", alpha=0.05, optimizer=None, fit_amplitude=True
    ).fit(data.X, data.y)
    theirs = GP(1.0 * k.RBF(2, "fixed"), alpha=0.05).fit(data.X, data.y)
    agree((ours, theirs), 1e-4, "log_marginal_likelihood_value_", predict=data.new)


# Both solvers stop at `tol`, and LIBSVM holds kernel values in single precision.
SVM = {"tol": 1e-6}
SUPPORT = "support_", "support_vectors_", "n_support_", "dual_coef_", "intercept_"


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"C": 5, "gamma": "auto", "class_weight": "balanced", "decision_function_shape": "ovo"},
        {"kernel": "poly", "degree": 2, "coef0": 1, "break_ties": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("labels", ["two", "three"])
def test_svc(data, labels, parameters):
    pair = both(svm.SVC, data.X, getattr(data, labels), **SVM, **parameters)
    agree(pair, 1e-3, *SUPPORT, "class_weight_", decision_function=data.new)
    assert_array_equal(*(e.predict(data.new) for e in pair))


def test_svc_linear_with_weights(data):
    fit, classes = {"sample_weight": data.weights}, {"mid": 3}
    pair = both(svm.SVC, data.X, data.three, fit=fit, kernel="linear", class_weight=classes, **SVM)
    agree(pair, 1e-3, "coef_", "intercept_", decision_function=data.new)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_svc_probabilities(data):
    ours, theirs = both(svm.SVC, data.X, data.three, probability=True, random_state=0)
    probabilities = ours.predict_proba(data.new)
    close(probabilities.sum(axis=1), np.ones(17), 1e-12)
    close(probabilities, theirs.predict_proba(data.new), 0.15)  # the folds differ
    two = mercer.SVC(probability=True).fit(data.X, data.two)
    first = 1 / (1 + np.exp(-two.probA_ * two.decision_function(data.new) + two.probB_))
    close(two.predict_proba(data.new)[:, 0], first, 1e-6)
    assert not hasattr(mercer.SVC(), "predict_proba")


def test_svr_and_one_class(data):
    agree(both(svm.SVR, data.X, data.y, C=3, **SVM), 1e-3, *SUPPORT, predict=data.new)
    pair = both(svm.OneClassSVM, data.X, nu=0.2, **SVM)
    methods = dict.fromkeys(["decision_function", "score_samples", "predict"], data.new)
    agree(pair, 1e-3, *SUPPORT, "offset_", **methods)


def test_svc_on_a_precomputed_matrix_and_on_wide_sparse_rows(data):
    pair = both(svm.SVC, rbf_kernel(data.X), data.three, kernel="precomputed", **SVM)
    agree(pair, 1e-3, "support_", decision_function=rbf_kernel(data.new, data.X))
    wide = sparse.random(107, 5000, 0.004, "csr", random_state=0)
    agree(both(svm.SVC, wide[:90], data.two, **SVM), 1e-3, decision_function=wide[90:])


@pytest.mark.parametrize("kernel", NAMED, ids=str)
@pytest.mark.parametrize("solver", ["auto", "arpack"])
def test_kernel_pca(data, kernel, solver):
    parameters = {"n_components": 3, "eigen_solver": solver, "fit_inverse_transform": True}
    pair = both(decomposition.KernelPCA, data.X, **parameters, **kernel)
    agree(pair, 1e-6, "eigenvalues_", "eigenvectors_", transform=data.new, fit_transform=data.X)
    if "gamma" in kernel or hasattr(pair[1], "gamma_"):  # before 1.3 the inverse took its own
        agree(pair, 1e-6, inverse_transform=data.new[:, :3])


def test_kernel_pca_of_all_components_drops_the_zeros(data):
    agree(both(decomposition.KernelPCA, data.X), 1e-6, "eigenvalues_", transform=data.new)


def test_mercer_decomposition_reproduces_the_kernel(data):
    features = mercer.MercerDecomposition(None, gamma=0.5).fit_transform(data.X)
    close(features @ features.T, rbf_kernel(data.X, gamma=0.5), 1e-8)
    counts = np.ceil(data.weights**2).astype(int)
    weighted = mercer.MercerDecomposition(gamma=0.25).fit(data.X, sample_weight=counts)
    repeated = mercer.MercerDecomposition(gamma=0.25).fit(data.X.repeat(counts, axis=0))
    agree((weighted, repeated), 1e-6, "eigenvalues_", transform=data.new)


@pytest.mark.parametrize("bandwidth", [0.7, "scott", "silverman"])
def test_density(data, bandwidth):
    fit = {"sample_weight": data.weights}
    pair = both(neighbors.KernelDensity, data.X, fit=fit, bandwidth=bandwidth)
    agree(pair, 1e-8, "bandwidth_", score_samples=data.new, score=data.new)
    close(*(e.sample(5, random_state=1) for e in pair), 1e-12)


def test_spectral_clustering():
    X, truth = make_blobs(120, centers=[[0, 0], [6, 0], [0, 6]], cluster_std=0.7, random_state=0)
    pair = both(cluster.SpectralClustering, X, n_clusters=3, gamma=0.3, random_state=0)
    assert [adjusted_rand_score(truth, e.labels_) for e in pair] == [1, 1]
    agree(pair, 1e-12, "affinity_matrix_")
    given = mercer.SpectralClustering(3, affinity="precomputed", n_components=4)
    assert len(given.fit(pair[1].affinity_matrix_).report_["eigenvalues"]) == 4


def graph_eigenvalues(graph, count):
    roots = np.sqrt(graph.sum(axis=1))
    return np.linalg.eigvalsh(graph / np.outer(roots, roots))[::-1][:count]


@pytest.mark.parametrize("form", ["dense", "sparse", "distances"])
def test_spectral_clustering_by_neighbors(form):
    X, _ = make_moons(300, noise=0.07, random_state=0)
    affinity = "precomputed_nearest_neighbors" if form == "distances" else "nearest_neighbors"
    X = {"dense": X, "sparse": sparse.csr_matrix(X), "distances": pairwise_distances(X)}[form]
    shared = {"n_clusters": 2, "n_neighbors": 16, "random_state": 0}
    ours, theirs = both(cluster.SpectralClustering, X, affinity=affinity, **shared)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    graph = theirs.affinity_matrix_.toarray()
    assert_array_equal(ours.affinity_matrix_.toarray(), graph)
    assert ours.report_["connected_parts"] == 1
    close(ours.report_["eigenvalues"], graph_eigenvalues(graph - np.eye(300), 2), 1e-11)


@pytest.mark.parametrize("solver", ["dense", "krylov", "lobpcg"])
def test_spectral_clustering_of_a_weighted_sparse_graph(solver):
    """It has loops, and its last row has no edge, which makes that a part of its own."""
    half = sparse.random(300, 300, 0.03, random_state=0)
    graph = sparse.block_diag([half + half.T, [[0]]], format="csr")
    fitted = mercer.SpectralClustering(4, affinity="precomputed", solver=solver).fit(graph)
    expected = [1, *graph_eigenvalues((half + half.T).toarray(), 3)]
    close(fitted.report_["eigenvalues"], expected, 1e-11)
    as_kernel = mercer.SpectralClustering(4, affinity="precomputed").fit(graph.toarray())
    assert_array_equal(fitted.labels_, as_kernel.labels_)


def test_lobpcg_on_a_graph_whose_outliers_hang_by_faint_edges():
    X = np.random.default_rng(1).normal(size=(1500, 2))
    half = neighbors.kneighbors_graph(X, 6, mode="distance")
    half.data = np.exp(-2 * half.data**2 / np.median(half.data**2))
    fitted = mercer.SpectralClustering(20, affinity="precomputed", solver="lobpcg")
    assert fitted.fit(half + half.T).report_["iterations"] <= 30


def test_a_sparse_graph_is_never_made_dense():
    """That would take 3 GB."""
    X, truth = make_blobs(20_000, centers=[[0, 0], [7, 0]], random_state=0)
    half = neighbors.kneighbors_graph(X, 10)
    fitted = mercer.SpectralClustering(2, affinity="precomputed", memory=2**30).fit(half + half.T)
    assert fitted.report_["solver"] == "lobpcg"
    assert adjusted_rand_score(truth, fitted.labels_) > 0.99


def test_spectral_clustering_refuses_bad_graphs(data):
    for count in 1, 90:
        with pytest.raises(ValueError, match="at least 2 and below n_samples = 90"):
            mercer.SpectralClustering(affinity="nearest_neighbors", n_neighbors=count).fit(data.X)
    graph = sparse.lil_matrix((20, 20))
    graph[2, 6] = graph[6, 2] = -1
    with pytest.raises(np.linalg.LinAlgError, match="rows 3 and 7 is negative"):
        mercer.SpectralClustering(2, affinity="precomputed").fit(graph)


@pytest.mark.parametrize("labels", ["two", "three"])
def test_linear_logistic_regression_and_discriminant(data, labels):
    y = getattr(data, labels)
    ours = mercer.KernelLogisticRegression(0.25, kernel="linear").fit(data.X, y)
    theirs = LogisticRegression(C=2, tol=1e-9, solver="newton-cg").fit(data.X, y)
    agree((ours, theirs), 1e-5, predict_proba=data.new)
    ours = mercer.KernelDiscriminantAnalysis(1e-4, kernel="linear").fit(data.X, y)
    pair = ours, LinearDiscriminantAnalysis().fit(data.X, y)
    assert abs(np.corrcoef(*(e.transform(data.new)[:, 0] for e in pair))[0, 1]) > 1 - 1e-8


def test_huber_and_quantile_are_optimal(data):
    huber = mercer.KernelHuberRegressor(0.5, gamma=0.25, delta=0.2).fit(data.X, data.y)
    residuals = data.y - huber.predict(data.X)
    close(0.5 * huber.dual_coef_, np.clip(residuals, -0.2, 0.2), 1e-6)
    quantile = mercer.KernelQuantileRegressor(0.5, gamma=0.25, tau=0.8).fit(data.X, data.y)
    residuals = data.y - quantile.predict(data.X)
    apart = abs(residuals) > 1e-4
    close(quantile.dual_coef_[apart], np.where(residuals > 0, 0.8, -0.2)[apart], 1e-9)


def test_kernel_matrix_and_psd(data):
    values = mercer.kernel_matrix(data.new, data.X, kernel="matern(nu=2.5,l=2)")
    close(values, k.Matern(2, nu=2.5)(data.new, data.X), 1e-12)
    assert mercer.check_psd(data.X, kernel="rbf")["psd"]
    assert not mercer.check_psd([[1, 2], [2, 1]], kernel="precomputed")["psd"]


@pytest.mark.filterwarnings("ignore")
def test_a_gaussian_process_finds_the_optimum_on_a_bound():
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import Matern, WhiteKernel

    x = np.linspace(0, 10, 40)[:, None]
    y = 2 * x[:, 0] + 0.1 * np.random.RandomState(0).randn(40)
    kernel = 1 * Matern(1, (0.1, 10)) + WhiteKernel()
    ours = mercer.GaussianProcessRegressor(kernel).fit(x, y)
    theirs = GaussianProcessRegressor(kernel).fit(x, y)
    assert ours.log_marginal_likelihood() == pytest.approx(
        theirs.log_marginal_likelihood(), abs=1e-4
    )
    np.testing.assert_allclose(ours.kernel_.theta, theirs.kernel_.theta, atol=0.01)


@pytest.mark.parametrize("solver", ["auto", "dense", "arpack"])
@pytest.mark.parametrize("components", [2, None])
def test_pca_takes_an_iteration_s_limits_with_any_solver(data, solver, components):
    if solver == "arpack" and components is None:
        components = 4
    parameters = {"n_components": components, "eigen_solver": solver, "tol": 1e-9, "max_iter": 500}
    ours = mercer.KernelPCA(**parameters).fit(data.X)
    theirs = decomposition.KernelPCA(**parameters).fit(data.X)
    assert_allclose(ours.eigenvalues_[:4], theirs.eigenvalues_[:4])


@pytest.mark.parametrize("kind", ["SVC", "SVR"])
def test_a_linear_machine_far_from_the_origin(data, kind, tmp_path):
    """scikit-learn loses its digits there, so it gets the rows near the origin."""
    y = data.three if kind == "SVC" else data.y
    ours = getattr(mercer, kind)(kernel="linear", tol=1e-8).fit(data.X + 1e6, y)
    theirs = getattr(svm, kind)(kernel="linear", tol=1e-8).fit(data.X, y)
    ours.save(tmp_path / "m.h5")
    expected = data.new @ theirs.coef_.T + theirs.intercept_
    for fitted in ours, mercer.load(tmp_path / "m.h5"):
        assert_allclose((data.new + 1e6) @ fitted.coef_.T + fitted.intercept_, expected, atol=1e-4)
