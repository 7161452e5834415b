"""The cases of bench_broad.py: an estimator, its data and its calls, the same for both sides.

Nothing here is tuned. Parameters are scikit-learn's defaults, unless a default cannot run."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import cluster, decomposition, gaussian_process, kernel_ridge, neighbors, svm
from sklearn.gaussian_process.kernels import RBF, DotProduct, WhiteKernel
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.model_selection import GridSearchCV

ROWS = (100, 2_000, 8_000)
FEATURES = (2, 20, 500)
KERNELS = ("linear", "poly", "rbf")
TEST_ROWS = 1_000
ALPHAS = (0.01, 0.1, 1.0)


@dataclass(frozen=True)
class Shape:
    rows: int
    features: int
    kernel: str
    storage: str = "dense"  # or "float32" or "sparse"

    def __str__(self) -> str:
        return f"{self.rows} x {self.features}, {self.kernel}, {self.storage}"


@lru_cache(maxsize=1)
def data(shape: Shape) -> SimpleNamespace:
    """Three overlapping groups of standardised points, with a noisy target."""
    generator = np.random.default_rng([shape.rows, shape.features])
    count = shape.rows + min(shape.rows, TEST_ROWS)
    groups = generator.integers(3, size=count)
    means = np.linalg.qr(generator.normal(size=(max(shape.features, 3), 3)))[0].T
    X = generator.normal(size=(count, shape.features)) + 6 * means[groups, : shape.features]
    if shape.storage == "sparse":  # ten entries in a row, or half of them
        X *= generator.random(X.shape) < min(0.5, 10 / shape.features)
    X /= X.std()
    trend = X @ generator.normal(size=shape.features) / shape.features**0.5
    y = trend + np.sin(X[:, 0]) + 0.3 * generator.normal(size=count)
    if shape.kernel == "precomputed":
        X = rbf_kernel(X, X[: shape.rows])
    stored: Any = sparse.csr_matrix(X) if shape.storage == "sparse" else X
    if shape.storage == "float32":
        stored = X.astype(np.float32)
    test = stored[shape.rows :]
    y = y[: shape.rows]
    labels = {count: classes(y, count) for count in (2, 3, 4, 8)}
    return SimpleNamespace(X=stored[: shape.rows], y=y, labels=labels, test=test, row=test[:1])


def classes(y: np.ndarray, count: int) -> np.ndarray:
    return np.searchsorted(np.quantile(y, np.arange(1, count) / count), y)


def difference(ours: Any, theirs: Any) -> float:
    """As a share of the largest value, or of the labels."""
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if ours.dtype.kind in "ib":
        return float(np.mean(ours != theirs))
    return float(np.abs(ours - theirs).max() / np.abs(theirs).max())


def difference_of_components(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Each may have either sign, and the last ones are rounding."""
    return difference(np.abs(ours[:, :2]), np.abs(theirs[:, :2]))


def difference_of_clusters(ours: np.ndarray, theirs: np.ndarray) -> float:
    return 1 - adjusted_rand_score(ours, theirs)


Call = Callable[[Any, SimpleNamespace], Any]


@dataclass
class Subject:
    """`make` builds the estimator from mercer or from PEER. The first call fits it.

    Whatever array a call returns must differ from the peer's by at most `tolerance`."""

    name: str
    make: Callable[[Any, Shape], Any]
    calls: dict[str, Call]
    tolerance: float = 1e-5
    difference: Callable[[Any, Any], float] = difference
    kernels: tuple[str, ...] = (*KERNELS, "precomputed")
    storages: tuple[str, ...] = ("float32", "sparse")
    rows: tuple[int, ...] = field(default=ROWS)

    def shapes(self) -> Iterator[Shape]:
        """Every size with every kernel. Other storages take the kernels in turn."""
        of_points = [kernel for kernel in self.kernels if kernel != "precomputed"]
        in_turn = itertools.cycle(of_points)
        for rows in self.rows:
            for features in FEATURES:
                yield from (Shape(rows, features, kernel) for kernel in of_points)
                yield from (Shape(rows, features, next(in_turn), how) for how in self.storages)
            if "precomputed" in self.kernels:
                yield Shape(rows, 20, "precomputed")


class RidgeClassifier(kernel_ridge.KernelRidge):
    def fit(self, X: Any, y: np.ndarray) -> "RidgeClassifier":
        return super().fit(X, 2 * np.eye(y.max() + 1)[y] - 1)

    def predict(self, X: Any) -> np.ndarray:
        return super().predict(X).argmax(axis=1)


def ridge_search(alphas: Any, cv: int, intercept: bool, standardize: bool, **kernel: Any) -> Any:
    ridge = kernel_ridge.KernelRidge(**kernel)
    return GridSearchCV(ridge, {"alpha": alphas}, cv=cv, scoring="neg_mean_squared_error")


# scikit-learn under mercer's names.
PEER = SimpleNamespace(
    GaussianProcessRegressor=gaussian_process.GaussianProcessRegressor,
    KernelDensity=neighbors.KernelDensity,
    KernelPCA=decomposition.KernelPCA,
    KernelRidge=kernel_ridge.KernelRidge,
    KernelRidgeClassifier=lambda intercept, standardize, **others: RidgeClassifier(**others),
    KernelRidgeCV=ridge_search,
    OneClassSVM=svm.OneClassSVM,
    SpectralClustering=cluster.SpectralClustering,
    SVC=svm.SVC,
    SVR=svm.SVR,
)


def named(name: str, *arguments: Any, **parameters: Any) -> Callable[[Any, Shape], Any]:
    return lambda side, shape: getattr(side, name)(*arguments, kernel=shape.kernel, **parameters)


def written_out(name: str, **parameters: Any) -> Callable[[Any, Shape], Any]:
    """For the classes that would otherwise choose their own kernel and scaling."""

    def make(side: Any, shape: Shape) -> Any:
        gamma = 1 / shape.features if shape.kernel in ("poly", "rbf") else None
        plain = {"kernel": shape.kernel, "gamma": gamma, "intercept": False, "standardize": False}
        return getattr(side, name)(**plain, **parameters)

    return make


def process(tuned: bool) -> Callable[[Any, Shape], Any]:
    def make(side: Any, shape: Shape) -> Any:
        kernel = {
            "linear": DotProduct(),
            "poly": shape.features**-2 * DotProduct() ** 2,
            "rbf": 1.0 * RBF(shape.features**0.5),
        }[shape.kernel]
        if tuned:
            return side.GaussianProcessRegressor(kernel + WhiteKernel())
        return side.GaussianProcessRegressor(kernel, alpha=0.1, optimizer=None)

    return make


def spectral(side: Any, shape: Shape) -> Any:
    return side.SpectralClustering(3, affinity=shape.kernel, gamma=2 / shape.features)


def matrix(side: Any, shape: Shape) -> Callable[..., np.ndarray]:
    if side is PEER:
        return lambda *points: pairwise_kernels(*points, metric=shape.kernel)
    gamma = 1 / shape.features
    written = {"poly": f"poly(degree=3,gamma={gamma},coef0=1)", "rbf": f"rbf(gamma={gamma})"}
    return lambda *points: side.kernel_matrix(*points, kernel=written.get(shape.kernel, "linear"))


def applying(*methods: str) -> dict[str, Call]:
    """Each method on the test rows, and the first on one row too."""

    def call(method: str, rows: str) -> Call:
        return lambda model, d: getattr(model, method)(getattr(d, rows))

    calls = {method: call(method, "test") for method in methods}
    return calls | {"one row": call(methods[0], "row")}


def fit_classes(count: int) -> dict[str, Call]:
    return {"fit": lambda model, d: model.fit(d.X, d.labels[count])}


FIT: dict[str, Call] = {"fit": lambda model, d: model.fit(d.X, d.y)}
SPREAD: dict[str, Call] = {
    "deviations": lambda model, d: model.predict(d.test, return_std=True)[1],
    "covariance": lambda model, d: model.predict(d.test, return_cov=True)[1],
    "one deviation": lambda model, d: model.predict(d.row, return_std=True)[1],
}
COMPONENTS = FIT | applying("transform") | {"fit_transform": lambda m, d: m.fit_transform(d.X)}
DECISIONS = applying("decision_function", "predict")

# An SVM stops at a tolerance of 1e-3, and a search at one of its own.
SUBJECTS = (
    Subject("KernelRidge", named("KernelRidge"), FIT | applying("predict")),
    Subject(
        "KernelRidgeClassifier",
        written_out("KernelRidgeClassifier", alpha=1.0),
        fit_classes(4) | applying("predict"),
        kernels=("rbf", "precomputed"),
        tolerance=0.002,
    ),
    Subject(
        "KernelRidgeCV",
        written_out("KernelRidgeCV", alphas=ALPHAS, cv=3),
        FIT | applying("predict"),
        kernels=("rbf", "precomputed"),
        storages=(),
    ),
    Subject(
        "GaussianProcessRegressor",
        process(tuned=False),
        FIT | applying("predict") | SPREAD,
        kernels=KERNELS,
        storages=("float32",),
    ),
    Subject(
        "GaussianProcessRegressor, tuned",
        process(tuned=True),
        FIT | applying("predict"),
        tolerance=0.02,
        kernels=("linear", "rbf"),
        storages=(),
        rows=ROWS[:2],
    ),
    Subject("SVC", named("SVC"), fit_classes(2) | DECISIONS, tolerance=0.02),
    Subject(
        "SVC of 8 classes",
        named("SVC", decision_function_shape="ovo"),
        fit_classes(8) | DECISIONS,
        tolerance=0.03,
        kernels=("linear", "rbf", "precomputed"),
        storages=(),
    ),
    Subject(
        "SVC with probabilities",
        named("SVC", probability=True),
        fit_classes(3) | applying("predict_proba"),
        tolerance=0.35,  # the two sides draw different folds
        kernels=("rbf",),
        storages=(),
    ),
    Subject("SVR", named("SVR"), FIT | applying("predict"), tolerance=0.02),
    Subject("OneClassSVM", named("OneClassSVM"), FIT | DECISIONS, tolerance=0.02),
    Subject("KernelPCA", named("KernelPCA", 5), COMPONENTS, difference=difference_of_components),
    Subject(
        "KernelPCA of all components",
        named("KernelPCA"),
        COMPONENTS,
        difference=difference_of_components,
        kernels=("linear", "rbf"),
        storages=(),
        rows=ROWS[:2],
    ),
    Subject(
        "SpectralClustering",
        spectral,
        {"fit_predict": lambda model, d: model.fit_predict(d.X)},
        tolerance=0.2,
        difference=difference_of_clusters,
        kernels=("rbf", "nearest_neighbors", "precomputed"),
        storages=("float32",),
    ),
    Subject(
        "KernelDensity",
        lambda side, shape: side.KernelDensity(),
        FIT | applying("score_samples"),
        kernels=("rbf",),
        storages=("float32",),
    ),
    Subject(
        "kernel_matrix",
        matrix,
        {"square": lambda f, d: f(d.X), "rectangle": lambda f, d: f(d.test, d.X)},
        kernels=KERNELS,
    ),
)
