"""Kernel methods with scikit-learn's interface, for data that outgrow one machine.

    from mercer import KernelRidge
    KernelRidge(kernel="rbf", alpha=0.1).fit(X, y).predict(X_new)

Under mpirun, pass ``comm=MPI.COMM_WORLD`` and give each rank its own rows.
"""

from inspect import cleandoc as _cleandoc

from . import _base, _kernels, _supervised
from ._cluster import SpectralClustering
from ._context import MercerWarning
from ._decomposition import KernelPCA, MercerDecomposition
from ._density import KernelDensity
from ._functions import check_psd, kernel_matrix, load, run
from ._gaussian_process import GaussianProcessRegressor
from ._library import library as _library_handle
from ._losses import (
    KernelDiscriminantAnalysis,
    KernelHuberRegressor,
    KernelLogisticRegression,
    KernelQuantileRegressor,
)
from ._ridge import KernelRidge, KernelRidgeClassifier, KernelRidgeCV
from ._svm import SVC, SVR, OneClassSVM

__version__: str = _library_handle.mercer_version().decode()

_SHARED_PARAMETERS = (
    _kernels.ChosenKernel,
    _supervised.Solver,
    _supervised.LinearSolver,
    _supervised.Supervised,
    _base.Estimator,
)

__all__ = [
    "SVC",
    "SVR",
    "GaussianProcessRegressor",
    "KernelDensity",
    "KernelDiscriminantAnalysis",
    "KernelHuberRegressor",
    "KernelLogisticRegression",
    "KernelPCA",
    "KernelQuantileRegressor",
    "KernelRidge",
    "KernelRidgeCV",
    "KernelRidgeClassifier",
    "MercerDecomposition",
    "MercerWarning",
    "OneClassSVM",
    "SpectralClustering",
    "check_psd",
    "kernel_matrix",
    "load",
    "run",
]

for _public in map(globals().__getitem__, __all__):
    # Pickles then name the classes as users do, whichever private module comes to hold them.
    _public.__module__ = __name__
    if _public.__doc__ and hasattr(_public, "fit"):
        _shared = [base for base in _SHARED_PARAMETERS if issubclass(_public, base)]
        _own, *_further = (_cleandoc(kind.__doc__) for kind in (_public, *_shared))
        _public.__doc__ = "\n".join([_own, "\nFurther parameters:\n", *_further])
