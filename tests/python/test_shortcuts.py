"""Paths that spare work on special input, against the general path, NumPy and scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import decomposition, svm
from sklearn.metrics.pairwise import rbf_kernel

import mercer

pytestmark = pytest.mark.filterwarnings("ignore::mercer.MercerWarning")


def close(ours, theirs, tolerance, name=""):
    assert np.shape(ours) == np.shape(theirs), name
    assert_allclose(ours, theirs, rtol=0, atol=tolerance, equal_nan=False, err_msg=name)


def layouts(X):
    """The same values, as they may lie in memory."""
    framed = np.pad(X, (1, 2), constant_values=np.nan)
    return {
        "by rows": X.copy(),
        "by columns": np.asfortranarray(X),
        "padded rows": framed[1:-2, 1:-2],
        "padded columns": np.asfortranarray(framed)[1:-2, 1:-2],
        "both strided": X.repeat(2, axis=0).repeat(2, axis=1)[::2, ::2],
        "rows reversed": X[::-1].copy()[::-1],
        "columns reversed": X[:, ::-1].copy()[:, ::-1],
        "other byte order": X.astype(X.dtype.newbyteorder()),
        "single": X.astype(np.float32),
    }


def in_single(X):
    return X.astype(np.float32).astype(float)


def unchanged_by(X, call):
    before = X.copy()
    result = call(X)
    assert_array_equal(X, before)
    return result


@pytest.mark.parametrize("standardize", [False, True])
def test_new_rows_in_any_layout(data, standardize):
    X, new = 3 * data.X + 5, in_single(3 * data.new + 5)
    mean, deviation = (X.mean(axis=0), X.std(axis=0)) if standardize else (0, 1)
    scaled, scaled_new = (X - mean) / deviation, (new - mean) / deviation
    K = rbf_kernel(scaled, gamma=0.1) + np.eye(len(X))
    expected = rbf_kernel(scaled_new, scaled, gamma=0.1) @ np.linalg.solve(K, data.Y)
    ridge = mercer.KernelRidge(kernel="rbf", gamma=0.1, standardize=standardize).fit(X, data.Y)
    for count in 1, len(new):
        for name, rows in layouts(new[:count]).items():
            close(unchanged_by(rows, ridge.predict), expected[:count], 1e-10, name)
    close(ridge.predict(np.broadcast_to(new[0], (3, 4))), expected[[0, 0, 0]], 1e-10)


@pytest.mark.parametrize("standardize", [False, True])
def test_each_kind_of_output_leaves_new_rows_unchanged(data, standardize):
    """Rows with no unit stride go through the general reader."""
    how = {"standardize": standardize}
    process = mercer.GaussianProcessRegressor(alpha=0.1, optimizer=None, **how).fit(data.X, data.y)
    calls = [
        lambda X: np.array(process.predict(X, return_std=True)),
        lambda X: process.predict(X, return_cov=True)[1],
        mercer.SVC(**how).fit(data.X, data.three).decision_function,
        mercer.KernelRidge(kernel="cosine", **how).fit(data.X, data.y).predict,
        mercer.KernelPCA(3, kernel="poly", **how).fit(data.X).transform,
        mercer.KernelDensity(**how).fit(data.X).score_samples,
    ]
    for call in calls:
        close(unchanged_by(data.new, call), call(layouts(data.new)["both strided"]), 1e-12)


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_new_rows_must_be_finite(data, value, word):
    ridge = mercer.KernelRidge(kernel="rbf").fit(data.X, data.y)
    for place in (0, 0), (-1, -1):
        new = data.new.copy()
        new[place] = value
        for rows in layouts(new).values():
            with pytest.raises(ValueError, match=word):
                ridge.predict(rows)


def test_many_new_rows_come_back_in_order(data):
    new = np.random.default_rng(1).normal(size=(70_001, 4))
    ridge = mercer.KernelRidge(kernel="rbf", gamma=0.2, threads=2).fit(data.X[:9], data.Y[:9])
    K = rbf_kernel(new, data.X[:9], gamma=0.2)
    for rows in new, np.asfortranarray(new):
        close(ridge.predict(rows), K @ ridge.dual_coef_, 1e-12)
        close(mercer.kernel_matrix(rows, data.X[:9], kernel="rbf(gamma=0.2)"), K, 1e-12)


@pytest.mark.parametrize("solver", ["cholesky", "cg"])
@pytest.mark.parametrize("form", ["dense", "far", "sparse"])
@pytest.mark.parametrize(
    ("kernel", "scale", "offset"),
    [
        ({"kernel": "linear"}, 1, 0),
        ({"kernel": "poly", "degree": 1, "gamma": 0.3, "coef0": 2}, 0.3, 2),
        ({"kernel": "2*linear + 3 + 0.5*poly(degree=1, gamma=2, coef0=4)"}, 3, 5),
    ],
    ids=["linear", "poly", "sum"],
)
def test_affine_kernels_are_ridge_regression_on_features(kernel, scale, offset, form, solver):
    generator = np.random.default_rng(2)
    X = generator.normal(size=(900, 12)) * (generator.random((900, 12)) < 0.3)
    X[:600, -1] = 0
    y = (X @ generator.normal(size=(12, 2)) + generator.normal(size=(900, 2)) + 1)[:600]
    X += 100 * (form == "far")
    features = np.c_[np.sqrt(scale) * X, np.full(900, np.sqrt(offset))]
    stacked = np.r_[features[:600], np.eye(13)], np.pad(y, [(0, 13), (0, 0)])
    expected = features[600:] @ np.linalg.lstsq(*stacked, rcond=None)[0]
    rows = sparse.csr_matrix(X) if form == "sparse" else X
    tolerance = {"tolerance": 1e-8} if solver == "cg" else {}
    ridge = mercer.KernelRidge(solver=solver, threads=1, **tolerance, **kernel).fit(rows[:600], y)
    close(ridge.predict(rows[600:]), expected, 1e-5)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"n_components": 7},
        {"n_components": 7, "remove_zero_eig": True},
        {"kernel": "poly", "degree": 2},
        {"kernel": "rbf", "n_components": 5},
        {"kernel": "rbf", "n_components": 5, "eigen_solver": "arpack"},
    ],
    ids=str,
)
def test_components_of_the_fitted_rows(data, parameters):
    X = np.r_[data.X, data.X[:5]] + 2
    ours = mercer.KernelPCA(**parameters)
    own = ours.fit_transform(X)
    close(own, ours.transform(X), 1e-7)
    expected = decomposition.KernelPCA(random_state=0, **parameters).fit_transform(X)
    close(own * np.sign((own * expected).sum(axis=0)), expected, 1e-7)


@pytest.mark.parametrize("weighted", [False, True])
def test_mercer_features_of_the_fitted_rows(data, weighted):
    ours = mercer.MercerDecomposition(n_components=5)
    own = ours.fit_transform(data.X, sample_weight=data.weights if weighted else None)
    close(own, ours.transform(data.X), 1e-8)


def classes_of_unequal_size(count):
    """With so many features an entry of K is dear enough to keep."""
    generator = np.random.default_rng(3)
    y = generator.choice(count, 380, p=np.arange(1, count + 1) / (count * (count + 1) / 2))
    X = generator.normal(size=(380, 40)) + 0.3 * generator.normal(size=(count, 40))[y]
    return X[:350], y[:350], X[350:], generator.uniform(0.5, 2, 350)


@pytest.mark.parametrize("count", [2, 5])
def test_machines_that_keep_or_borrow_the_matrix(count):
    X, y, new, weights = classes_of_unequal_size(count)
    K, cross = rbf_kernel(X), rbf_kernel(new, X)
    how = {"tol": 1e-8, "decision_function_shape": "ovo"}
    for w in None, weights * (np.arange(350) % 9 > 0):
        kept = slice(None) if w is None else w > 0
        peer = svm.SVC(gamma="auto", **how).fit(X[kept], y[kept], None if w is None else w[kept])
        expected = peer.decision_function(new)
        ours = mercer.SVC(gamma="auto", **how).fit(X, y, sample_weight=w)
        close(ours.decision_function(new), expected, 1e-5)
        for name in "by rows", "by columns", "padded rows", "both strided", "rows reversed":
            matrix = layouts(K)[name]
            ours = mercer.SVC(kernel="precomputed", **how).fit(matrix, y, sample_weight=w)
            assert_array_equal(matrix, K)
            close(unchanged_by(cross, ours.decision_function), expected, 1e-5, name)
