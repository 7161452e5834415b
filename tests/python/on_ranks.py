"""Run by test_ranks.py on three ranks, of which the middle one has no rows."""

import gc
import pickle
import warnings

import numpy as np
import pytest
from mpi4py import MPI
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.metrics.pairwise import rbf_kernel

import mercer

warnings.simplefilter("ignore", mercer.MercerWarning)
comm = MPI.COMM_WORLD
generator = np.random.default_rng(3)
X, new = generator.normal(size=(70, 3)), generator.normal(size=(11, 3))
y = np.sin(X[:, 0]) + X[:, 1] / 2 + 0.1 * generator.normal(size=70)
order = y.argsort()  # so that a rank lacks a class
X, y = X[order], y[order]
labels = np.array(["a", "b", "c"])[np.digitize(y, [-0.4, 0.4])]
own = [slice(0, 23), slice(0, 0), slice(23, 70)][comm.rank]
asked = [slice(0, 0), slice(0, 4), slice(4, 11)][comm.rank]


def both(estimator, target=None, rows=X):
    shared = clone(clone(estimator).set_params(comm=comm))
    shared.fit(rows[own], None if target is None else target[own])
    return shared, estimator.fit(rows, target)


def check(estimator, target, method, *attributes, rows=X, new=new):
    shared, alone = both(estimator, target, rows)
    ours, expected = getattr(shared, method)(new[asked]), getattr(alone, method)(new)[asked]
    assert_allclose(ours, expected, atol=1e-7, err_msg=repr(estimator))
    for name in attributes:
        assert_allclose(getattr(shared, name), getattr(alone, name), atol=1e-6, err_msg=name)
    return shared, alone


def answers():
    check(mercer.KernelRidge(0.1, kernel="rbf"), np.c_[y, y**2], "predict", "dual_coef_")
    check(mercer.KernelRidgeCV([0.01, 1], kernel="rbf"), y, "predict", "alpha_", "best_score_")
    check(mercer.KernelRidgeClassifier(), labels, "decision_function")
    check(mercer.SVR(tol=1e-9), y, "predict", "support_", "dual_coef_")
    check(mercer.OneClassSVM(tol=1e-9), None, "decision_function", "offset_")
    check(mercer.KernelLogisticRegression(), labels, "predict_proba")
    check(mercer.KernelHuberRegressor(), y, "predict")
    check(mercer.KernelQuantileRegressor(tolerance=1e-9), y, "predict")
    check(mercer.KernelDiscriminantAnalysis(), labels, "transform")
    check(mercer.KernelPCA(3, kernel="rbf"), None, "transform", "eigenvectors_")
    check(mercer.MercerDecomposition(3), None, "transform", "eigenvalues_")
    check(mercer.KernelDensity(bandwidth="scott"), None, "score_samples")
    matrices = {"rows": rbf_kernel(X), "new": rbf_kernel(new, X)}
    check(mercer.KernelRidge(kernel="precomputed"), y, "predict", **matrices)
    wide = sparse.random(81, 2000, 0.01, "csr", random_state=0)
    check(mercer.SVR(tol=1e-9), y, "predict", rows=wide[:70], new=wide[70:])

    svc = mercer.SVC(tol=1e-9, probability=True, class_weight="balanced")
    shared, alone = check(svc, labels, "predict_proba", "support_", "dual_coef_")
    assert_array_equal(shared.predict(new[asked]), alone.predict(new)[asked])
    shared, alone = both(mercer.SpectralClustering(3))
    assert_array_equal(shared.labels_, alone.labels_[own])
    shared, alone = both(mercer.SpectralClustering(3, affinity="nearest_neighbors"))
    assert_array_equal(shared.labels_, alone.labels_[own])
    by_graph = mercer.SpectralClustering(3, affinity="precomputed", solver="lobpcg")
    shared, alone = both(by_graph, rows=alone.affinity_matrix_)
    assert_array_equal(shared.labels_, alone.labels_[own])

    gp = mercer.GaussianProcessRegressor(RBF() + WhiteKernel(0.1), normalize_y=True)
    shared, alone = check(gp, y, "predict", "log_marginal_likelihood_value_")
    for spread in {"return_std": True}, {"return_cov": True}:
        expected = alone.predict(new, **spread)[1][asked]
        assert_allclose(shared.predict(new[asked], **spread)[1], expected, atol=1e-7)


def scores_cover_all_ranks():
    for estimator, target in (mercer.KernelRidge(), y), (mercer.SVC(C=0.1), labels):
        shared, alone = both(estimator, target)
        assert_allclose(shared.score(X[own], target[own]), alone.score(X, target))


def files():
    shared, alone = both(mercer.KernelRidge(kernel="rbf"), y)
    shared.save("m.h5")
    assert_allclose(mercer.load("m.h5").predict(new), alone.predict(new))
    assert_allclose(mercer.load("m.h5", comm=comm).predict(new[asked]), alone.predict(new)[asked])
    with pytest.raises(TypeError, match="save"):
        pickle.dumps(shared)


def files_keep_the_rows_of_all_ranks():
    noises = np.linspace(0.1, 0.2, 70)
    kernel = RBF() + WhiteKernel(0.1)
    gp = mercer.GaussianProcessRegressor(kernel, alpha=noises[own], normalize_y=True, comm=comm)
    gp.fit(X[own], y[own]).save("m.h5")
    expected = np.concatenate(comm.allgather(gp.predict(new[asked], return_std=True)[1]))
    alone, shared = mercer.load("m.h5"), mercer.load("m.h5", comm=comm)
    assert_allclose(alone.predict(new, return_std=True)[1], expected)
    assert_allclose(shared.predict(new[asked], return_std=True)[1], expected[asked])
    for name, whole in ("alpha", noises), ("X_train_", X), ("y_train_", (y - y.mean()) / y.std()):
        assert_allclose(getattr(alone, name), whole)
        assert_allclose(np.concatenate(comm.allgather(getattr(shared, name))), whole)

    weights = np.arange(70) % 4
    ridge = mercer.KernelRidge(kernel="rbf", comm=comm)
    ridge.fit(sparse.csr_matrix(X[own]), y[own], weights[own]).save("m.h5")
    shared = mercer.load("m.h5", comm=comm)
    assert_array_equal(sparse.vstack(comm.allgather(shared.X_fit_)).toarray(), X)
    assert_array_equal(shared.dual_coef_, ridge.dual_coef_)

    svc = mercer.SVC(break_ties=True, comm=comm).fit(X[own], labels[own])
    svc.save("m.h5")
    mercer.load("m.h5", comm=comm).save("again.h5")
    assert_array_equal(mercer.load("again.h5").support_vectors_, X[svc.support_])

    pca = mercer.KernelPCA(2, kernel="rbf", fit_inverse_transform=True, comm=comm).fit(X[own])
    pca.save("m.h5")
    loaded = mercer.load("m.h5", comm=comm)
    assert_allclose(*(each.inverse_transform(new[asked, :2]) for each in (loaded, pca)))


def one_ranks_fault_is_raised_on_all():
    last = comm.rank == 2
    with pytest.raises(ValueError, match="NaN"):
        mercer.KernelRidge(comm=comm).fit(X[own] * (np.nan if last else 1), y[own])
    with pytest.raises(ValueError, match="differ in alpha"):
        mercer.KernelRidge(1 + last, comm=comm).fit(X[own], y[own])
    with pytest.raises(ValueError, match="differ in the number of features"):
        mercer.KernelRidge(comm=comm).fit(X[own, last:], y[own])
    with pytest.raises(ValueError, match="features"):
        mercer.KernelRidge(comm=comm).fit(X[own], y[own]).predict(new[:, last:])
    with warnings.catch_warnings():
        warnings.simplefilter("error", mercer.MercerWarning)
        with pytest.raises((mercer.MercerWarning, ValueError), match="may not be a Mercer"):
            mercer.SVC(kernel="sigmoid", comm=comm).fit(X[own], labels[own])


def garbage_waits_for_no_other_rank():
    """Gives estimators that live on until the exit."""
    part = comm.Split(comm.rank // 2)
    kept = [mercer.KernelRidge(comm=c).fit(X[own], y[own]) for c in (comm, comm, comm, part)]
    part.Free()
    del kept[comm.rank]
    gc.collect()
    comm.Barrier()
    check(mercer.KernelRidge(), y, "predict")
    return kept


answers()
scores_cover_all_ranks()
files()
files_keep_the_rows_of_all_ranks()
one_ranks_fault_is_raised_on_all()
survivors = garbage_waits_for_no_other_rank()
if comm.allreduce(1) == 3 and comm.rank == 0:
    print("finished")
